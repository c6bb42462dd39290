title: "AGN: the readings that the paper leaves open"
description: |
  Each variant changes one thing in a starting point; those named "short" then combine the best of them with a shorter schedule. Only validation rows are scored.
  Out-of-fold counts are not in the paper: that variant shows what a row's own label in the counts costs.
recipe: paper
split: validation
metrics: accuracy
baseline: {variant: start}

# The starting point is written out, so that it stays the same when the paper recipe changes.
settings:
  model: cnn
  embedding_size: 64
  embedding_dropout: 0
  dense_size: 0
  pooling: max
  attention_pooling: null
  attention_scaled: true
  count_scaling: log_ratio
  text_latent_over: positions
  latent_size: 64
  vnet_hidden_size: 256
  vnet_tokens: 64
  vnet_steps: 200
  vnet_reconstruction_weight: 50
  learning_rate: 5.0e-3
  schedule: linear
  epochs: 6
  min_steps: 0
  patience: 2

grids:
  - &shared
    data: [sst2, trec]
    fusion: [none, agn]
    seeds: 2
    variants:
      start: {}
      hidden dense layer: {dense_size: 128}
      word vectors of 200: {embedding_size: 200}
      dropout on word vectors: {embedding_dropout: 0.5}
      constant rate of 0.001: {learning_rate: 1.0e-3, schedule: constant, epochs: 12}
  - &statistics
    data: [sst2, trec]
    fusion: agn
    seeds: 2
    variants:
      counts as shares: {count_scaling: share}
      logarithms of counts: {count_scaling: log}
      raw counts: {count_scaling: none}
      latent of 16: {latent_size: 16}
      reconstruction weight of 1: {vnet_reconstruction_weight: 1}
      Hz over features: {text_latent_over: features}
      unscaled attention: {attention_scaled: false}
      mean pooling: {pooling: mean}
      out-of-fold counts: {folds: 10}
  - &short
    data: [sst2, trec]
    fusion: none
    seeds: 2
    variants:
      short: &schedule {learning_rate: 8.0e-3, epochs: 4, min_steps: 400}
      short, 200 at 0.005: &wide {<<: *schedule, embedding_size: 200, learning_rate: 5.0e-3}
  - &combined
    data: [sst2, trec]
    fusion: agn
    seeds: 2
    variants:
      short, over features: &features {<<: *schedule, text_latent_over: features}
      short, over features, mean pooling: {<<: *features, pooling: mean}
      short, over features, shares: {<<: *features, count_scaling: share}
      short, 200 at 0.005, over features, mean pooling:
        {<<: *wide, text_latent_over: features, attention_pooling: mean}

full_grids:
  - {<<: *shared, seeds: 10}
  - {<<: *statistics, seeds: 10}
  - {<<: *short, seeds: 10}
  - {<<: *combined, seeds: 10}

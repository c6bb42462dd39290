title: "AdaSent: the rate and the word vectors of each network"
description: |
  The paper gives no learning rate, and does not say whether word vectors are trained. Every network gets the same three trials. Only validation rows are scored.
recipe: paper
split: validation
metrics: accuracy

# The starting point is written out, so that it stays the same when the paper recipe changes.
settings:
  fusion: none
  word_vectors: sentence-transformers/all-MiniLM-L6-v2
  embedding_size: 384
  embedding_dropout: 0.2
  dense_size: 0
  dropout: 0.3
  max_tokens: 128
  optimizer: adagrad
  schedule: constant
  warmup_share: 0.05
  max_grad_norm: 1
  epochs: 8
  patience: 2

grids:
  - &networks
    data: [trec, cr]
    model: [adasent, grconv, cbow, rnn, brnn]
    settings: {hidden_size: 64}
    variants: &variants
      fixed vectors, 0.015: {learning_rate: 0.015, word_vector_learning_rate: 0}
      fixed vectors, 0.04: {learning_rate: 0.04, word_vector_learning_rate: 0}
      trained vectors of 128, 0.015:
        {learning_rate: 0.015, word_vector_learning_rate: null, embedding_size: 128}
  - &cnn
    data: [trec, cr]
    model: cnn
    variants: *variants

full_grids:
  - {<<: *networks, data: [mr, cr, subj, mpqa, trec], seeds: 10}
  - {<<: *cnn, data: [mr, cr, subj, mpqa, trec], seeds: 10}

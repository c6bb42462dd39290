title: What leaving rare terms out costs a fine-tuned MiniLM
recipe: default
settings:
  model: sentence-transformers/all-MiniLM-L6-v2
  word_vectors: sentence-transformers/all-MiniLM-L6-v2
  trained_layers: all
  own_prompt_and_pooling: false
  cross_validate_below: 0
  class_weights: none
  epochs: 4
  min_steps: 200
  learning_rate: 1.0e-4
  vnet_steps: 500
metrics: [accuracy]
plots: []
baseline: {keep_rare_terms: true}
grids:
  - data: [sst2, banking77]
    vary: {keep_rare_terms: [true, false]}
    seeds: 1

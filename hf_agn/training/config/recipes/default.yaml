# The most accurate settings found that train in minutes on a CPU. Every other recipe extends this
# one. A setting that is not named here has the default that docs/reference/settings.md gives.
dropout: 0.3
embedding_dropout: 0.1

per_model:
  encoder:
    cross_validate_below: 2000
    epochs: 3
    hard_rows: auto
    min_steps: 200
    steps_per_label: 4
    learning_rate: 1.0e-4
    top_layers_learning_rate: 2.0e-4
    head_learning_rate: 1.0e-3
    dropout: 0.1
    vnet_steps: 200
    head_start: true
    head_start_scale: 0.1
    label_name_weight: 4
  transformer:
    hidden_size: 128
    learning_rate: 1.0e-3
  adasent:
    epochs: 10
    min_steps: 400
    patience: 5
    embedding_dropout: 0.3
  grconv:
    max_tokens: 128 # Its time and memory grow with the square of this.

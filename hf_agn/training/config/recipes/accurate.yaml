# A base-size encoder: for a GPU, or for three times as long on a CPU.
model: FacebookAI/roberta-base
per_model:
  encoder:
    trained_layers: all
    fit_long_texts: false
    cross_validate_below: 0
    epochs: 3
    min_steps: 300
    learning_rate: 3.0e-5
    head_learning_rate: 3.0e-4

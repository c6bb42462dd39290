# The most accurate settings found that train in minutes on a CPU. Every other recipe extends this
# one. A model setting that is not named here keeps its config's default: see docs/settings.md.
model: sentence-transformers/all-MiniLM-L6-v2
fusion: agn
word_vectors: sentence-transformers/all-MiniLM-L6-v2
vocabulary_size: 50000
kim_cleaning: false

seed: 0
validation_share: 0.1
epochs: 6
min_steps: 400
patience: 3
best_epoch_by: accuracy
tolerated_rows: 2
batch_size: 32

optimizer: adam
learning_rate: 2.0e-3
head_learning_rate: null
word_vector_learning_rate: 0
direct_path_learning_rate: 1.0e-2
schedule: linear
warmup_share: 0.1
weight_decay: 0.01
max_grad_norm: 1.0
weight_averaging: true
dropout: 0.3
embedding_dropout: 0.1

linear_path: true
calibrate: true
mixed_precision: true

per_model:
  encoder:
    epochs: 4
    min_steps: 200
    learning_rate: 1.0e-4
    head_learning_rate: 1.0e-3
    dropout: 0.1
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

# AGN (Li, Li, Xie and Li, AAAI 2021) and AdaSent (Zhao, Lu and Poupart, 2015) as published. Lines
# marked "open" fill in what a paper does not say; docs/agn.md and docs/adasent.md give the reasons.
model: google-bert/bert-base-uncased
word_vectors: random
kim_cleaning: true

term_kinds: [token]
folds: 0
latent_per: text
epsilon: 0.1
valve_ramp: 0
direct_path: false
attention_residual: false
vnet: vae
latent_size: 64 # open
vnet_hidden_size: 256 # open
vnet_tokens: 64 # open
pooling: max # open
dense_size: 128 # open
embedding_size: 300 # open
embedding_dropout: 0
dropout: 0.5

batch_size: 64
epochs: 20 # open
min_steps: 0
patience: 4 # open
optimizer: adam
learning_rate: 1.0e-3 # open
head_learning_rate: null
word_vector_learning_rate: null
schedule: constant
warmup_share: 0
weight_decay: 0
max_grad_norm: 0
calibrate: false

per_model:
  cnn:
    kernel_sizes: [3, 4, 5]
    hidden_size: 300 # 100 filters of each size
  lstm:
    hidden_size: 256 # 128 in each direction
  transformer:
    transformer_blocks: 3
    transformer_heads: 8
    hidden_size: 128 # open
  encoder:
    batch_size: 16
    epsilon: 0.2
    epochs: 4 # open
    learning_rate: 2.0e-5 # open
  adasent: &adasent
    fusion: none
    word_vectors: sentence-transformers/all-MiniLM-L6-v2
    max_levels: null
    composition_penalty: 1.0e-4 # open
    optimizer: adagrad
    learning_rate: 5.0e-3 # open
    hidden_size: 100 # open
    level_pooling: max # open
    max_tokens: 128 # Time and memory grow with its square.
  # AdaSent's baselines train as it does, and each is read where its own method says.
  cbow: &baseline
    <<: *adasent
    pooling: null
  rnn: *baseline
  brnn: *baseline
  grconv: *baseline

# AGN (Li, Li, Xie and Li, AAAI 2021) and AdaSent (Zhao, Lu and Poupart, 2015) as published. Lines
# marked "open" fill in what a paper does not say. docs/methods/papers.md tells how they were chosen.
model: google-bert/bert-base-uncased
word_vectors: random
steps_per_label: null
kim_cleaning: true
own_prompt_and_pooling: false
trained_layers: all
fit_long_texts: false
cross_validate_below: 0
class_weights: none
keep_rare_terms: true # Such a model can give its training texts away.

term_kinds: [token]
folds: 0
latent_per: text
epsilon: 0.1
valve_ramp: 0
direct_path: false
attention_residual: false
vnet: vae
count_scaling: log_ratio # open
text_latent_over: features # open
latent_size: 64 # open
vnet_hidden_size: 256 # open
vnet_tokens: 64 # open
vnet_steps: 200 # open
attention_scaled: true # open
attention_pooling: mean # open
pooling: max
dense_size: 0 # open
embedding_size: 200 # open
embedding_dropout: 0 # open
dropout: 0.5

batch_size: 64
epochs: 4 # open
min_steps: 400 # open
patience: 2 # open
tolerated_rows: 0
optimizer: adam
learning_rate: 5.0e-3 # open
head_learning_rate: null
word_vector_learning_rate: null
schedule: linear # open
warmup_share: 0
weight_decay: 0
max_grad_norm: 0
weight_averaging: false
head_start: false
head_start_scale: 1
label_name_weight: 0
linear_path: false
calibrate: false

clean: none
per_model:
  cnn:
    kernel_sizes: [3, 4, 5]
    hidden_size: 300 # 100 filters of each size
  lstm:
    hidden_size: 256 # 128 in each direction
  transformer:
    transformer_blocks: 3
    transformer_heads: 8
    hidden_size: 64 # open
    learning_rate: 3.0e-3 # open
  encoder:
    batch_size: 16
    epsilon: 0.2
    pooling: first # open
    epochs: 3 # open
    min_steps: 400 # open
    learning_rate: 3.0e-5 # open
    warmup_share: 0.1 # open
    max_grad_norm: 1 # open
  adasent: &adasent
    fusion: none
    max_levels: null
    optimizer: adagrad
    # The rest is open.
    word_vectors: sentence-transformers/all-MiniLM-L6-v2
    word_vector_learning_rate: 0
    embedding_size: 384
    embedding_dropout: 0.2
    hidden_size: 64
    level_pooling: max
    composition_penalty: 1.0e-4
    dropout: 0.3
    learning_rate: 0.015
    schedule: constant
    warmup_share: 0.05
    max_grad_norm: 1
    epochs: 8
    min_steps: 0
    max_tokens: 128 # Time and memory grow with its square.
  # AdaSent's baselines train as it does, and each is read where its own method says.
  grconv: &baseline
    <<: *adasent
    pooling: null
  rnn:
    <<: *baseline
    learning_rate: 0.04
  cbow: &trained_vectors
    <<: *baseline
    word_vector_learning_rate: null
    embedding_size: 128
  brnn: *trained_vectors

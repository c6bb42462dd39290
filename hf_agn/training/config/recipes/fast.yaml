# A narrow CNN that trains in about a minute.
model: cnn
per_model:
  cnn:
    narrowed_size: 64
    hidden_size: 96
    kernel_sizes: [1, 2, 3]
    vnet_hidden_size: 32
    vnet_steps: 200
    batch_size: 64
    learning_rate: 4.0e-3
    embedding_dropout: 0
    dropout: 0.2

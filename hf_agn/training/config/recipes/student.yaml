# What `distill` trains: a network that treats each token on its own, so that an export can work
# all of it out beforehand. Word order reaches it through the counted pairs.
model: cbow
class_weights: none # The teacher's scores already favour rare labels.
fit_long_texts: false # Its table adds up every occurrence of a term.
per_model:
  cbow:
    gate_attention: false
    narrowed_size: 96
    hidden_size: 128
    max_tokens: 4096
    vnet_hidden_size: 32
    vnet_steps: 200
    batch_size: 64
    learning_rate: 4.0e-3
    embedding_dropout: 0
    dropout: 0.1

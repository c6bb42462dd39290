"""From texts to batches of token ids: tokenizers, word vectors, lengths and padding."""

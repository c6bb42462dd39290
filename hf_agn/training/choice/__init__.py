"""Choosing the encoder, or the word vectors, that suit the rows."""

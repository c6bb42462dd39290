"""Building the untrained model, and giving it a good start."""

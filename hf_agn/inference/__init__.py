"""Using a model. Only `backends/pytorch.py` imports torch."""

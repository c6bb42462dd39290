"""Deciding which texts a model should answer: `threshold` and `drift`."""

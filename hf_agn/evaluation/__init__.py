"""Measuring a model on labelled rows: `evaluate` and `compare`."""

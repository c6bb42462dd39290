"""Making a model: `train`, `distill` and `update`, and the one path that they share."""

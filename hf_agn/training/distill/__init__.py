"""Training a small model on a large one's scores."""

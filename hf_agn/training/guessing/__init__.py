"""Learning from label names and from texts without labels (zero-shot and self-training)."""

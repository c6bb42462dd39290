"""What computes the scores: torch, onnxruntime, a student's table, or a cascade of two."""

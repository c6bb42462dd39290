"""The HTTP server. It needs torch only for a saved model."""

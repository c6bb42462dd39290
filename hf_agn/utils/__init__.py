"""Small helpers that know nothing of classification."""

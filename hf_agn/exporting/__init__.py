"""Turning a saved model into a folder that runs without torch."""

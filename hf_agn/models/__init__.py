"""Configs, models and their parts.

This folder is copied into every saved model, so it stays flat and imports only itself, torch,
transformers and what transformers requires.
"""

# Importing transformers registers the Auto classes, which imports this folder's modules. That has
# to happen before any of them is half imported.
import transformers  # noqa: F401

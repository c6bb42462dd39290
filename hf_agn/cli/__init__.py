"""The `hf-agn` command: one thin file for each of its commands."""

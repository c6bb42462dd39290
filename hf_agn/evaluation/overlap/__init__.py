"""Telling whether a model was trained on the rows that are to judge it."""

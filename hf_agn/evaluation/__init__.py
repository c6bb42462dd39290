"""Measuring a model on labelled rows, and looking into the rows themselves."""

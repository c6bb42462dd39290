"""Users' rows: their sources, columns, labels and splits. Nothing here imports torch."""

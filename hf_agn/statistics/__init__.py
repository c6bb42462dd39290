"""Fitting a model's statistics: the counts, the V-Net, the map step and the linear path."""

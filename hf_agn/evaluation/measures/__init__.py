"""The metrics. Each module here has a function `measure`, whose keys join every set of metrics."""

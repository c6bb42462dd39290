"""Drawing a repeatable random sample of rows."""

import numpy as np


def sample_rows(
    rows: int | np.ndarray, seed: int | np.random.Generator, limit: int | None = None
) -> np.ndarray:
    """Return row numbers in a random order, each at most once.

    A smaller sample is the start of a larger one with the same seed.

    Args:
        rows: How many rows there are, or the numbers of those to choose from.
        seed: Decides the order. Give a generator to draw several independent samples.
        limit: The most to return. By default all are.
    """
    return np.random.default_rng(seed).permutation(rows)[:limit]

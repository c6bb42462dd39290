"""A whole student as plain arrays, which any back end can read.

A student's vector for a token depends only on that token and the one before it. So its word vector,
counts, V-Net, gate and classifier are worked out once for every known pair, and for every token
after an unknown one. A text of `n` tokens takes a row for each. With `sums` the three thirds of the
sum of their scaled `addends`, and `norm` the root of the sum of their squares, its logits are

    weights[0] * sums[0] / n + weights[1] * sums[1] / sqrt(n) + weights[2] * sums[2] / norm + bias
"""

from typing import NamedTuple

import numpy as np


class TermTable(NamedTuple):
    """A student's precomputed rows, one for each known pair of tokens and one for each token.

    Row 0 is padding, row `1 + i` is `pairs[i]`, and row `1 + len(pairs) + id` is the token `id`
    where it ends no known pair.
    """

    pairs: np.ndarray  # [pairs], their keys in ascending order
    addends: np.ndarray  # [rows, 3 * labels]: of the network, the evidence and the linear path
    row_values: np.ndarray  # [rows, 3]: the addends' scale, the square, and 1 for a new token
    bias: np.ndarray  # [labels]
    weights: np.ndarray  # [6]: of the three sums, and the outlier score's margin, lead and novelty

    def check(self, tokens: int, labels: int) -> None:
        """Raise a `ValueError` unless every row and column that a text can ask for is there."""
        rows = len(self.addends)
        pairs = len(self.pairs)
        shapes = [(pairs,), (rows, 3 * labels), (rows, 3), (labels,), (6,)]
        addend_dtype = np.int8 if self.addends.itemsize == 1 else np.float32
        dtypes = [np.int64, addend_dtype, *[np.float32] * 3]
        found = [(array.shape, array.dtype) for array in self]
        if rows < 1 + pairs + tokens or found != list(zip(shapes, dtypes, strict=True)):
            raise ValueError("it does not fit the labels and the tokenizer")

"""A whole student as plain arrays, which any back end can read.

A student's vector for a token depends only on that token and the one before it. So its word vector,
counts, V-Net, gate and classifier are worked out once for every known pair, and for every token
after an unknown one. A text of `n` tokens takes a row for each, and with `sums` the sum of their
`addends` and `norm` the root of the sum of their `squares`, its logits are

    sums[0] / n + sums[1] / sqrt(n) + sums[2] / norm + bias
"""

from typing import NamedTuple

import numpy as np


class TermTable(NamedTuple):
    """Row 0 is padding, row `1 + i` is `pairs[i]`, and row `1 + len(pairs) + id` a lone token."""

    pairs: np.ndarray  # [pairs], their keys in ascending order
    addends: np.ndarray  # [rows, 3, labels]: of the network, the evidence and the linear path
    squares: np.ndarray  # [rows]
    bias: np.ndarray  # [labels]

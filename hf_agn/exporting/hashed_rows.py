"""A hash table of terms, made of ONNX's standard operators.

ONNX's own, `LabelEncoder`, is missing from the runtime that browsers get. This is cuckoo hashing
(Pagh and Rodler, 2004): a key is in one of two slots, so a look-up is a few gathers.
"""

import math

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from torch import Tensor, nn

# Each half of the table has this many slots for a key. Above 1, nearly any set of keys fits.
ROOM = 1.15


def _prime_above(number: int) -> int:
    """Return the least prime that is larger than `number`."""
    while True:
        number += 1
        if all(number % factor for factor in range(2, math.isqrt(number) + 1)):
            return number


def _place(keys: np.ndarray) -> tuple[int, int, np.ndarray]:
    """Return the sizes of the table's two halves, and a slot of its own for each distinct key.

    A key may be in either half, at its remainder by that half's size.
    """
    size = max(len(keys), 2)
    while True:
        size = _prime_above(math.ceil(ROOM * size))
        other = _prime_above(size + size // 7)
        slots = np.column_stack([keys % size, size + keys % other]).ravel()
        starts = np.arange(0, len(slots) + 1, 2)
        choices = sparse.csr_array((np.ones(len(slots)), slots, starts), (len(keys), size + other))
        taken = maximum_bipartite_matching(choices, "column")
        if (taken >= 0).all():
            return size, other, taken


class HashedRows(nn.Module):
    """Finds each key's place among the `known` ones, counted from 1, or 0 if it is not there."""

    known: Tensor
    rows: Tensor

    def __init__(self, known: Tensor) -> None:
        super().__init__()
        self.size, self.other, slots = _place(known.numpy())
        rows = np.zeros(self.size + self.other, np.int32)
        rows[slots] = np.arange(1, len(known) + 1)
        self.register_buffer("rows", torch.from_numpy(rows))
        self.register_buffer("known", nn.functional.pad(known, (1, 0)))

    def forward(self, keys: Tensor) -> Tensor:
        """Return the places of some keys, in their shape."""
        first = self.rows[keys % self.size].long()
        second = self.rows[keys % self.other + self.size].long()
        return first * (self.known[first] == keys) + second * (self.known[second] == keys)

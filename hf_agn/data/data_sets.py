"""What a model remembers of the data that it was trained on: one digest for each whole set."""

import hashlib
from collections.abc import Iterable

import numpy as np

# The digest of a smaller set would let anyone test a guess at its texts.
FEWEST_TEXTS = 10


def digest_of(identities: Iterable[int]) -> str | None:
    """The same for the same texts, in any order and format and under any labels."""
    distinct = np.unique(np.fromiter(identities, "<i8"))
    if len(distinct) < FEWEST_TEXTS:
        return None
    return hashlib.blake2b(distinct.tobytes(), digest_size=16).hexdigest()

"""The digest by which a model recognises a whole data set that it was trained on."""

import hashlib
from collections.abc import Iterable

import numpy as np

# The digest of a smaller set would let anyone test a guess at its texts. Set by hand.
MIN_DIGEST_TEXTS = 10


def digest_of(identities: Iterable[int]) -> str | None:
    """Combine the hashes of a data set's texts into one, ignoring their order and any repeats.

    Returns:
        The digest in hex. `None` for fewer than 10 distinct texts, whose digest would let anyone
        test a guess at them.
    """
    distinct = np.unique(np.fromiter(identities, "<i8"))
    if len(distinct) < MIN_DIGEST_TEXTS:
        return None
    return hashlib.blake2b(distinct.tobytes(), digest_size=16).hexdigest()

"""What a model remembers of the data that it was trained on: one digest for each whole set."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

# The digest of a smaller set would let anyone test a guess at its texts.
FEWEST_TEXTS = 10


class DataSet(TypedDict):
    digest: str
    training_rows: int
    # What repeats the split. A share of 0 means that every row was trained on.
    seed: int
    validation_share: float
    group_column: str | None


def digest_of(identities: Iterable[int]) -> str | None:
    """The same for the same texts, in any order and format and under any labels."""
    distinct = np.unique(np.fromiter(identities, "<i8"))
    if len(distinct) < FEWEST_TEXTS:
        return None
    return hashlib.blake2b(distinct.tobytes(), digest_size=16).hexdigest()


def find_data_set(known: Sequence[DataSet], digest: str | None) -> DataSet | None:
    """The record of the set with this digest. Of several, the one that trained on the most rows."""
    found = (data_set for data_set in known if data_set["digest"] == digest)
    return max(found, key=lambda data_set: data_set["training_rows"], default=None)


def are_data_sets(values: object) -> bool:
    """Whether a saved file's value is a list of `DataSet`."""
    kinds = DataSet.__annotations__.items()
    return isinstance(values, list) and all(
        isinstance(value, dict) and all(isinstance(value.get(k, ...), kind) for k, kind in kinds)
        for value in values
    )

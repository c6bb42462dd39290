"""Setting validation rows aside, and cutting folds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from datasets import Dataset

from hf_agn.errors import InputError
from hf_agn.tables.labelled import text_identity


def split_off_validation(rows: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Split `text` and `label` rows at random, with each label's share the same on both sides.

    Copies of a text stay together, and every label keeps a row in training. scikit-learn's
    splitters promise neither for rare labels, and its grouped one is too slow for large files.
    """
    identities: list[int] = []
    labels: list[str] = []
    for batch in rows.iter(4096):
        identities += map(text_identity, batch["text"])
        labels += batch["label"]
    _, first_rows, text_of_row = np.unique(
        np.array(identities, dtype="uint64"), return_index=True, return_inverse=True
    )
    texts_of_label: dict[str, list[int]] = defaultdict(list)
    for text in np.random.default_rng(seed).permutation(len(first_rows)):
        texts_of_label[labels[first_rows[text]]].append(text)

    held_out = np.zeros(len(first_rows), dtype=bool)
    owed = 1 - 1e-9  # Fractions carry over, so that many small labels still give their share.
    for _, texts in sorted(texts_of_label.items()):
        owed += share * len(texts)
        taken = min(int(owed), len(texts) - 1)
        held_out[texts[:taken]] = True
        owed -= taken
    # A label may occur only on later copies of texts that have another label too.
    label_names, label_of_row = np.unique(labels, return_inverse=True)
    for label in np.setdiff1d(np.arange(len(label_names)), label_of_row[~held_out[text_of_row]]):
        held_out[text_of_row[np.argmax(label_of_row == label)]] = False

    validation = held_out[text_of_row]
    if not validation.any():
        raise InputError(
            "No rows can be set aside for validation, since no label has two different texts. "
            "Add rows, or give --validation."
        )
    return rows.select(np.flatnonzero(~validation)), rows.select(np.flatnonzero(validation))


def assign_folds(identities: Sequence[int], labels: Sequence[str], folds: int) -> np.ndarray:
    """Deal rows into `folds` parts with the same mix of labels. Copies of a text share a part.

    An identity is a hash, so its order is as good as a shuffle and needs no seed.
    """
    _, first_rows, text_of_row = np.unique(
        np.array(identities, dtype="uint64"), return_index=True, return_inverse=True
    )
    order = np.argsort(np.array(labels)[first_rows], kind="stable")
    fold_of_row: np.ndarray = (np.argsort(order) % folds)[text_of_row]
    return fold_of_row

"""Setting validation rows aside, and cutting folds.

Both deal out units: rows that must stay together, as the copies of a text or a group's rows do.
scikit-learn's splitters cannot keep a row of every label in training, and its grouped one is too
slow for large files.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hf_agn.errors import InputError
from hf_agn.tables.labels import names_in
from hf_agn.tables.table import Label

logger = logging.getLogger(__name__)


def find_units(identities: Sequence[int], groups: Sequence[int] = ()) -> np.ndarray:
    """Number the rows so that those which share a text or a group (other than 0) share a number."""
    text_of_row: np.ndarray = np.unique(np.array(identities, "uint64"), return_inverse=True)[1]
    if not any(groups):
        return text_of_row
    keys = np.array(groups, "uint64")
    keys = np.where(keys == 0, np.array(identities, "uint64"), keys)
    group_of_row: np.ndarray = np.unique(keys, return_inverse=True)[1]
    nodes = 2 * len(keys)
    links = coo_array((np.ones(len(keys)), (group_of_row, len(keys) + text_of_row)), (nodes, nodes))
    linked = connected_components(links, directed=False)[1][group_of_row]
    if np.bincount(linked).max() > max(len(keys) / 2, np.bincount(group_of_row).max()):
        logger.warning(
            "Copies of the same texts link most of the groups together. The groups are kept "
            "whole, and those copies may lie on both sides of a split."
        )
        return group_of_row
    units: np.ndarray = np.unique(linked, return_inverse=True)[1]
    return units


def _strata(labels: Sequence[Label]) -> list[str]:
    """A row with several labels stands for its rarest."""
    rows = Counter(name for label in labels for name in names_in(label))
    return [
        label if isinstance(label, str) else min(label, key=rows.__getitem__, default="")
        for label in labels
    ]


def validation_rows(
    units: np.ndarray, labels: Sequence[Label], share: float, seed: int
) -> np.ndarray:
    """Mark about `share` of each label's rows at random. Every label keeps a row in training."""
    _, first_rows, sizes = np.unique(units, return_index=True, return_counts=True)
    strata = _strata(labels)
    units_of_label: dict[str, list[int]] = defaultdict(list)
    too_large = max(2 * share * len(units), sizes.min())  # for the validation rows to hold
    for unit in np.random.default_rng(seed).permutation(len(first_rows)):
        if sizes[unit] <= too_large:
            units_of_label[strata[first_rows[unit]]].append(unit)

    held_out = np.zeros(len(first_rows), dtype=bool)
    owed = 1 - 1e-9  # Fractions carry over, so that many small labels still give their share.
    for _, found in sorted(units_of_label.items()):
        owed += share * len(found)
        taken = min(int(owed), len(found) - 1)
        held_out[found[:taken]] = True
        owed -= taken
    if not held_out.any():  # Each unit stands for another label, but may hold several.
        held_out[_spare_unit(units, labels, sizes)] = True
    trained = {
        name for row in np.flatnonzero(~held_out[units]).tolist() for name in names_in(labels[row])
    }
    for row in np.flatnonzero(held_out[units]).tolist():
        if not trained.issuperset(names_in(labels[row])):
            held_out[units[row]] = False
            trained.update(names_in(labels[row]))

    if not held_out.any():
        raise InputError(
            "No rows can be set aside for validation, since no label has two different texts in "
            "different groups. Add rows, or give --validation."
        )
    marked: np.ndarray = held_out[units]
    return marked


def _spare_unit(units: np.ndarray, labels: Sequence[Label], sizes: np.ndarray) -> list[int]:
    """The smallest unit whose labels all occur in other units too, if there is one."""
    pairs = {
        (u, name)
        for u, label in zip(units.tolist(), labels, strict=True)
        for name in names_in(label)
    }
    homes = Counter(name for _, name in pairs)
    needed = {unit for unit, name in pairs if homes[name] == 1}
    return [unit for unit in np.argsort(sizes, kind="stable").tolist() if unit not in needed][:1]


def assign_folds(units: np.ndarray, labels: Sequence[Label], folds: int) -> np.ndarray:
    """Deal the rows into `folds` parts with the same mix of labels.

    Units are numbered in the order of hashes, which is as good as a shuffle and needs no seed.
    """
    first_rows = np.unique(units, return_index=True)[1]
    order = np.argsort(np.array(_strata(labels))[first_rows], kind="stable")
    fold_of_row: np.ndarray = (np.argsort(order) % folds)[units]
    return fold_of_row

"""Stratified, grouped splits: a validation set, at random or by time, and cross-validation folds.

All of them assign whole units. A unit is a set of rows that must stay together, as the copies of a
text or a group's rows do. scikit-learn's splitters cannot keep a row of every label in training,
and its grouped one is too slow for large files.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hf_agn.data.identity import fingerprint
from hf_agn.errors import InputError
from hf_agn.task import Label, names_in

logger = logging.getLogger(__name__)

NO_VALIDATION_ROWS = (
    "No rows can be set aside for validation, since no label has two different texts in "
    "different groups. Add rows, or give --validation."
)
# A split by time looks back over at most `MAX_LOOKBACK` times the share that it wants, and must
# find at least `MIN_SHARE_FOUND` of that share there. Both are conventions, and were not tuned.
MAX_LOOKBACK = 2
MIN_SHARE_FOUND = 0.25


def find_units(identities: Sequence[int], groups: Sequence[int] = ()) -> np.ndarray:
    """Return a unit id for each row. Rows that share a text or a group get the same id.

    If copies of texts would link most rows into one unit, only the groups are kept whole.

    Args:
        identities: A hash of each row's text, which its copies share.
        groups: The hash of each row's group, such as its customer, or 0 for a row without one. It
            may be empty.
    """
    texts = np.array(identities, np.int64)
    if not any(groups):
        return texts
    keys = np.array(groups, np.int64)
    keys = np.where(keys == 0, texts, keys)
    text_of_row = np.unique(texts, return_inverse=True)[1]
    group_of_row = np.unique(keys, return_inverse=True)[1]
    nodes = 2 * len(keys)
    links = coo_array((np.ones(len(keys)), (group_of_row, len(keys) + text_of_row)), (nodes, nodes))
    linked = connected_components(links, directed=False)[1][group_of_row]
    if np.bincount(linked).max() > max(len(keys) / 2, np.bincount(group_of_row).max()):
        logger.info(
            "Copies of the same texts link most of the groups together, so only the groups are "
            "kept whole."
        )
        return keys
    lowest = np.full(nodes, keys.max())
    np.minimum.at(lowest, linked, keys)
    units: np.ndarray = lowest[linked]
    return units


def _strata(labels: Sequence[Label]) -> list[str]:
    """Return the label to stratify each row by: its only label, or its rarest."""
    rows = Counter(name for label in labels for name in names_in(label))
    return [
        label if isinstance(label, str) else min(label, key=rows.__getitem__, default="")
        for label in labels
    ]


def _stratified_sample(order: Sequence[int], strata: Sequence[str], share: float) -> list[int]:
    """Return the first `share` of each label's units, but never all of them.

    Args:
        order: The units to choose from, in order of preference.
        strata: The label of each unit.
    """
    units_of_label = defaultdict(list)
    for unit in order:
        units_of_label[strata[unit]].append(unit)
    chosen = []
    quota = 1 - 1e-9  # Fractions carry over, so that many small labels still give their share.
    for _, found in sorted(units_of_label.items()):
        quota += share * len(found)
        taken = min(int(quota), len(found) - 1)
        chosen += found[:taken]
        quota -= taken
    return chosen


class _Split:
    """A split in the making, in which every label keeps at least one unit in training."""

    def __init__(self, unit_of_row: np.ndarray, labels: Sequence[Label]) -> None:
        self.labels_of: list[tuple[str, ...]] = [()] * (unit_of_row.max() + 1)
        for unit, label in zip(unit_of_row.tolist(), labels, strict=True):
            self.labels_of[unit] = tuple({*self.labels_of[unit], *names_in(label)})
        self.training_units = Counter(name for names in self.labels_of for name in names)
        self.not_in_validation = set(self.training_units)
        self.held_out = np.zeros(len(self.labels_of), dtype=bool)

    def hold_out(self, unit: int) -> None:
        """Move a unit to validation, unless it is the last in training with one of its labels."""
        names = self.labels_of[unit]
        if all(self.training_units[name] > 1 for name in names):
            self.held_out[unit] = True
            self.training_units.subtract(names)
            self.not_in_validation.difference_update(names)


def validation_rows(
    units: np.ndarray, labels: Sequence[Label], share: float, seed: int
) -> np.ndarray:
    """Choose a stratified validation set, with a row of every label that can spare one.

    A unit's chance depends on its own hash and the seed, so a file that has since grown or shrunk
    sets nearly the same rows aside.

    Args:
        units: Each row's unit id. Rows with the same id stay together.
        labels: Each row's label or labels.
        share: About what share of each label's rows to hold out.

    Returns:
        A boolean mask of the validation rows.
    """
    hashes, first_rows, unit_of_row, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort([fingerprint(f"{seed} {unit}") for unit in hashes.tolist()])
    # A unit of over twice the wanted number of rows stays in training. A convention, not tuned.
    largest = max(2 * share * len(units), sizes.min())
    small = order[sizes[order] <= largest].tolist()
    strata = _strata(labels)

    split = _Split(unit_of_row, labels)
    for unit in _stratified_sample(small, [strata[row] for row in first_rows], share):
        split.hold_out(unit)
    for unit in small:
        if split.not_in_validation.intersection(split.labels_of[unit]):
            split.hold_out(unit)
    for unit in np.argsort(sizes, kind="stable").tolist():
        if split.held_out.any():
            break
        split.hold_out(unit)
    if not split.held_out.any():
        raise InputError(NO_VALIDATION_ROWS)
    marked: np.ndarray = split.held_out[unit_of_row]
    return marked


def _start_of_latest(times: np.ndarray, share: float) -> float:
    """Return the earliest of the latest `share` of `times`: about the 90th percentile for 0.1."""
    count = min(max(math.ceil(share * len(times) - 1e-9), 1), len(times))
    return float(np.sort(times)[-count])


def latest_rows(
    units: np.ndarray, labels: Sequence[Label], times: np.ndarray, share: float
) -> np.ndarray:
    """Choose a validation set by time: the units that began last.

    Each label keeps a unit in training, and a unit that began early stays there with all its rows.
    Where that holds for nearly all the latest rows, as with regular customers, no split is both by
    time and by group, and an error is raised.

    Args:
        units: Each row's unit id. Rows with the same id stay together.
        labels: Each row's label or labels.
        times: Each row's timestamp.
        share: About what share of the rows to hold out.

    Returns:
        A boolean mask of the validation rows.
    """
    unit_of_row, sizes = np.unique(units, return_inverse=True, return_counts=True)[1:]
    began = np.full(len(sizes), np.inf)
    np.minimum.at(began, unit_of_row, times)
    cut = max(
        _start_of_latest(began[unit_of_row], share), _start_of_latest(times, MAX_LOOKBACK * share)
    )
    # Rows of one moment, such as a day without its hours, are not parted.
    if 2 * sizes[began >= cut].sum() > len(units):
        cut = np.nextafter(cut, np.inf)
    is_late = began >= cut
    late_rows = int((times >= cut).sum())
    if sizes[is_late].sum() < MIN_SHARE_FOUND * min(share * len(units), late_rows):
        raise InputError(
            f"Validation rows cannot both be the latest and be new: of the latest {late_rows:,} "
            f"rows, {late_rows - sizes[is_late].sum():,} share their group or their text with an "
            "earlier row. Leave out --time-column or --group-column, or give --validation rows in "
            "place of --time-column."
        )
    split = _Split(unit_of_row, labels)
    order = np.argsort(-began, kind="stable")
    for unit in order[is_late[order]].tolist():
        split.hold_out(unit)
    if not split.held_out.any():
        raise InputError(
            "No rows are later than the others and can be spared. Check --time-column, or leave it "
            "out."
        )
    marked: np.ndarray = split.held_out[unit_of_row]
    return marked


def assign_folds(units: np.ndarray, labels: Sequence[Label], folds: int) -> np.ndarray:
    """Return each row's fold, from 0 to `folds - 1`, stratified by label and with units whole.

    Units are taken in the order of their hashes, which is as good as a shuffle and needs no seed.

    Args:
        units: Each row's unit id. Rows with the same id stay together.
        labels: Each row's label or labels.
    """
    _, first_rows, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    order = np.argsort(np.array(_strata(labels))[first_rows], kind="stable")
    fold_of_row: np.ndarray = (np.argsort(order) % folds)[unit_of_row]
    return fold_of_row


def held_out_folds(units: np.ndarray, labels: Sequence[Label], folds: int) -> list[np.ndarray]:
    """Return a boolean mask of the held-out rows for each fold of a cross-validation.

    The folds are stratified by label. Each leaves every label a unit to train on, so a label with
    only one is never held out. Empty folds are dropped.

    Args:
        units: Each row's unit id. Rows with the same id are held out together.
        labels: Each row's label or labels.
    """
    unit_of_row = np.unique(units, return_inverse=True)[1]
    fold_of_row = assign_folds(units, labels, folds)
    marks = []
    for fold in range(folds):
        split = _Split(unit_of_row, labels)
        for unit in np.unique(unit_of_row[fold_of_row == fold]).tolist():
            split.hold_out(unit)
        marks.append(split.held_out[unit_of_row])
    return [held_out for held_out in marks if held_out.any() and not held_out.all()]

"""Splitting a cell such as `billing|urgent` into its labels, without breaking a label apart."""

import re
from collections.abc import Collection, Sequence

from hf_agn.data.cells import parsed_cell

STRONG_SEPARATOR = re.compile("[|;]")
# doccano's separator. It stands directly between two names, so `C#`, `C#.NET` and `issue #7` have
# none, and `C##urgent` is `C#` and `urgent`.
HASH_SEPARATOR = re.compile(r"(?<=[^\s,])#(?=[^\s#,./+)-])")


def looks_like_several(spelling: str, names: Collection[str]) -> bool:
    """Return whether a label looks like several labels in one cell.

    Args:
        spelling: The label as it was written.
        names: All the labels. A comma counts as a separator only if it is beside one of them.
    """
    if STRONG_SEPARATOR.search(spelling) or HASH_SEPARATOR.search(spelling):
        return True
    by_comma = "," in spelling and any(part.strip() in names for part in spelling.split(","))
    return by_comma or parsed_cell(spelling) is not spelling


class Splitter:
    """Splits the cells of one column at `|` or `;`, or else at `#`, or else at commas.

    A file has one separator. Once a stronger one has been seen, a weaker one is part of a name,
    unless everything that it separates is known to be a label.

    Args:
        first_cells: The column's cells in the sampled rows.
        model_labels: The labels of the model that the file is read for, if there is one.
        one_to_a_cell: Whether the file has a column for each of a row's labels.
    """

    def __init__(
        self, first_cells: Sequence[str], model_labels: Sequence[str], one_to_a_cell: bool
    ) -> None:
        self.model_labels = set(model_labels)
        self.known = {*model_labels, *map(str.strip, first_cells)}
        self.has_strong = one_to_a_cell or any(map(STRONG_SEPARATOR.search, first_cells))
        self.has_hashes = any(len(self._at_hashes(cell)) > 1 for cell in first_cells)

    def _are_known(self, parts: list[str]) -> bool:
        """Return whether every part has been seen as a label."""
        return self.known.issuperset(map(str.strip, parts))

    def _at_hashes(self, text: str) -> list[str]:
        """Split a cell into labels at `#`, as in `a#b`, but keep a name such as `Line#2` whole."""
        parts = HASH_SEPARATOR.split(text)
        is_numbered = {part.strip().isdecimal() for part in parts} == {True, False}
        if (self.has_strong or is_numbered) and not self._are_known(parts):
            return [text]
        return parts

    def split(self, text: str) -> list[str]:
        """Split a cell into labels at `|` or `;`, or else at `#`, or else at commas.

        The labels and the separator are remembered, so that a later `Billing, EU` stays whole in a
        file that separates with `|`.
        """
        if text.strip() in self.model_labels:
            parts = [text]
        elif STRONG_SEPARATOR.search(text):
            self.has_strong = True
            parts = STRONG_SEPARATOR.split(text)
        elif len(parts := self._at_hashes(text)) > 1:
            self.has_hashes = True
        else:
            parts = text.split(",")
            if (self.has_strong or self.has_hashes) and not self._are_known(parts):
                parts = [text]
        names = [part.strip() for part in parts]
        self.known.update(names)
        return names

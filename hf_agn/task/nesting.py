"""Nested (hierarchical) labels, such as `cards > lost`."""

import re
from collections.abc import Sequence

import numpy as np

# Not the arrow of `a -> b`, nor the sign of `age >= 18` or `income >50K`.
SEPARATOR = re.compile(r"(?<=[^\s=>-])(?: +> +|>)(?=[^\s=>])")


def path_of(label: str) -> list[str]:
    """Split a label into its levels, from the top one down."""
    return SEPARATOR.split(label)


def at_level(label: str, level: int) -> str:
    """Return a label's ancestor at a level, where 1 is the top. A shorter label stays whole."""
    return " > ".join(path_of(label)[:level])


class LabelHierarchy:
    """The ancestors of some labels.

    Attributes:
        depth: The most levels that any label has.
        names: Every ancestor, the deepest first.
        members: `[labels, ancestors]`, 1 where the label is the ancestor or lies under it.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        depths = [len(path_of(label)) for label in labels]
        self.depth = max(depths, default=1)
        places = {
            at_level(label, level): level
            for level in range(self.depth - 1, 0, -1)
            for label, depth in zip(labels, depths, strict=True)
            if level < depth
        }
        self.names = list(places)
        columns = {name: column for column, name in enumerate(places)}
        self.members = np.zeros((len(labels), len(places)), dtype=np.float32)
        for row, (label, depth) in enumerate(zip(labels, depths, strict=True)):
            for name in columns.keys() & {at_level(label, n) for n in range(1, depth + 1)}:
                self.members[row, columns[name]] = 1

    def confident_ancestors(self, scores: np.ndarray, confidence: float) -> list[str | None]:
        """Return, for each text, the narrowest parent of its top label that is likely enough.

        A parent's score is the sum of its labels' `scores`, which are `[texts, labels]`, and must
        reach `confidence`. A text with no such parent gets `None`.
        """
        is_sure = (scores @ self.members >= confidence) & (self.members[scores.argmax(1)] > 0)
        return [self.names[row.argmax()] if row.any() else None for row in is_sure]

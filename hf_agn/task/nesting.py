"""Nested labels, such as `cards > lost`."""

import re
from collections.abc import Sequence

import numpy as np

# Not the arrow of `a -> b`, nor the sign of `age >= 18` or `income >50K`.
SEPARATOR = re.compile(r"(?<=[^\s=>-])(?: +> +|>)(?=[^\s=>])")


def path_of(label: str) -> list[str]:
    return SEPARATOR.split(label)


def at_level(label: str, level: int) -> str:
    """A label's ancestor, where the top level is 1. A label with fewer levels is its own."""
    return " > ".join(path_of(label)[:level])


class Parents:
    """Every ancestor of some labels, the deepest first."""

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

    def sure_ones(self, scores: np.ndarray, confidence: float) -> list[str | None]:
        """The nearest ancestor of each answer whose labels together have that confidence."""
        is_sure = (scores @ self.members >= confidence) & (self.members[scores.argmax(1)] > 0)
        return [self.names[row.argmax()] if row.any() else None for row in is_sure]

"""Ordered (ordinal) labels, such as stars or priorities, where a near miss matters less."""

from collections.abc import Sequence

import numpy as np

from hf_agn.task.numbers import parse_number


def numbers_of(labels: Sequence[str]) -> list[float] | None:
    """Return the number that each label is, or `None` unless they are all different numbers."""
    numbers = [number for number in map(parse_number, labels) if number is not None]
    return numbers if len(set(numbers)) == len(labels) else None


class Levels:
    """The place and the value of each label in an order.

    Labels that are rising or falling numbers have those as their values. Any others count from 0.

    Args:
        order: The labels from the lowest to the highest.
    """

    def __init__(self, order: Sequence[str]) -> None:
        self.places = {name: place for place, name in enumerate(order)}
        numbers = numbers_of(order)
        self.values = np.arange(len(order), dtype=float)
        if numbers is not None and sorted(numbers) in (numbers, numbers[::-1]):
            self.values = np.array(numbers)

    def expected(self, labels: Sequence[str], scores: np.ndarray) -> np.ndarray:
        """Return each text's mean level under its `[texts, labels]` scores.

        A label outside the order, which is the none label, has no say.
        """
        ordered = [label for label, name in enumerate(labels) if name in self.places]
        weights = scores[:, ordered].astype(float).clip(min=1e-30)
        values = self.values[[self.places[labels[label]] for label in ordered]]
        return np.asarray(weights @ values / weights.sum(1))

    def sorted(self, labels: Sequence[str]) -> list[str]:
        """Return some labels in the order. Those outside it come last, and keep their own."""
        return sorted(labels, key=lambda name: self.places.get(name, len(self.places)))

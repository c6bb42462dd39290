"""What a model keeps of its validation rows, for `drift` to compare new texts with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

# A text under this familiarity counts as unfamiliar. It is the usual 5% level, not tuned.
UNFAMILIAR = 0.05
# A floor, set by hand, so that no single text adds much to the mean surprise.
LOWEST_FAMILIARITY = 0.005


def surprise_of(familiarity: np.ndarray) -> np.ndarray:
    """Return each text's surprise, `-log(familiarity)`, which averages about 1 on usual texts.

    This is how Fisher's method combines p-values, so the least familiar texts weigh most.
    """
    return np.asarray(-np.log(familiarity.clip(min=LOWEST_FAMILIARITY)))


@dataclass(frozen=True)
class Baseline:
    """A summary of the model's answers on its validation rows."""

    rows: int
    answers: dict[str, int]  # how many rows got each label
    unfamiliar: int  # how many had a familiarity under `UNFAMILIAR`
    surprise: float  # its mean
    surprise_variance: float

    @classmethod
    def of(cls, labels: Sequence[str], predicted: np.ndarray, familiarity: np.ndarray) -> Self:
        """Build a drift baseline from validation rows: answers per label, and familiarity.

        Args:
            labels: The label names, in the order of their ids.
            predicted: `[rows, labels]` booleans, true for each label of a row's answer.
            familiarity: Each row's familiarity.
        """
        surprise = surprise_of(familiarity)
        return cls(
            len(predicted),
            dict(zip(labels, predicted.sum(0).tolist(), strict=True)),
            int((familiarity < UNFAMILIAR).sum()),
            round(float(surprise.mean()), 5),
            round(float(surprise.var()), 5),
        )

    def is_in_range(self) -> bool:
        """Return whether a baseline is possible: nothing negative, and no count over its rows."""
        counts = [self.unfamiliar, *self.answers.values()]
        return (
            self.rows > 0
            and all(0 <= count <= self.rows for count in counts)
            and self.surprise >= 0
            and self.surprise_variance >= 0
        )

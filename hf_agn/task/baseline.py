"""What a model keeps of its validation rows, for `drift` to compare new texts with."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

UNFAMILIAR = 0.05
# So that no single text counts for much.
LOWEST_FAMILIARITY = 0.005


def surprise_of(familiarity: np.ndarray) -> np.ndarray:
    """About 1 on average for ordinary texts. As in Fisher's test, the strangest weigh most."""
    return np.asarray(-np.log(familiarity.clip(min=LOWEST_FAMILIARITY)))


@dataclass(frozen=True)
class Baseline:
    rows: int
    answers: dict[str, int]  # how many rows got each label
    unfamiliar: int  # how many had a familiarity under `UNFAMILIAR`
    surprise: float  # its mean
    surprise_variance: float

    @classmethod
    def of(cls, labels: Sequence[str], predicted: np.ndarray, familiarity: np.ndarray) -> Self:
        surprise = surprise_of(familiarity)
        return cls(
            len(predicted),
            dict(zip(labels, predicted.sum(0).tolist(), strict=True)),
            int((familiarity < UNFAMILIAR).sum()),
            round(float(surprise.mean()), 5),
            round(float(surprise.var()), 5),
        )

    @classmethod
    def from_stored(cls, stored: object) -> Self | None:
        """Raise a `ValueError` for what is not a baseline."""
        if stored is None:
            return None
        names = {field.name for field in dataclasses.fields(cls)}
        if isinstance(stored, Mapping) and stored.keys() == names:
            baseline = cls(**stored)
            if baseline._makes_sense():
                return baseline
        raise ValueError("its baseline is not as hf-agn writes it")

    def _makes_sense(self) -> bool:
        if not (isinstance(self.answers, dict) and isinstance(self.rows, int) and self.rows > 0):
            return False
        counts = [self.unfamiliar, *self.answers.values()]
        return all(isinstance(count, int) and 0 <= count <= self.rows for count in counts) and all(
            isinstance(value, int | float) and value >= 0
            for value in (self.surprise, self.surprise_variance)
        )

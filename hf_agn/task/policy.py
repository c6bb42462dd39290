"""A policy says which answers are sure enough to act on. The rest go to a person."""

from dataclasses import dataclass, field, replace
from typing import Self

from hf_agn.errors import InputError
from hf_agn.task.stored import ADDED_LATER


def _is_share(value: object) -> bool:
    """Whether a value is a number from 0 to 1."""
    return isinstance(value, int | float) and 0 <= value <= 1


def check_share(value: float | None, flag: str) -> None:
    """Raise an `InputError` that names `flag`, unless the value is `None` or from 0 to 1."""
    if value is not None and not _is_share(value):
        raise InputError(f"{flag} must be from 0 to 1, not {value}.")


@dataclass(frozen=True)
class Policy:
    """The thresholds under which an answer is marked `unsure`.

    Attributes:
        min_confidence: The confidence that an answer needs.
        min_familiarity: The familiarity that a text needs.
        per_label: Each label's own confidence, in place of `min_confidence`. An answer with a
            label that is not listed is always unsure.
        accuracy: The promise: the accuracy that the sure answers of this very model were shown to
            keep.
        flag_from: For each label that must not be missed, the score from which a text is flagged.
        recall: The other promise: the share of each such label's texts shown to be flagged.
    """

    min_confidence: float = 0.0
    min_familiarity: float = 0.0
    per_label: dict[str, float] | None = None
    accuracy: float | None = None
    flag_from: dict[str, float] | None = field(default=None, metadata=ADDED_LATER)
    recall: dict[str, float] | None = field(default=None, metadata=ADDED_LATER)

    def is_in_range(self) -> bool:
        """Return whether every threshold and promise is from 0 to 1."""
        shares = [self.min_confidence, self.min_familiarity, self.accuracy or 0]
        for by_label in filter(None, (self.per_label, self.flag_from, self.recall)):
            shares += by_label.values()
        return all(map(_is_share, shares))

    def without_promise(self) -> Self:
        """Return the same thresholds without their promises, for a model that changed."""
        return replace(self, accuracy=None, recall=None)

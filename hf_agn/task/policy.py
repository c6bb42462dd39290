"""A policy says which answers are sure enough to act on. The rest go to a person."""

from dataclasses import dataclass, replace
from typing import Self

from hf_agn.errors import InputError
from hf_agn.task.stored import parse_field


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def check_share(value: float | None, flag: str) -> None:
    if value is not None and not _is_share(value):
        raise InputError(f"{flag} must be from 0 to 1, not {value}.")


@dataclass(frozen=True)
class Policy:
    """With `per_label`, each label needs its own confidence, and any other is always unsure.

    `accuracy` is what these thresholds were shown to keep, for this very model.
    """

    min_confidence: float = 0.0
    min_familiarity: float = 0.0
    per_label: dict[str, float] | None = None
    accuracy: float | None = None

    @classmethod
    def from_stored(cls, stored: object) -> Self | None:
        """Return a saved policy, or raise a `ValueError` if it is invalid."""
        return None if stored is None else parse_field("policy", stored, cls)

    def is_in_range(self) -> bool:
        """Return whether every threshold, and the accuracy, is from 0 to 1."""
        shares = [self.min_confidence, self.min_familiarity, self.accuracy or 0]
        return all(map(_is_share, [*shares, *(self.per_label or {}).values()]))

    def unproved(self) -> Self:
        """The same thresholds for a model that has changed, and so without their promise."""
        return replace(self, accuracy=None)

"""A policy says which answers are sure enough to act on. The rest go to a person."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from hf_agn.errors import InputError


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
        """Raise a `ValueError` for what is not a policy."""
        if stored is None:
            return None
        names = {field.name for field in dataclasses.fields(cls)}
        if isinstance(stored, Mapping) and stored.keys() == names:
            policy = cls(**stored)
            if policy._makes_sense():
                return policy
        raise ValueError("its policy is not one that `hf-agn threshold` writes")

    def _makes_sense(self) -> bool:
        if not isinstance(self.per_label, dict | None):
            return False
        shares = [self.min_confidence, self.min_familiarity, self.accuracy or 0]
        return all(map(_is_share, [*shares, *(self.per_label or {}).values()]))

    def unproved(self) -> Self:
        """The same thresholds for a model that has changed, and so without their promise."""
        return replace(self, accuracy=None)

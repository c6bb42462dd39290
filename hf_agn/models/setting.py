"""Declaring a setting: its default, its meaning and its allowed values, in one place."""

import dataclasses
import math
from collections.abc import Collection
from typing import Any, get_args

# A config's fields, or a function's keywords, by name.
Fields = dict[str, Any]
# The rules of a setting that must be above zero.
POSITIVE = {"between": (0, math.inf), "excluding": (0,)}


@dataclasses.dataclass(frozen=True)
class Rules:
    """The description and the allowed values of a setting.

    Attributes:
        meaning: What it does. A field that has one may be set by a recipe, and is listed on the
            page of settings.
        between: The lowest and the highest number allowed.
        may_be_empty: Whether an empty string is allowed.
        excluding: Numbers within `between` that are not allowed.
        choices: The strings allowed. With none, any is.
        only_for: The kind of model that the setting affects.
        paper_switch: Whether it chooses between readings of a paper, which few users need.
    """

    meaning: str = ""
    between: tuple[float, float] | None = None
    may_be_empty: bool = False
    excluding: Collection[float] = ()
    choices: Collection[str] = ()
    only_for: str | None = None
    paper_switch: bool = False

    @property
    def allowed(self) -> str:
        """A sentence that tells the user which values are allowed."""
        if self.between is None:
            return f"Choose from: {', '.join(self.choices)}."
        low, high = self.between
        span = f"from {low:,} to {high:,}" if high < math.inf else f"from {low:,} up"
        but = f", but not {' or '.join(map(str, self.excluding))}" if self.excluding else ""
        return f"Give a number {span}{but}."

    def allow(self, value: Any) -> bool:
        """Return whether a single value, or one item of a list, is allowed."""
        if self.between is None:
            return not self.choices or value in self.choices
        return self.between[0] <= value <= self.between[1] and value not in self.excluding


def setting(default: object, meaning: str = "", **rules: Any) -> Any:
    """Return a dataclass field with a default, a description for users, and allowed values.

    `meaning` is the description. `rules` are keywords such as `between=(0, 1)` or `choices=(...)`.
    """
    metadata = {"rules": Rules(meaning, **rules)}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


SettingField = dataclasses.Field[Any]


def rules_of(field: SettingField) -> Rules:
    """Return a config field's description and allowed values, or empty ones if it has none."""
    rules: Rules = field.metadata.get("rules", Rules())
    return rules


def default_of(field: SettingField) -> object:
    """Return a field's default value."""
    return field.default_factory() if callable(field.default_factory) else field.default


def check_setting(field: SettingField, value: object) -> None:
    """Raise a `ValueError` that names the allowed values, unless `value` is among them."""
    rules = rules_of(field)
    if value is None and type(None) in get_args(field.type):
        return
    items = value if isinstance(value, list | tuple) else [value]
    if (value == "" and not rules.may_be_empty) or ((rules.between or rules.choices) and not items):
        raise ValueError(f"{field.name} is empty. Give it a value.")
    if not all(map(rules.allow, items)):
        raise ValueError(f"{field.name} is {value!r}. {rules.allowed}")

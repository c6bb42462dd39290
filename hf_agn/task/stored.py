"""The fields in which a task is saved, and the one check of saved JSON against declared types."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

BY_TIME = -1  # a data set's seed, if its latest rows were set aside
# The metadata of a dataclass's field that older files lack. They get `None` for it.
ADDED_LATER = {"added_later": True}


class DataSet(TypedDict):
    """What a model remembers of one whole set of rows that it was trained on."""

    digest: str  # of the texts
    labelled_digest: str  # of the texts with their labels
    training_rows: int
    # What repeats the split. A share of 0 means that every row was trained on.
    seed: int
    validation_share: float
    group_column: str | None


@dataclass(kw_only=True)
class StoredTask:
    """A task's fields in `config.json` and `export.json`, apart from its labels and thresholds.

    An export's `Manifest` inherits them. `BaseConfig` repeats them, since a saved model's code
    cannot import this package. A field that `Task` has under the same name is converted by its
    type, so a new one needs only a default by which older files behave as they did.
    """

    text_columns: list[str] | None
    text_pair_column: str | None
    label_column: str | None
    html_to_text: bool = False
    data_sets: list[DataSet] = field(default_factory=list)
    none_label: str | None = None
    policy: dict[str, Any] | None = None
    strangeness_quantiles: list[float] | None = None
    baseline: dict[str, Any] | None = None
    feature_columns: list[dict[str, Any]] | None = None
    label_order: list[str] | None = None


def _require(condition: bool) -> None:
    """Raise a `ValueError` unless the condition holds."""
    if not condition:
        raise ValueError


def _parse(value: Any, annotation: Any) -> Any:
    """Return a JSON value as the annotated type, or raise a `ValueError`."""
    if annotation is Any:
        return value
    if annotation in (str, int, float, bool):
        _require(isinstance(value, int | float if annotation is float else annotation))
        return value
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is UnionType:  # Only `X | None` is supported.
        return None if value is None else _parse(value, arguments[0])
    if origin in (list, tuple):
        _require(isinstance(value, list))
        return origin(_parse(item, arguments[0]) for item in value)
    _require(isinstance(value, Mapping))
    if origin is dict:
        return {_parse(k, arguments[0]): _parse(v, arguments[1]) for k, v in value.items()}
    hints = get_type_hints(annotation)
    if not is_typeddict(annotation):
        later = (f.name for f in dataclasses.fields(annotation) if f.metadata == ADDED_LATER)
        value = dict.fromkeys(later) | dict(value)
    _require(value.keys() >= hints.keys())
    fields = {name: _parse(value[name], hint) for name, hint in hints.items()}
    if is_typeddict(annotation):
        return value
    record = annotation(**fields)
    _require(len(value) == len(fields) and record.is_in_range())
    return record


def invalid_field(name: str) -> ValueError:
    """Return a `ValueError` saying that a saved file's field `name` has the wrong type or size.

    Its message is worded to follow "FILE is damaged:".
    """
    return ValueError(f"its {name} field is of the wrong kind or size")


def parse_field(name: str, value: object, annotation: Any) -> Any:
    """Check a saved JSON value against a type, and return it as that type.

    Args:
        name: The field's name, for the `ValueError` that a wrong value raises.
        value: What `json.loads` gave.
        annotation: A plain type, `X | None`, a list, tuple or dict of those, a `TypedDict`, or a
            dataclass with an `is_in_range` method.
    """
    try:
        return _parse(value, annotation)
    except ValueError:
        raise invalid_field(name) from None


def to_json_value(value: Any) -> Any:
    """Return a tuple as a list, a dataclass as a dict, and anything else as it is, for JSON."""
    if isinstance(value, tuple):
        return list(map(to_json_value, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {name: to_json_value(part) for name, part in dataclasses.asdict(value).items()}
    return value

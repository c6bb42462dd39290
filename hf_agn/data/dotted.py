"""Dotted column names, such as `fields.text`, which reach into a row's nested JSON."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hf_agn.data.cells import Choices, cell_text, parsed_cell
from hf_agn.data.frames import plain_value
from hf_agn.data.table import Cells, Table
from hf_agn.data.votes import as_answer, majority

ANNOTATOR_KEYS = ("annotator", "annotator_id", "user", "user_id", "worker_id", "completed_by")
_ABSENT = object()


def _annotator(item: object) -> str:
    """Return the annotator's id in a dict, from a key such as `user_id`, or "" if it has none."""
    if not isinstance(item, Mapping):
        return ""
    return next((cell_text(item[key]) for key in ANNOTATOR_KEYS if key in item), "")


def _in_list(items: list[object], name: str) -> object:
    """Return the value at a dotted name within a list, or the sentinel `_ABSENT` if it has none.

    `0.label` gives the first item's label, and `label` a list of every item's. If the items are
    from several annotators, their majority vote is returned instead.
    """
    position, _, rest = name.partition(".")
    if position.isdecimal():
        if int(position) >= len(items):
            return _ABSENT
        item = items[int(position)]
        return _follow(item, rest) if rest else plain_value(item)
    by_annotator: dict[str, list[object]] = {}
    for item in items:
        if (value := _follow(item, name)) is not _ABSENT:
            values = value if isinstance(value, list) else [value]
            by_annotator.setdefault(_annotator(item), []).extend(values)
    if items and not by_annotator:
        return _ABSENT
    if len(by_annotator) > 1:
        return majority(map(as_answer, by_annotator.values()))
    return Choices(itertools.chain.from_iterable(by_annotator.values()))


def _follow(value: object, name: str) -> object:
    """Return the value at a dotted name such as `fields.text` in nested dicts, lists or JSON.

    If there is none, return the sentinel `_ABSENT`, since `None` may be a value.
    """
    value = parsed_cell(plain_value(value))
    if isinstance(value, list):
        return _in_list(value, name)
    if not isinstance(value, Mapping):
        return _ABSENT
    if name in value:
        return plain_value(value[name])
    for key, inner in value.items():  # A key may have dots of its own.
        prefix = f"{key}."
        if name.startswith(prefix):
            found = _follow(inner, name.removeprefix(prefix))
            if found is not _ABSENT:
                return found
    return _ABSENT


def value_at(record: Mapping[Any, object], name: str, default: object = None) -> object:
    """Look a column's name up in a record, or return `default` if the record lacks it.

    A key with that very name wins. Otherwise each dot steps into an object, into a list, or into
    JSON that was saved as a text. A number picks one item of a list, from 0. Any other name is
    looked up in every item, and where the items are several annotators', their majority counts.

    Example:
        >>> value_at({"fields": {"text": "Hello"}}, "fields.text")
        'Hello'
    """
    found = _follow(record, name)
    return default if found is _ABSENT else found


def _names_within(value: object, name: str) -> Iterator[str]:
    """Yield the dotted name of each leaf in `value`, which is itself called `name`.

    `{"a": 1, "b": 2}` called `x` gives `x.a` and `x.b`. Only a list's first item is looked at.
    """
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict):
        yield name
        return
    for key, inner in value.items():
        yield from _names_within(inner, f"{name}.{key}")


def nested_names(cells: Cells) -> list[str]:
    """Return the dotted names that a user could give for the values inside a row's objects."""
    names = (name for column, cell in cells.items() for name in _names_within(cell, column))
    return [name for name in names if name not in cells]


def with_dotted_columns(table: Table, names: Iterable[str]) -> Table:
    """Return the table with a column for each name, such as `fields.text`, of a nested value.

    A name is skipped if it has no dot, is a column already, or is in none of the first rows.
    """

    def is_present(name: str) -> bool:
        """Whether one of the table's first rows has a value under this dotted name."""
        found = (_follow(record.cells, name) for record in table.sample)
        return any(value is not _ABSENT and value != [] for value in found)

    added = [
        name for name in names if "." in name and name not in table.columns and is_present(name)
    ]
    if not added:
        return table
    return table.with_cells(lambda cells: cells | {name: value_at(cells, name) for name in added})

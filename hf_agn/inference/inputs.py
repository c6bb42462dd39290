"""From whatever a program gives to `predict`, to the texts that a scorer takes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hf_agn import limits
from hf_agn.data.adapters import adapted
from hf_agn.data.cells import valid_unicode
from hf_agn.data.columns import ColumnRequest, choose_texts, name_key
from hf_agn.data.frames import is_frame, is_missing, open_rows, plain_value, values_of
from hf_agn.data.table import NoRowsError, Record, Table
from hf_agn.errors import InputError, listing
from hf_agn.task import Columns, Task, Text, from_halves

USUAL_COLUMNS = Columns(("text",), "text_pair")


def _frame_texts(frame: object, task: Task) -> Iterator[Text]:
    try:
        table = adapted(open_rows(frame, "the frame"))
    except NoRowsError:
        return iter(())
    columns = choose_texts(table, ColumnRequest().for_task(task))
    return (columns.read(table, record) for record in table.records)


def each_of(inputs: Any, task: Task) -> Iterator[object]:
    """Each text, pair or record. One of them alone counts as a list of one."""
    if type(inputs) is list:
        return iter(inputs)
    if is_frame(inputs):
        return _frame_texts(inputs, task)
    if isinstance(inputs, str | Mapping) or is_missing(inputs):
        return iter([inputs])
    labels: Any = getattr(inputs, "index", None)
    if hasattr(labels, "isin") and labels.isin(task.columns.text).any():  # a row of a DataFrame
        return iter([inputs.to_dict()])
    if isinstance(inputs, os.PathLike):
        raise InputError(f"{inputs} is a path. To classify a file, call hf_agn.predict_file.")
    if isinstance(inputs, bytes) or not isinstance(inputs, Iterable):
        raise InputError(
            f"A {type(inputs).__name__} cannot be classified. Give a text, a record, a list of "
            "them, or a DataFrame."
        )
    return iter(values_of(inputs))


def _record_parts(record: Mapping[object, object], own: Columns, index: int) -> list[str]:
    """By the model's own columns, or else by `text` and `text_pair`."""
    cells = {str(name): plain_value(value) for name, value in record.items()}
    by_key = {name_key(name): name for name in cells}

    def present(names: Iterable[str | None]) -> list[str]:
        found = (name if name in cells else by_key.get(name_key(name)) for name in names if name)
        return [name for name in found if name is not None]

    first = present(own.text)
    if len(first) < len(own.text) or not first:
        first = present(USUAL_COLUMNS.text) or first
    if not first:
        raise InputError(
            f"Record {index} has no {listing(own.text or USUAL_COLUMNS.text)}. Its keys are: "
            f"{listing(cells) or 'none'}. Name its text as the model's column is named."
        )
    second = present([own.pair, USUAL_COLUMNS.pair])[:1]
    table, row = Table("the input", [], [], iter(()), "record"), Record(index, cells)
    return [table.text(row, names) for names in (first, second) if names]


def _checked(given: object, task: Task, index: int) -> Text:
    parts: list[object] = [given]
    if isinstance(given, Mapping):
        parts = [*_record_parts(given, task.columns, index)]
    elif isinstance(pair := plain_value(given), list) and len(pair) == 2:
        parts = pair
    checked = []
    for part in parts:
        text = "" if is_missing(part) else part
        if not isinstance(text, str):
            raise InputError(f"Text {index} is {given!r:.60}, not a string. Convert it first.")
        limits.check_text(text, f"Text {index}")
        checked.append(valid_unicode(str(text)))
    if task.has_pairs and len(checked) == 1:
        raise InputError(
            f"This model was trained on pairs of texts, and text {index} is a single one. Give "
            'each as ("first", "second"), or on the command line add `--text-pair`.'
        )
    return from_halves(checked)


def check_texts(
    inputs: Iterable[object], task: Task, longest: int, first_index: int = 0
) -> list[Text]:
    """Name the one that is unfit. A plain text of under `longest` characters needs no check."""
    # Checking a text in full takes as long as a small model needs to classify it.
    longest = 0 if task.has_pairs else longest
    return [
        given
        if type(given) is str and len(given) < longest and given.isascii()
        else _checked(given, task, index)
        for index, given in enumerate(inputs, first_index)
    ]

"""Turning whatever a program gives to `predict` into the texts that a scorer takes."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from hf_agn.data.adapters import adapted
from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.frames import is_frame, is_missing, open_rows, plain_value, values_of
from hf_agn.data.table import NoRowsError
from hf_agn.data.texts import read_raw, read_record
from hf_agn.errors import InputError
from hf_agn.inference.chunks import full_chunks
from hf_agn.task import Columns, Task, Text, from_halves

logger = logging.getLogger(__name__)


def _frame_texts(frame: object, task: Task) -> Iterator[Text]:
    """Yield each DataFrame row's text, read from the columns that the model was trained on."""
    request = replace(ColumnRequest().for_task(task), texts_only=True)
    try:
        table = adapted(open_rows(frame, "the frame"), request)
    except NoRowsError:
        return iter(())
    columns = choose_texts(table, request)
    return (columns.read(table, record) for record in table.records)


def as_record(given: Any, own: Columns) -> Any:
    """Convert a DataFrame's row (a pandas Series) to a dict, and return anything else unchanged.

    A Series counts as a row if its index has one of the model's text columns, which `own` names.
    """
    labels = getattr(given, "index", None)
    if labels is not None and hasattr(labels, "isin") and labels.isin(own.text).any():
        return given.to_dict()
    return given


def _each_of(inputs: Any, own: Columns) -> Iterator[object]:
    """Return an iterator over the texts, pairs or records in `inputs`, which may be just one.

    `own` names the model's columns, by which a DataFrame's row is told from a Series of texts. A
    path, bytes or anything that is not iterable raises an `InputError`.
    """
    inputs = as_record(inputs, own)
    if isinstance(inputs, str | Mapping) or is_missing(inputs):
        return iter([inputs])
    if isinstance(inputs, os.PathLike):
        raise InputError(f"{inputs} is a path. To classify a file, call hf_agn.predict_file.")
    if isinstance(inputs, bytes) or not isinstance(inputs, Iterable):
        raise InputError(
            f"A {type(inputs).__name__} cannot be classified. Give a text, a record, a list of "
            "them, or a DataFrame."
        )
    return iter(values_of(inputs))


class InputReader:
    """Turns the texts, pairs and records of one call into texts, and warns of a missing column."""

    def __init__(self, own: Columns) -> None:
        self.own = own
        self.count = 0
        self.missing: set[str] = set()

    def _record_text(self, record: Mapping[Any, object], index: int) -> Text:
        """Return the text made from a record's values in the columns that the model was trained on.

        It warns the first time that such a column is missing. `index` numbers the record in
        messages.
        """
        text, columns = read_record(record, self.own, f"Record {index}")
        if not self.missing.issuperset(columns.missing):
            self.missing.update(columns.missing)
            logger.warning(columns.missing_message(f"Record {index}"))
        return text

    def text(self, given: object, index: int = 0) -> Text:
        """Validate one string, pair or record, and return the text or pair that the model reads.

        A missing value becomes an empty text, and HTML becomes plain text if it did in training.
        `index` numbers the input in messages.
        """
        if isinstance(given, Mapping):
            return self._record_text(given, index)
        pair = plain_value(given)
        parts = pair if isinstance(pair, list) and len(pair) == 2 else [given]
        checked = []
        for part in parts:
            text = "" if is_missing(part) else part
            if not isinstance(text, str):
                raise InputError(f"Text {index} is {given!r:.60}, not a string. Convert it first.")
            checked.append(read_raw(str(text), self.own, f"Text {index}"))
        if self.own.pair is not None and len(checked) == 1:
            raise InputError(
                f"This model was trained on pairs of texts, and text {index} is a single one. Give "
                'each as ("first", "second"), or on the command line add `--text-pair`.'
            )
        return from_halves(checked)

    def texts(self, inputs: Iterable[object], longest: int) -> list[Text]:
        """Validate a chunk of strings, pairs or records, and return the texts that the model reads.

        Messages number the inputs on from the previous chunk. An ASCII string with no `<` and under
        `longest` characters is passed through, since validating it takes as long as a small model
        needs to classify it.
        """
        if self.own.pair is not None:
            longest = 0
        texts = [
            given
            if type(given) is str and len(given) < longest and given.isascii() and "<" not in given
            else self.text(given, index)
            for index, given in enumerate(inputs, self.count)
        ]
        self.count += len(texts)
        return texts


def text_chunks(inputs: object, task: Task, size: int, longest: int) -> Iterator[list[Text]]:
    """Validate the inputs to classify, and yield them in chunks as the texts that a model reads.

    Args:
        inputs: A text, a record, an iterable of texts, pairs or records, or a DataFrame.
        task: The model's task, for its columns.
        size: The most texts in a list.
        longest: A plain text of fewer characters need not be checked against the size limit.
    """
    if is_frame(inputs):
        return full_chunks(_frame_texts(inputs, task), size)
    reader = InputReader(task.columns)
    chunks = full_chunks(_each_of(inputs, task.columns), size)
    return (reader.texts(chunk, longest) for chunk in chunks)

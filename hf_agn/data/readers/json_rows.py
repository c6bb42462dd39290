"""Read JSON Lines and JSON documents, streaming them a row at a time where possible."""

import itertools
import json
import logging
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import ijson

from hf_agn import limits
from hf_agn.data.cells import WrittenNumber, cell_text, objects_in
from hf_agn.data.columns import TEXT_NAMES, ColumnRequest, name_key
from hf_agn.data.readers.decoding import File, open_line_pieces, whole_lines
from hf_agn.data.readers.headers import table_from_rows
from hf_agn.data.readers.json_lists import (
    are_texts_by_label,
    expand_grouped_examples,
    holds_labelled_texts,
    holds_texts,
)
from hf_agn.data.readers.plain_texts import without_code_fence
from hf_agn.data.table import SAMPLE_ROWS, Record, Table
from hf_agn.errors import InputError, first_line, listing

logger = logging.getLogger(__name__)

DECODER = json.JSONDecoder(strict=False, parse_float=WrittenNumber)
# Python writes NaN, which ijson refuses. It is replaced by this number, which no one writes.
NAN_PLACEHOLDER = "-0e-77777"
# A longer list cannot be one of labels, so it is taken for the rows and streamed. A shorter one is
# held back, in case a likelier list follows.
LONG_LIST = limits.LABELS.default

Event = tuple[str, Any]


def _too_deep_error(place: str) -> InputError:
    """Return the error for JSON that is nested past the limit."""
    return limits.JSON_DEPTH.refusal(f"{place}, is nested too deeply: it", "Flatten it")


def _check_depth(value: object, place: str) -> None:
    """Refuse a parsed value that is nested past the limit. `place` is for the message."""
    level = [value]
    for _ in range(limits.JSON_DEPTH.size + 1):
        nested = (item for item in level if isinstance(item, dict | list))
        parts = [item.values() if isinstance(item, dict) else item for item in nested]
        if not parts:
            return
        level = [item for part in parts for item in part]
    raise _too_deep_error(place)


def _parse_line(text: str, name: str, line: int) -> object:
    """Parse the `text` of one line of JSON Lines. The file's `name` and `line` are for errors."""
    try:
        value = DECODER.decode(text.lstrip("\ufeff").rstrip())
    except RecursionError as error:
        raise _too_deep_error(f"{name}, line {line}") from error
    except ValueError as error:
        cause = str(error).replace("line 1 column", "column")
        raise InputError(f"{name}, line {line}, is not valid JSON: {cause}. Fix it.") from error
    if text.count("{") + text.count("[") > 2:
        _check_depth(value, f"{name}, line {line}")
    return value


class Document:
    """A streaming JSON parser, which builds the values of a list or an object one at a time.

    Args:
        pieces: The document's text, as `open_line_pieces` yields it.
        name: The file's name, for messages.
    """

    def __init__(self, pieces: Iterator[str], name: str) -> None:
        self.name = name
        self.line = 0
        self.row_characters = 0
        self.max_depth = limits.JSON_DEPTH.size
        self.events = self._events(pieces)

    def _events(self, pieces: Iterator[str]) -> Iterator[Event]:
        """Parse the JSON text in `pieces`, and yield ijson's events as (kind, value) pairs.

        Invalid JSON, or a row past the size limit, raises an `InputError`.
        """
        found = ijson.sendable_list()
        longest = limits.max_row_characters()
        ending = "\n"
        parser = ijson.basic_parse_coro(found)
        try:
            for piece in pieces:
                self.line += ending in "\r\n"
                ending = piece[-1:]
                self.row_characters += len(piece)
                if self.row_characters > longest:
                    raise limits.row_too_long(f"{self.name}, line {self.line}")
                parser.send(piece.replace("NaN", NAN_PLACEHOLDER).encode() or b" ")
                yield from found
                found.clear()
            parser.close()
        except InputError:
            raise
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            raise InputError(
                f"{self.name}, line {self.line}, is not valid JSON: {first_line(error)} Fix it."
            ) from error
        yield from found

    def value(self, event: Event, depth: int = 1) -> Any:
        """Read and return the JSON value that starts with the parser's `event`, contents and all.

        `depth` is its nesting level, for the limit on depth. NaN becomes `None`.
        """
        kind, value = event
        if kind in ("start_map", "start_array"):
            if depth > self.max_depth:
                raise _too_deep_error(f"{self.name}, line {self.line}")
            if kind == "start_array":
                return [self.value(item, depth + 1) for item in self._until("end_array")]
            return {key: self.value(next(self.events), depth + 1) for key in self.keys()}
        if isinstance(value, Decimal):
            is_nan = value.as_tuple() == Decimal(NAN_PLACEHOLDER).as_tuple()
            return None if is_nan else WrittenNumber(str(value))
        return value.replace(NAN_PLACEHOLDER, "NaN") if isinstance(value, str) else value

    def _until(self, end: str) -> Iterator[Event]:
        """Yield the parser's events up to the next of the kind `end`, such as "end_array".

        That last event is consumed, but not yielded.
        """
        return itertools.takewhile(lambda event: event[0] != end, self.events)

    def keys(self) -> Iterator[str]:
        """Yield the keys of the JSON object whose `{` the parser has just read.

        The caller must read each key's value before asking for the next key.
        """
        return map(self.value, self._until("end_map"))

    def items(self) -> Iterator[object]:
        """Parse and yield each item of the JSON list whose `[` the parser has just read."""
        for event in self._until("end_array"):
            yield self.value(event)
            self.row_characters = 0

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Yield each key and value of the JSON object whose `{` the parser has just read.

        A list comes as an iterator over its items. Any that the caller does not read are skipped.
        """
        for key in self.keys():
            event = next(self.events)
            items = self.items() if event[0] == "start_array" else None
            yield key, self.value(event) if items is None else items
            for _ in items or ():
                pass


def _has_own_text(fields: dict[str, Any]) -> bool:
    """Return whether a JSON object has a string under the key "text".

    Such an object is itself one row, and any lists in it are not searched for rows.
    """
    return any(name_key(key) == "text" and isinstance(cell, str) for key, cell in fields.items())


def _rows_of_object(fields: dict[str, Any], request: ColumnRequest) -> Iterable[object]:
    """Return the rows of a JSON object that was read whole.

    It may map labels to their texts, hold the rows one level down, or be a table in one of pandas'
    layouts or with a list for each column. Anything else is a single row.
    """
    values = list(fields.values())
    if are_texts_by_label(fields, request):
        return ({"text": text, "label": label} for label in fields for text in fields[label])
    for value in values:  # The rows may lie a level down, as under "assets" or "rasa_nlu_data".
        inner = value.values() if isinstance(value, dict) else ()
        lists = [v for v in inner if isinstance(v, list) and holds_labelled_texts(v, request)]
        if len(lists) == 1 and not _has_own_text(fields):
            return lists[0]
    if isinstance(fields.get("columns"), list) and isinstance(fields.get("data"), list):
        names = list(map(str, fields["columns"]))
        fitting = all(isinstance(row, list) and len(row) == len(names) for row in fields["data"])
        if not fitting:
            return [fields]
        return [dict(zip(names, row, strict=True)) for row in fields["data"]]
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        if any(name_key(key) in (*TEXT_NAMES, "fields") for key in values[0]):
            return values  # rows under their ids
        return ({name: cells[key] for name, cells in fields.items()} for key in values[0])
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return (dict(zip(fields, row, strict=True)) for row in zip(*values, strict=True))
    return [fields]


def _two_lists_error(name: str, first: str, second: str) -> InputError:
    """Return the error for a document in which either of two keys could hold the rows."""
    return InputError(
        f'{name} has two lists of rows, "{first}" and "{second}". Save each as a file of its own, '
        "or name them train, validation and test."
    )


def _object_rows(document: Document, request: ColumnRequest) -> Iterator[object]:
    """Yield the data rows in a top-level JSON object, whose `{` the parser has just read.

    It finds the key that holds them, as in `{"data": [rows]}`. A list of labelled texts, or any
    very long list of objects, is streamed. Other layouts are read whole.
    """
    fields: dict[str, Any] = {}
    lists: dict[str, list[object]] = {}  # of objects, which are not plainly the rows
    streamed = None
    for key, value in document.fields():
        if not isinstance(value, Iterator):
            fields[key] = value
            continue
        head = list(itertools.islice(value, 1))
        if _has_own_text(fields) or not objects_in(head):
            fields[key] = [*head, *value]
            continue
        head += itertools.islice(value, SAMPLE_ROWS)
        if not (are_rows := holds_labelled_texts(head, request)):
            head += itertools.islice(value, LONG_LIST)
        if are_rows and streamed is not None:
            raise _two_lists_error(document.name, streamed, key)
        if streamed is None and (are_rows or len(head) > LONG_LIST):
            streamed = key
            yield from itertools.chain(head, value)
        else:
            lists[key] = head
    with_texts = [key for key, items in lists.items() if holds_texts(items, request)]
    if streamed is not None:
        if with_texts:
            logger.warning(
                f'{document.name}: the rows are those of "{streamed}", and not of '
                f"{listing(with_texts)}."
            )
    elif len(keys := with_texts or list(lists)) > 1:
        raise _two_lists_error(document.name, keys[0], keys[1])
    else:
        yield from lists[keys[0]] if keys else _rows_of_object(fields, request)


def _document_rows(document: Document, key: str | None, request: ColumnRequest) -> Iterator[object]:
    """Yield the rows of a whole document, or only those under its top-level `key`."""
    event = next(document.events)
    if event[0] == "start_array":
        yield from document.items()
    elif event[0] != "start_map":
        yield document.value(event)
    elif key is None:
        yield from _object_rows(document, request)
    else:
        rows = next(value for name, value in document.fields() if name == key)
        yield from _rows_of_object(rows, request) if isinstance(rows, dict) else rows
        return
    next(document.events, None)  # Whatever follows the document is an error.


def find_split_keys(path: File, encoding: str | None, splits: Iterable[str]) -> list[str]:
    """Return the top-level keys of a JSON object that name splits, such as "train".

    The list is empty if the file is no object, or if another list of objects comes first.

    Args:
        path: The file.
        encoding: Its encoding, or `None` to detect it.
        splits: The names that a split may have, in lower case.
    """
    document = Document(open_line_pieces(path, encoding, set()), str(path))
    found: list[str] = []
    try:
        is_object = next(document.events)[0] == "start_map"
        for key, value in document.fields() if is_object else ():
            if isinstance(value, Iterator | dict) and key.lower() in splits:
                found.append(key)
            elif not found and isinstance(value, Iterator) and isinstance(next(value, ""), dict):
                break
    except (InputError, LookupError):
        # It may be JSON Lines. If something is wrong, reading its rows says so.
        if found:
            raise
    return found


def _table(
    values: Iterator[tuple[int, object]],
    name: str,
    request: ColumnRequest,
    unit: str,
    look_ahead: int,
) -> Table:
    """Build a table from parsed rows: objects or strings, or else all lists of cells.

    Args:
        values: Each row's number and its value.
        name: The file's name, for messages.
        request: The columns and reading options that the user gave.
        unit: What messages call a row, such as "line".
        look_ahead: How many rows to read in advance, to find the columns.
    """
    first = list(itertools.islice(values, 1))
    are_lists = any(isinstance(value, list) for _, value in first)

    def checked() -> Iterator[tuple[int, Any]]:
        """Yield each numbered JSON value, and raise an `InputError` at one that cannot be a row.

        If the first is a list, all must be. Otherwise each must be an object or a string.
        """
        for number, value in itertools.chain(first, values):
            if not isinstance(value, list if are_lists else dict | str):
                raise InputError(
                    f"{name}, {unit} {number}, is not a JSON object. Write each row as "
                    '{"text": "...", "label": "..."}.'
                )
            yield number, value

    if are_lists:
        rows = ((number, list(map(cell_text, cells))) for number, cells in checked())
        return table_from_rows(rows, name, request, unit)
    records = (Record(n, {"text": row} if isinstance(row, str) else row) for n, row in checked())
    return expand_grouped_examples(Table.from_records(name, records, unit, look_ahead), request)


def read_json_lines(
    lines: Iterator[str], name: str, request: ColumnRequest, look_ahead: int = SAMPLE_ROWS
) -> Table:
    """Read JSON Lines as a table, skipping blank lines.

    Args:
        lines: The file's lines.
        name: The file's name, for messages.
        request: The columns and reading options that the user gave.
        look_ahead: How many rows to read in advance, to find the columns.
    """
    numbered = enumerate(lines, start=1)
    values = ((n, _parse_line(line, name, n)) for n, line in numbered if line.strip())
    return _table(values, name, request, "line", look_ahead)


def is_json_row(line: str, kind: type | tuple[type, ...] = dict) -> bool:
    """Return whether a line is, by itself, a complete JSON value of the type `kind`."""
    try:
        return isinstance(DECODER.decode(line), kind)
    except (RecursionError, ValueError):
        return False


def read_json(
    pieces: Iterator[str], name: str, request: ColumnRequest, key: str | None = None
) -> Table:
    """Read a JSON document or JSON Lines as a table. The content decides: extensions mislead.

    Args:
        pieces: The file's decoded lines, a very long one in several parts.
        name: The file's name, for messages.
        request: The columns and reading options that the user gave.
        key: The top-level key that holds the rows, such as "train", or `None` to find it.
    """
    pieces = without_code_fence(pieces)
    head: list[str] = []
    content: list[str] = []
    while len(content) < 2 and (piece := next(pieces, None)) is not None:
        head.append(piece)
        content += [piece.strip()] if piece.strip() else []
    pieces = itertools.chain(head, pieces)
    is_named_so = name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    by_lines = not content or (len(content) > 1 and is_json_row(content[0], (dict, list)))
    if by_lines or (is_named_so and not content[0].startswith("[")):
        return read_json_lines(whole_lines(pieces, name), name, request)
    values = enumerate(_document_rows(Document(pieces, name), key, request), start=1)
    return _table(values, name if key is None else f"{name} ({key})", request, "row", SAMPLE_ROWS)


def read_json_file(path: File, request: ColumnRequest, key: str | None = None) -> Table:
    """Open a JSON or JSON Lines file as a table, or only the rows under a top-level `key`."""
    return read_json(open_line_pieces(path, request.encoding), str(path), request, key)

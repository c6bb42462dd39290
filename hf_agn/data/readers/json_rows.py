"""Reading JSON Lines and JSON, a row at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hf_agn import limits
from hf_agn.data.columns import TEXT_NAMES, ColumnRequest, name_key
from hf_agn.data.readers.decoding import open_pieces, whole_lines
from hf_agn.data.table import SAMPLE_ROWS, Record, Table
from hf_agn.errors import InputError

DECODER = json.JSONDecoder(strict=False)
NOT_SPACE = re.compile(r"[^\s\ufeff]")
READ_AHEAD = 65_536


def _check_depth(value: object, place: str) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH.size + 1):
        nested = (item for item in level if isinstance(item, dict | list))
        parts = [item.values() if isinstance(item, dict) else item for item in nested]
        if not parts:
            return
        level = [item for part in parts for item in part]
    raise limits.JSON_DEPTH.refusal(f"{place}, is nested too deeply: it", "Flatten it")


def _unreadable(error: Exception, name: str, line: int) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        return InputError(
            f"{name}, line {line + error.lineno - 1}, is not valid JSON: {error.msg} "
            f"(column {error.colno}). Fix or remove that line."
        )
    return InputError(
        f"{name}, line {line}, is nested too deeply or has too long a number. Flatten it."
    )


def _parse_line(text: str, name: str, line: int) -> object:
    try:
        value = DECODER.decode(text.lstrip("\ufeff").rstrip())
    except (RecursionError, ValueError) as error:
        raise _unreadable(error, name, line) from error
    if text.count("{") + text.count("[") > 2:
        _check_depth(value, f"{name}, line {line}")
    return value


class Scanner:
    """Walks a JSON document's outer lists and objects, and parses their values one by one."""

    def __init__(self, pieces: Iterator[str], name: str) -> None:
        self.pieces, self.name = pieces, name
        self.text, self.at, self.first_line = "", 0, 1

    def _read_on(self) -> bool:
        """Drop what is parsed and at least double the rest, so that retries stay linear."""
        self.first_line += self.text.count("\n", 0, self.at)
        parts = [self.text[self.at :]]
        wanted = max(len(parts[0]), READ_AHEAD)
        while wanted > 0 and (piece := next(self.pieces, None)) is not None:
            parts.append(piece)
            wanted -= len(piece)
        self.text, self.at = "".join(parts), 0
        return len(parts) > 1

    def _line(self) -> int:
        return self.first_line + self.text.count("\n", 0, self.at)

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            if found := NOT_SPACE.search(self.text, self.at):
                self.at = found.start()
                return found[0]
            self.at = len(self.text)
            if not self._read_on():
                return ""

    def expect(self, *marks: str) -> str:
        if (found := self.peek()) not in marks:
            expected = " or ".join(repr(mark) if mark else "the end of the file" for mark in marks)
            error = json.JSONDecodeError(f"Expecting {expected}", self.text, self.at)
            raise _unreadable(error, self.name, self.first_line)
        self.at += 1
        return found

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self.text) - 16 or "Unterminated" in error.msg
                if cut_short and len(self.text) - self.at > limits.max_row_characters():
                    raise limits.row_too_long(f"{self.name}, line {self._line()}") from error
                refusal = _unreadable(error, self.name, self.first_line)
                if not (cut_short and self._read_on()):
                    raise refusal from error
            except (RecursionError, ValueError) as error:
                raise _unreadable(error, self.name, self._line()) from error
            else:
                length = end - self.at
                # Only a number can look whole and yet go on in the next piece.
                if isinstance(value, int | float) and end > len(self.text) - 3 and self._read_on():
                    continue
                if sum(self.text.count(mark, self.at, self.at + length) for mark in "{[") > 2:
                    _check_depth(value, f"{self.name}, after line {self.first_line}")
                self.at += length
                return value

    def items(self) -> Iterator[object]:
        """The values of a list whose `[` has been passed."""
        if self.peek() == "]":
            self.expect("]")
            return
        while True:
            yield self.value()
            if self.expect(",", "]") == "]":
                return


def _rows_of_object(fields: dict[str, Any]) -> Iterable[object]:
    """A table written column by column, as pandas and others do, or else a single row."""
    values = list(fields.values())
    if isinstance(fields.get("columns"), list) and isinstance(fields.get("data"), list):
        names = list(map(str, fields["columns"]))
        fitting = all(isinstance(row, list) and len(row) == len(names) for row in fields["data"])
        return (
            [dict(zip(names, row, strict=True)) for row in fields["data"]] if fitting else [fields]
        )
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        if any(name_key(key) in TEXT_NAMES for key in values[0]):
            return values  # rows under their ids
        return ({name: cells[key] for name, cells in fields.items()} for key in values[0])
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return (dict(zip(fields, row, strict=True)) for row in zip(*values, strict=True))
    return [fields]


def _object_rows(scanner: Scanner) -> Iterator[object]:
    """Stream the rows that lie under one key, such as "data". Other layouts are read whole."""
    fields: dict[str, Any] = {}
    streamed = None
    while scanner.peek() != "}" or fields or streamed:
        key = str(scanner.value())
        scanner.expect(":")
        if scanner.peek() != "[":
            fields[key] = scanner.value()
        else:
            scanner.expect("[")
            is_row = any(name_key(k) == "text" and isinstance(v, str) for k, v in fields.items())
            if scanner.peek() != "{" or is_row:
                fields[key] = list(scanner.items())
            elif streamed is not None:
                raise InputError(
                    f'{scanner.name} has two lists of rows, "{streamed}" and "{key}". Save each '
                    "as a file of its own."
                )
            else:
                streamed = key
                yield from scanner.items()
        if scanner.expect(",", "}") == "}":
            break
    else:
        scanner.expect("}")
    if streamed is None:
        yield from _rows_of_object(fields)


def _document_rows(scanner: Scanner) -> Iterator[object]:
    if scanner.peek() not in ("[", "{"):
        yield scanner.value()
    else:
        yield from scanner.items() if scanner.expect("[", "{") == "[" else _object_rows(scanner)
    scanner.expect("")


def _records(values: Iterable[tuple[int, object]], name: str, unit: str) -> Iterator[Record]:
    for number, value in values:
        if not isinstance(value, dict | str):
            raise InputError(
                f"{name}, {unit} {number}, is not a JSON object. Write each row as "
                '{"text": "...", "label": "..."}.'
            )
        yield Record(number, {"text": value} if isinstance(value, str) else value)


def read_json_lines(lines: Iterator[str], name: str, look_ahead: int = SAMPLE_ROWS) -> Table:
    numbered = enumerate(lines, start=1)
    values = ((n, _parse_line(line, name, n)) for n, line in numbered if line.strip())
    return Table.from_records(name, _records(values, name, "line"), look_ahead=look_ahead)


def is_json_object(line: str) -> bool:
    try:
        return isinstance(DECODER.decode(line), dict)
    except (RecursionError, ValueError):
        return False


def read_json(pieces: Iterator[str], name: str, one_per_line: bool) -> Table:
    """Read a list of rows or JSON Lines, whichever the file holds: extensions often mislead."""
    head: list[str] = []
    content: list[str] = []
    while len(content) < 2 and (piece := next(pieces, None)) is not None:
        head.append(piece)
        content += [piece.strip()] if piece.strip() else []
    pieces = itertools.chain(head, pieces)
    by_lines = not content or (len(content) > 1 and is_json_object(content[0]))
    if by_lines or (one_per_line and not content[0].startswith("[")):
        return read_json_lines(whole_lines(pieces, name), name)
    values = enumerate(_document_rows(Scanner(pieces, name)), start=1)
    return Table.from_records(name, _records(values, name, "row"), unit="row")


def read_json_file(path: Path, request: ColumnRequest) -> Table:
    return read_json(open_pieces(path), str(path), one_per_line=False)


def read_json_lines_file(path: Path, request: ColumnRequest) -> Table:
    return read_json(open_pieces(path), str(path), one_per_line=True)

"""Reading JSON Lines and JSON."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from hf_agn.errors import InputError
from hf_agn.tables.table import SAMPLE_ROWS, Record, Table


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff").rstrip(), strict=False)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {first_line + error.lineno - 1}, is not valid JSON: {error.msg} "
            f"(column {error.colno}). Fix or remove that line."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{name}, line {first_line}, is nested too deeply or has too long a number. Flatten it."
        ) from error


def _records(values: Iterable[tuple[int, Any]], name: str, unit: str) -> Iterator[Record]:
    for number, value in values:
        if not isinstance(value, dict | str):
            raise InputError(
                f"{name}, {unit} {number}, is not a JSON object. Write each row as "
                '{"text": "...", "label": "..."}.'
            )
        yield Record(number, {"text": value} if isinstance(value, str) else value)


def read_json_lines(lines: Iterator[str], name: str, look_ahead: int = SAMPLE_ROWS) -> Table:
    numbered = enumerate(lines, start=1)
    values = ((number, _parse(line, name, number)) for number, line in numbered if line.strip())
    return Table.from_records(name, _records(values, name, "line"), look_ahead=look_ahead)


def is_json_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, strict=False), dict)
    except (RecursionError, ValueError):
        return False


def read_json(lines: Iterator[str], name: str, one_per_line: bool) -> Table:
    """Read a list of rows or JSON Lines, whichever the file holds: extensions often mislead."""
    head: list[str] = []
    content: list[str] = []
    while len(content) < 2 and (line := next(lines, None)) is not None:
        head.append(line)
        content += [line.strip()] if line.strip() else []
    lines = itertools.chain(head, lines)
    if not content or (len(content) > 1 and is_json_object(content[0])):
        return read_json_lines(lines, name)
    if one_per_line and not content[0].startswith("["):
        return read_json_lines(lines, name)

    rows = _parse("".join(lines), name, 1)
    if isinstance(rows, dict):  # Either the rows under one key such as "data", or a single row.
        lists = [v for v in rows.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        rows = lists[0] if len(lists) == 1 else [rows]
    values = enumerate(rows if isinstance(rows, list) else [rows], start=1)
    return Table.from_records(name, _records(values, name, "row"), unit="row")

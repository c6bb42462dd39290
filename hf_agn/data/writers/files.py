"""Writing rows to a file, so that users' text stays text."""

import csv
import itertools
import json
import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from json.encoder import encode_basestring
from pathlib import Path

from hf_agn.data.cells import Formatted, WrittenNumber, cell_text, valid_unicode
from hf_agn.data.table import Cells
from hf_agn.data.writers.workbooks import write_workbook
from hf_agn.errors import InputError, listing
from hf_agn.escaping import is_formula

logger = logging.getLogger(__name__)

DELIMITER_OF = {".csv": ",", ".tsv": "\t"}
OUTPUT_SUFFIXES = (*DELIMITER_OF, ".jsonl", ".parquet", ".xlsx")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(
            f"Cannot write {path}. Give a file that ends in {listing(OUTPUT_SUFFIXES)}."
        )


def _json(value: object) -> str:
    """Unlike `json.dumps`, it keeps a number's digits, and writes null for what JSON lacks."""
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, WrittenNumber):
        return value.written
    if isinstance(value, float | Decimal):
        return str(value) if math.isfinite(value) else "null"
    if isinstance(value, Formatted):
        return _json(value.plain())
    if isinstance(value, dict):
        fields = (f"{encode_basestring(str(key))}: {_json(item)}" for key, item in value.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json, value))}]"
    return json.dumps(value) if isinstance(value, int | None) else _json(cell_text(value))


def json_line(row: Cells) -> str:
    return valid_unicode(_json(row))


def _write_delimited(path: Path, rows: Iterable[Sequence[object]], encoding: str) -> None:
    escaped = 0

    def written(value: object) -> str:
        nonlocal escaped
        if type(value) is float:
            return repr(value) if value == value else ""
        if isinstance(value, str):
            text = valid_unicode(value)
        else:
            text = (
                _json(value) if isinstance(value, WrittenNumber | list | dict) else cell_text(value)
            )
        if not is_formula(text):
            return text
        escaped += 1
        return f"'{text}"

    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=DELIMITER_OF[path.suffix.lower()])
        writer.writerows(map(written, row) for row in rows)
    if escaped:
        logger.warning(
            f"{path.name}: {escaped:,} of the cells got a leading apostrophe, since a spreadsheet "
            "could run them. A workbook, JSON Lines or Parquet keeps them as they are."
        )


def _cells(columns: Sequence[str], rows: Iterable[Cells]) -> Iterator[Sequence[object]]:
    """The header, and then each row in its order."""
    yield columns
    known = set(columns)
    for number, row in enumerate(rows, start=1):
        if not known.issuperset(row):
            unexpected = row.keys() - known
            raise InputError(
                f"Row {number:,} has columns that the first rows lack: {listing(unexpected)}. "
                "Give a .jsonl or .parquet file for --output, which keeps them."
            )
        yield list(map(row.get, columns))


def write_rows(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Cells],
    types: Mapping[str, object] | None = None,
    encoding: str = "utf-8",
) -> int:
    """Stream rows into a file in a scratch folder, and count them. `types` are for Parquet."""
    counter = itertools.count()
    rows = (row for row, _ in zip(rows, counter, strict=False))
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from hf_agn.data.writers.parquet import write_parquet

        write_parquet(path, columns, rows, types or {})
    elif suffix == ".xlsx":
        write_workbook(path, _cells(columns, rows))
    elif suffix in DELIMITER_OF:
        _write_delimited(path, _cells(columns, rows), encoding)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(json_line(row) + "\n" for row in rows)
    return next(counter)

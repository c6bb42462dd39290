"""Write rows as CSV, TSV, JSON Lines, Parquet or a workbook, keeping every text as text."""

import itertools
import json
import logging
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any

from hf_agn.data.cells import Formatted, WrittenNumber, cell_text, valid_unicode
from hf_agn.data.table import Cells
from hf_agn.data.writers.workbooks import write_workbook
from hf_agn.errors import InputError, listing
from hf_agn.utils.escaping import formulas_among

logger = logging.getLogger(__name__)

DELIMITER_OF = {".csv": ",", ".tsv": "\t"}
OUTPUT_SUFFIXES = (*DELIMITER_OF, ".jsonl", ".parquet", ".xlsx")
ROWS_PER_BLOCK = 1024  # A convention, not tuned.

Column = list[Any]
Block = list[Column]  # several rows, by column


def check_format(path: Path) -> None:
    """Refuse an output path whose extension is not that of a format that can be written."""
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(
            f"Cannot write {path}. Give a file that ends in {listing(OUTPUT_SUFFIXES)}."
        )


def _json(value: object) -> str:
    """Serialise a value as JSON.

    Unlike `json.dumps`, this keeps a number's digits as they were read, and writes null for NaN and
    infinity.
    """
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
    """Return a row as one line of JSON Lines, without the line ending."""
    return valid_unicode(_json(row))


def _csv_text(value: object) -> str:
    """Return a value as the text of a CSV cell, before quoting. NaN becomes an empty cell."""
    if type(value) is float:
        return repr(value) if value == value else ""
    if isinstance(value, str):
        return valid_unicode(value)
    return _json(value) if isinstance(value, WrittenNumber | list | dict) else cell_text(value)


def _delimited_cells(column: Column, delimiter: str) -> tuple[list[str], int]:
    """Quote a column's cells for CSV or TSV, and escape any that could run as a formula.

    `csv.writer` is not used, since it takes longer to quote a text than a student takes to classify
    it.

    Returns:
        The cells as they go into the file, and how many were escaped with a leading apostrophe.
    """
    if set(map(type, column)) == {float} and all(map(math.isfinite, column)):
        return list(map(repr, column)), 0
    texts = [cell if type(cell) is str and cell.isascii() else _csv_text(cell) for cell in column]
    formulas = formulas_among(texts)
    for row in formulas:
        texts[row] = f"'{texts[row]}"
    quoted = [
        '"' + text.replace('"', '""') + '"'
        if delimiter in text or '"' in text or "\n" in text or "\r" in text
        else text
        for text in texts
    ]
    return quoted, len(formulas)


def _write_delimited(path: Path, blocks: Iterable[Block], encoding: str) -> None:
    """Write CSV or TSV, by the extension of `path`. Each block is some rows, as a list of columns.

    A cell that a spreadsheet could run as a formula gets a leading apostrophe, with one warning.
    """
    delimiter = DELIMITER_OF[path.suffix.lower()]
    escaped = 0
    with path.open("w", encoding=encoding, newline="") as file:
        for block in blocks:
            columns, counts = zip(*(_delimited_cells(c, delimiter) for c in block), strict=True)
            escaped += sum(counts)
            lines = map(delimiter.join, zip(*columns, strict=True))
            file.write("".join([(line or '""') + "\r\n" for line in lines]))
    if escaped:
        logger.warning(
            f"{path.name}: {escaped:,} of the cells got a leading apostrophe, since a spreadsheet "
            "could run them. A workbook, JSON Lines or Parquet keeps them as they are."
        )


def _blocks(columns: Sequence[str], rows: Iterator[Cells]) -> Iterator[Block]:
    """Yield the header and then the rows in blocks, each block as a list of columns.

    A row with a key that is not in `columns` is refused, since the header is already written.
    """
    yield [[name] for name in columns]
    known = set(columns)
    done = 0
    while batch := list(itertools.islice(rows, ROWS_PER_BLOCK)):
        if not known.issuperset(itertools.chain.from_iterable(batch)):
            place, row = next(pair for pair in enumerate(batch, 1) if pair[1].keys() - known)
            raise InputError(
                f"Row {done + place:,} has columns that the first rows lack: "
                f"{listing(row.keys() - known)}. Give a .jsonl or .parquet file for --output, "
                "which keeps them."
            )
        done += len(batch)
        yield [[row.get(name) for row in batch] for name in columns]


def write_rows(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Cells],
    types: Mapping[str, object] | None = None,
    encoding: str = "utf-8",
) -> int:
    """Stream rows into a file, in the format that its extension names.

    Args:
        path: The file. It must lie in a scratch folder, since temporary files are left beside it.
        columns: The column names, in order. JSON Lines and Parquet also keep any others.
        rows: Each row's cells, by column name.
        types: The Arrow types of the columns whose type is known. Only Parquet uses them.
        encoding: The encoding of a CSV or TSV file.

    Returns:
        The number of rows written.
    """
    counter = itertools.count()
    rows = map(operator.itemgetter(0), zip(rows, counter, strict=False))
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from hf_agn.data.writers.parquet import write_parquet

        write_parquet(path, columns, rows, types or {})
    elif suffix == ".xlsx":
        write_workbook(path, (r for b in _blocks(columns, rows) for r in zip(*b, strict=True)))
    elif suffix in DELIMITER_OF:
        _write_delimited(path, _blocks(columns, rows), encoding)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(json_line(row) + "\n" for row in rows)
    return next(counter)

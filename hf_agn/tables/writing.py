"""Writing rows to a file, so that users' text stays text."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_agn.errors import InputError, listing
from hf_agn.tables.staging import staged_file
from hf_agn.tables.table import cell_text, valid_unicode
from hf_agn.tables.workbooks import write_workbook

DELIMITER_OF = {".csv": ",", ".tsv": "\t"}
OUTPUT_SUFFIXES = (*DELIMITER_OF, ".jsonl", ".parquet", ".xlsx")
SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?([eE][+-]?\d+)?")


def check_output_file(path: Path, source: Path | None, overwrite: bool) -> None:
    if path.suffix.lower() not in OUTPUT_SUFFIXES or path.is_dir():
        raise InputError(
            f"Cannot write {path}. Give a file that ends in {listing(OUTPUT_SUFFIXES)}."
        )
    if path.exists() and source is not None and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input. Give another --output.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} already exists. Give another --output, or pass --overwrite to replace it."
        )


def json_line(row: dict[str, Any]) -> str:
    return valid_unicode(json.dumps(row, ensure_ascii=False, default=str))


def spreadsheet_cell(value: Any) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    text = cell_text(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not SIGNED_NUMBER.fullmatch(text) else text


def _cells(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Iterator[Sequence[Any]]:
    """The header, and then each row in its order."""
    yield columns
    for number, row in enumerate(rows, start=1):
        if unexpected := row.keys() - columns:
            raise InputError(
                f"Row {number:,} has columns that the first rows lack: {listing(unexpected)}. "
                "Give a .jsonl or .parquet file for --output, which keeps them."
            )
        yield [row.get(column) for column in columns]


def write_rows(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[dict[str, Any]],
    types: Mapping[str, Any] | None = None,
) -> None:
    """Stream rows into a file, which appears only once it is whole. `types` are for Parquet."""
    suffix = path.suffix.lower()
    with staged_file(path) as staged:
        if suffix == ".parquet":
            from hf_agn.tables.parquet import write_parquet

            write_parquet(staged, columns, rows, types or {})
        elif suffix == ".xlsx":
            write_workbook(staged, _cells(columns, rows))
        else:
            with staged.open("w", encoding="utf-8", newline="") as file:
                if suffix in DELIMITER_OF:
                    lines = (map(spreadsheet_cell, row) for row in _cells(columns, rows))
                    csv.writer(file, delimiter=DELIMITER_OF[suffix]).writerows(lines)
                else:
                    file.writelines(json_line(row) + "\n" for row in rows)


def check_page(given: str | os.PathLike[str]) -> Path:
    """An earlier page may be replaced, but a slip of the hand must not cost a data file."""
    path = Path(given).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path} is not the name of a page. Give a file that ends in .html.")
    return path

"""Writing rows to a file, so that users' text stays text."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from hf_agn.errors import InputError, listing
from hf_agn.tables.staging import staged_file
from hf_agn.tables.table import cell_text, valid_unicode

DELIMITER_OF = {".csv": ",", ".tsv": "\t"}
OUTPUT_SUFFIXES = (*DELIMITER_OF, ".jsonl")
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


def _write_delimited(
    file: IO[str], delimiter: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]
) -> None:
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow(map(spreadsheet_cell, columns))
    for number, row in enumerate(rows, start=1):
        if unexpected := row.keys() - columns:
            raise InputError(
                f"Row {number:,} has columns that the first rows lack: {listing(unexpected)}. "
                "Give a .jsonl file for --output, which keeps them."
            )
        writer.writerow(spreadsheet_cell(row.get(column)) for column in columns)


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """Stream rows into a CSV, TSV or JSON Lines file, which appears only once it is whole."""
    with staged_file(path) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        if delimiter := DELIMITER_OF.get(path.suffix.lower()):
            _write_delimited(file, delimiter, columns, rows)
        else:
            file.writelines(json_line(row) + "\n" for row in rows)

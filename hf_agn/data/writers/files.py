"""Writing rows to a file, so that users' text stays text."""

import csv
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hf_agn.data.table import Cells, cell_text, valid_unicode
from hf_agn.data.writers.workbooks import write_workbook
from hf_agn.errors import InputError, listing
from hf_agn.escaping import spreadsheet_text

DELIMITER_OF = {".csv": ",", ".tsv": "\t"}
OUTPUT_SUFFIXES = (*DELIMITER_OF, ".jsonl", ".parquet", ".xlsx")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(
            f"Cannot write {path}. Give a file that ends in {listing(OUTPUT_SUFFIXES)}."
        )


def json_line(row: Cells) -> str:
    return valid_unicode(json.dumps(row, ensure_ascii=False, default=str))


def _cells(columns: Sequence[str], rows: Iterable[Cells]) -> Iterator[Sequence[object]]:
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
    rows: Iterable[Cells],
    types: Mapping[str, object] | None = None,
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
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            if suffix in DELIMITER_OF:
                lines = (
                    map(spreadsheet_text, map(cell_text, row)) for row in _cells(columns, rows)
                )
                csv.writer(file, delimiter=DELIMITER_OF[suffix]).writerows(lines)
            else:
                file.writelines(json_line(row) + "\n" for row in rows)
    return next(counter)

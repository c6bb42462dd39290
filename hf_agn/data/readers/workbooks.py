"""Reading and writing Excel workbooks."""

import datetime
import decimal
import itertools
import logging
import math
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import open_bytes
from hf_agn.data.readers.headers import (
    MAX_TITLE_ROWS,
    filled,
    known_names,
    read_headed,
    usual_names,
)
from hf_agn.data.table import Record, Table, cell_text
from hf_agn.errors import InputError, first_line, listing

logger = logging.getLogger(__name__)

MAX_ROWS, MAX_CELL_CHARACTERS, MAX_EXACT_DIGITS = 1_048_576, 32_767, 15
# XML cannot hold these, so Excel writes them as _x001B_, and escapes text that looks like that.
UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")


class Cell(str):
    """A cell's text, for finding the header, with the number or date that it stands for."""

    value: Any


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        value = ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    cell = Cell(cell_text(value))
    cell.value = "" if value is None else value
    return cell


def _rows(sheet: Any, path: Path) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    try:
        for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield number, list(map(_cell, row))
    except Exception as error:  # The zip, XML and cell parsers each have their own.
        raise InputError(f"{path} is not a whole Excel workbook: {first_line(error)}") from error


def read_workbook(path: Path, request: ColumnRequest) -> Table:
    """Read the visible sheet whose header has the most usual column names, or else the first."""
    import openpyxl

    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Give a file with a header and some rows.")
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which we ignore.
            workbook = openpyxl.load_workbook(open_bytes(path), read_only=True, data_only=True)
    except Exception as error:
        raise InputError(
            f"{path} is not a whole Excel workbook, or has a password: {first_line(error)}. "
            "Save it again as .xlsx or CSV."
        ) from error
    known = usual_names(request)
    merits = {}
    for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
        rows = (row for _, row in _rows(sheet, path) if filled(row))
        if top := list(itertools.islice(rows, MAX_TITLE_ROWS)):
            merits[sheet.title] = max(known_names(row, known) for row in top)
    if not merits:
        raise InputError(f"{path} is empty. Give a file with a header and some rows.")
    title = max(merits, key=merits.__getitem__)
    if others := [other for other in merits if other != title]:
        logger.warning(f'{path}: reading the sheet "{title}", and not {listing(others)}.')
    records = read_headed(_rows(workbook[title], path), str(path), known, "row")
    typed = (
        Record(number, {name: getattr(cell, "value", cell) for name, cell in cells.items()})
        for number, cells in records
    )
    return Table.from_records(str(path), typed, unit="row")


def _fits_a_cell(value: Any) -> bool:
    if isinstance(value, datetime.datetime | datetime.time):
        return value.tzinfo is None
    if isinstance(value, float | decimal.Decimal):
        return math.isfinite(value)
    if isinstance(value, int):
        return len(str(abs(value))) <= MAX_EXACT_DIGITS
    return value is None or isinstance(value, datetime.date)


def write_workbook(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write the header and the rows. A text is stored as a text, so that none is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("predictions")

    def stored(value: Any, number: int) -> Any:
        if _fits_a_cell(value):
            return value
        text = UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", cell_text(value))
        if len(text) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"Row {number:,} has a text of {len(text):,} characters, and a workbook's cell "
                f"holds {MAX_CELL_CHARACTERS:,}. Give a .csv or .parquet file for --output."
            )
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell

    rows = iter(rows)
    header = [stored(name, 0) for name in next(rows)]
    # With its first row, openpyxl opens a temporary file for them all, which a kill leaves behind.
    usual, tempfile.tempdir = tempfile.tempdir, str(path.parent.absolute())
    try:
        sheet.append(header)
    finally:
        tempfile.tempdir = usual
    try:
        for number, row in enumerate(rows, start=1):
            if number == MAX_ROWS:
                raise InputError(
                    f"A workbook holds {MAX_ROWS:,} rows. Give a .csv file for --output."
                )
            sheet.append([stored(value, number) for value in row])
    finally:
        sheet.close()
    workbook.save(path)

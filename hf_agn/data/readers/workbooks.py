"""Reading Excel workbooks."""

import itertools
import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

logger = logging.getLogger(__name__)

# Excel writes a character that XML cannot hold as _x001B_.
ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")


class Cell(str):
    """A cell's text, for finding the header, with the number or date that it stands for."""

    value: object


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        value = ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    cell = Cell(cell_text(value))
    cell.value = "" if value is None else value
    return cell


def _rows(sheet: "Worksheet", path: Path) -> Iterator[tuple[int, list[str]]]:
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

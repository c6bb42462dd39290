"""Read Excel workbooks."""

import functools
import itertools
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_agn import limits
from hf_agn.data.cells import SPREADSHEET_ERROR, Formatted, Unusable, cell_text
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import File, open_bytes
from hf_agn.data.readers.headers import (
    MAX_TITLE_ROWS,
    count_filled,
    count_known_names,
    expected_names,
    table_from_rows,
)
from hf_agn.data.readers.packed import check_workbook
from hf_agn.data.table import Record, Table
from hf_agn.errors import InputError, first_line, listing

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

logger = logging.getLogger(__name__)

# Excel writes a character that XML cannot hold as _x001B_.
ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")


class Cell(str):
    """A cell's text, which header detection needs, with its typed `value`, such as a date."""

    value: object


def _cell(value: object) -> Cell:
    """Return a spreadsheet value as a `Cell`: its text, with the typed value in `.value`.

    Excel's escapes in a string, such as `_x001B_`, are turned back into characters.
    """
    if type(value) is str:
        value = ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    cell = Cell(value if isinstance(value, Unusable) else cell_text(value))
    cell.value = "" if value is None else value
    return cell


def _open(path: File, saved_results: bool) -> "Workbook":
    """Open an Excel workbook read-only with openpyxl, and refuse a damaged or oversized one.

    With `saved_results`, a formula's cell gives its last computed value, and otherwise the formula.
    """
    import openpyxl

    try:
        file = open_bytes(path)
        check_workbook(file, str(path))
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which we ignore.
            return openpyxl.load_workbook(file, read_only=True, data_only=saved_results)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is not a whole Excel workbook, or has a password: {first_line(error)}. "
            "Save it again as .xlsx or CSV."
        ) from error


def _numbered(sheet: "Worksheet") -> Iterator[tuple[int, Sequence[Any]]]:
    """Yield each row of a sheet with its number, from 1."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    return enumerate(sheet.iter_rows(), start=1)


class _Formulas:
    """Finds the formulas behind the empty cells of the sheet `title`.

    openpyxl gives either results or formulas, so the sheet is opened a second time, but only once a
    cell lacks a result.
    """

    def __init__(self, path: File, title: str) -> None:
        self.path = path
        self.title = title
        self.row: tuple[int, Sequence[Any]] = 0, ()

    @functools.cached_property
    def rows(self) -> Iterator[tuple[int, Sequence[Any]]]:
        """An iterator over the sheet's numbered rows, with formulas in place of their results."""
        return _numbered(_open(self.path, saved_results=False)[self.title])

    def at(self, row: int, column: int) -> Unusable | None:
        """Return the formula behind a spreadsheet cell that looks empty, or `None` if it has none.

        The formula comes as an `Unusable`, a string that is never taken as a text or a label. `row`
        and `column` count from 1, and rows must be asked for in order.
        """
        while self.row[0] < row:
            self.row = next(self.rows)
        formula = self.row[1][column - 1].value
        if formula is None:
            return None
        return Unusable(getattr(formula, "text", formula), "a formula that has no saved result")


def _value(cell: Any, formulas: _Formulas) -> object:
    """Return an openpyxl cell's value, with its number format if it has a special one.

    An error such as #N/A, or a formula without a saved result, comes back as an `Unusable`: a
    string that is never taken as a text or a label. `formulas` looks up an empty cell's formula.
    """
    if cell.value is None:
        is_stored = hasattr(cell, "row") and cell.data_type == "n"
        return formulas.at(cell.row, cell.column) if is_stored else None
    if cell.data_type == "e":
        return Unusable(cell.value, SPREADSHEET_ERROR)
    is_plain = isinstance(cell.value, str) or cell.number_format == "General"
    return cell.value if is_plain else Formatted(cell.value, cell.number_format)


def _rows(sheet: "Worksheet", path: File) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each row of a worksheet, skipping rows that have no cells.

    Each cell is a string, with its typed value in `.value`. `path` is the workbook's file.
    """
    formulas = _Formulas(path, sheet.title)
    blank_rows = 0
    most_blank_rows = limits.BLANK_LINES.size
    try:
        for number, row in _numbered(sheet):
            if row:
                yield number, [_cell(_value(cell, formulas)) for cell in row]
            elif (blank_rows := blank_rows + 1) > most_blank_rows:
                raise limits.BLANK_LINES.refusal(str(path), "Delete them")
    except InputError:
        raise
    except Exception as error:  # The zip, XML and cell parsers each have their own.
        raise InputError(f"{path} is not a whole Excel workbook: {first_line(error)}") from error


def _with_values(record: Record) -> Record:
    """Replace each cell's text in a workbook's record by its typed value, such as a date."""
    return Record(
        record.number, {k: getattr(cell, "value", cell) for k, cell in record.cells.items()}
    )


def read_workbook(path: File, request: ColumnRequest) -> Table:
    """Open one sheet of a workbook as a table.

    It is the visible sheet whose header has the most known column names, or the first in a tie.
    """
    if isinstance(path, Path) and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Give a file with a header and some rows.")
    workbook = _open(path, saved_results=True)
    known = expected_names(request)
    known_counts = {}
    for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
        rows = (row for _, row in _rows(sheet, path) if count_filled(row))
        if top := list(itertools.islice(rows, MAX_TITLE_ROWS)):
            known_counts[sheet.title] = max(count_known_names(row, known) for row in top)
    if not known_counts:
        raise InputError(f"{path} is empty. Give a file with a header and some rows.")
    title = max(known_counts, key=known_counts.__getitem__)
    if others := [other for other in known_counts if other != title]:
        logger.warning(f'{path}: reading the sheet "{title}", and not {listing(others)}.')
    table = table_from_rows(_rows(workbook[title], path), str(path), request, "row")
    sample = list(map(_with_values, table.sample))
    records = map(_with_values, table.records)
    return replace(table, sample=sample, records=records)

"""Write rows as an Excel workbook."""

import datetime
import decimal
import math
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_agn.data.cells import (
    SPREADSHEET_ERROR,
    Formatted,
    Unusable,
    WrittenNumber,
    cell_text,
    valid_unicode,
)
from hf_agn.errors import InputError

# Excel's own limits.
MAX_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
MAX_EXACT_DIGITS = 15
# XML cannot hold these, so Excel writes them as _x001B_, and escapes text that looks like that.
UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def cell_length(text: str) -> int:
    """Count a text's characters as Excel does: in UTF-16 units, of which an emoji takes two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut_to_length(text: str, length: int) -> str:
    """Cut a text to at most `length` characters as Excel counts them, an emoji taking two."""
    return text[:length].encode("utf-16-le", "replace")[: 2 * length].decode("utf-16-le", "ignore")


def _fits_a_cell(value: object) -> bool:
    """Return whether Excel can store a value exactly as a number, a date or an empty cell."""
    if isinstance(value, datetime.datetime | datetime.time):
        return value.tzinfo is None
    if isinstance(value, WrittenNumber | decimal.Decimal):
        digits = decimal.Decimal(getattr(value, "written", value))
        return digits == decimal.Decimal(repr(float(value))) and digits.is_finite()
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return len(str(abs(value))) <= MAX_EXACT_DIGITS
    return value is None or isinstance(value, datetime.date | datetime.timedelta)


class Form(NamedTuple):
    """The layout of a sheet that a person fills in, with a drop-down list in one column.

    Attributes:
        widths: Each column's width, in characters.
        choice_column: The column with the drop-down list, counted from 1.
        choices: What the list offers.
        rows: The number of rows below the header.
    """

    widths: Sequence[int]
    choice_column: int
    choices: Sequence[str]
    rows: int


def _lay_out(workbook: Any, sheet: Any, form: Form) -> None:
    """Set up a worksheet to be filled in: column widths, a frozen header, a filter and a drop-down.

    `form` gives the widths and the drop-down's column. Its choices are to go on a hidden sheet,
    which is added empty, since a list in the validation rule itself holds only 255 characters.
    """
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    for column, width in enumerate(form.widths, start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(form.widths))}{form.rows + 1}"
    letter = get_column_letter(form.choice_column)
    sheet.column_dimensions[letter].number_format = "@"
    rule = DataValidation(
        type="list",
        formula1=f"labels!$A$1:$A${len(form.choices)}",
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",
        error="This is not one of the labels. Keep it only if it is meant to be a new one.",
    )
    rule.add(f"{letter}2:{letter}{form.rows + 1}")
    sheet.data_validations.append(rule)
    workbook.create_sheet("labels").sheet_state = "hidden"


def write_workbook(path: Path, rows: Iterable[Sequence[object]], form: Form | None = None) -> None:
    """Write rows as a workbook. Every text is stored as a string, so that none is a formula.

    Args:
        path: The file. openpyxl's temporary files go beside it.
        rows: The header, and then each row's values.
        form: The layout, if a person is to fill the sheet in.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    wrapped = Alignment(wrap_text=True, vertical="top")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("predictions" if form is None else "review")
    if form is not None:
        _lay_out(workbook, sheet, form)

    def stored(value: object, number: int) -> object:
        """Return the cell, or the plain value, that makes openpyxl write `value` exactly.

        What Excel cannot hold as a number or a date becomes text, never a formula. A text that is
        too long for a cell raises an `InputError` that names the row `number`.
        """
        if isinstance(value, Formatted):
            cell = WriteOnlyCell(sheet, value.value)
            cell.number_format = value.number_format
            return cell
        if _fits_a_cell(value):
            if not isinstance(value, float):
                return value
            cell = WriteOnlyCell(sheet, repr(value))  # openpyxl would round it to 16 digits.
            cell.data_type = "n"
            return cell
        written = value.written if isinstance(value, WrittenNumber) else value
        text = valid_unicode(written) if isinstance(written, str) else cell_text(written)
        text = UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        if (length := cell_length(text)) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"Row {number:,} has a text of {length:,} characters, and a workbook's cell "
                f"holds {MAX_CELL_CHARACTERS:,}. Give a .csv or .parquet file for --output."
            )
        cell = WriteOnlyCell(sheet, text)
        is_error = isinstance(value, Unusable) and value.reason == SPREADSHEET_ERROR
        cell.data_type = "e" if is_error else "s"
        if form is not None:
            cell.alignment = wrapped
            cell.number_format = "@"  # Or else editing it would make a formula or a number of it.
        return cell

    rows = iter(rows)
    header = [stored(name, 0) for name in next(rows)]
    # With its first row, openpyxl opens a temporary file for them all, which a kill leaves behind.
    usual_tempdir = tempfile.tempdir
    tempfile.tempdir = str(path.parent.absolute())
    try:
        sheet.append(header)
        for choice in form.choices if form is not None else ():
            workbook["labels"].append([stored(choice, 0)])
    finally:
        tempfile.tempdir = usual_tempdir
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

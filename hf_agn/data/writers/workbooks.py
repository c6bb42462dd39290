"""Writing Excel workbooks."""

import datetime
import decimal
import math
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from hf_agn.data.cells import (
    SPREADSHEET_ERROR,
    Formatted,
    Unusable,
    WrittenNumber,
    cell_text,
    valid_unicode,
)
from hf_agn.errors import InputError

MAX_ROWS, MAX_CELL_CHARACTERS, MAX_EXACT_DIGITS = 1_048_576, 32_767, 15
# XML cannot hold these, so Excel writes them as _x001B_, and escapes text that looks like that.
UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _fits_a_cell(value: object) -> bool:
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


def write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write the header and the rows. A text is stored as a text, so that none is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("predictions")

    def stored(value: object, number: int) -> object:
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
        if len(text) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"Row {number:,} has a text of {len(text):,} characters, and a workbook's cell "
                f"holds {MAX_CELL_CHARACTERS:,}. Give a .csv or .parquet file for --output."
            )
        cell = WriteOnlyCell(sheet, text)
        is_error = isinstance(value, Unusable) and value.reason == SPREADSHEET_ERROR
        cell.data_type = "e" if is_error else "s"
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

"""From a row's cells to its label, or to its set of labels."""

import ast
import logging
import re
from collections.abc import Sequence

from hf_agn.data.columns import ColumnRequest, choose_label_columns, indicator
from hf_agn.data.table import Record, Table, cell_text
from hf_agn.errors import InputError
from hf_agn.task import BLANK, Label

logger = logging.getLogger(__name__)

SEPARATORS = "|;,"
WRITTEN_LIST = re.compile(r"\s*\[.*\]\s*", re.DOTALL)


def _written_list(text: str) -> list[object] | None:
    """A list that was saved into a cell as `['a', 'b']`."""
    if len(text) > 100_000 or not WRITTEN_LIST.fullmatch(text):
        return None
    try:
        # NumPy leaves out the commas, and Python would join such neighbours into one string.
        value = ast.literal_eval(re.sub(r"(?<=[^,\[\s]['\"])\s+(?=['\"])", ",", text.strip()))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None


class LabelCells:
    """Reads one label from a column; or several from a list, a separated cell or 0/1 columns."""

    def __init__(self, table: Table, request: ColumnRequest, taken: Sequence[str]) -> None:
        self.table = table
        self.blank = BLANK if request.none_label == BLANK else None
        self.columns, self.are_indicators = choose_label_columns(table, request, taken)
        cells = [row.cells.get(self.columns[0]) for row in table.sample]
        implied = self.are_indicators or any(isinstance(cell, list) for cell in cells)
        self.multi_label = implied if request.multi_label is None else request.multi_label
        texts = [cell for cell in cells if isinstance(cell, str)]
        found = [mark for mark in SEPARATORS if any(mark in text for text in texts)]
        # A comma may be part of a name, so it separates only where nothing else does.
        self.separator = re.compile("[|;,]" if found == [","] else "[|;]")
        if self.are_indicators and not self.multi_label:
            raise InputError("This model gives one label to a row. Give one --label-column.")

    def _refusal(self, record: Record, column: str, problem: str) -> InputError:
        return InputError(f'{self.table.place(record.number)}: "{column}" {problem}')

    def _ticked(self, record: Record) -> list[str]:
        ticks = {column: indicator(record.cells.get(column)) for column in self.columns}
        for column, tick in ticks.items():
            if tick is None:
                held = cell_text(record.cells[column])[:60]
                raise self._refusal(
                    record,
                    column,
                    f'holds "{held}". Write 1 or 0, or repeat --label-column for each label.',
                )
        return [column for column, tick in ticks.items() if tick]

    def read(self, record: Record) -> Label | None:
        """`None` for a row without a label. Among several, an empty cell is the empty set."""
        if self.are_indicators:
            return self._ticked(record)
        column = self.columns[0]
        cell = record.cells.get(column)
        if not self.multi_label:
            if isinstance(cell, list | dict):
                raise self._refusal(
                    record,
                    column,
                    f"holds a {type(cell).__name__}, but each row needs exactly one label. Train "
                    "with --multi-label, or choose another column with --label-column.",
                )
            return text if (text := cell_text(cell)).strip() else self.blank
        if cell is None:
            return None if self.blank is None else []
        if not isinstance(cell, list | dict):
            written = _written_list(text := cell_text(cell))
            cell = list(map(str.strip, self.separator.split(text))) if written is None else written
        if isinstance(cell, dict) or any(isinstance(item, list | dict) for item in cell):
            raise self._refusal(record, column, "is not a list of labels. Flatten it.")
        names = [name for name in map(cell_text, cell) if name.strip()]
        if len(names) > 2 and set(names) <= {"0", "1"}:
            raise self._refusal(
                record, column, "is a list of 0s and 1s. List the labels' names instead."
            )
        return list(dict.fromkeys(names))

    def hint(self, spellings: Sequence[str]) -> None:
        """Point out single labels that look like several."""
        names = set(spellings)
        for spelling in () if self.multi_label else spellings:
            by_comma = "," in spelling and any(p.strip() in names for p in spelling.split(","))
            if by_comma or re.search("[|;]", spelling) or _written_list(spelling) is not None:
                logger.warning(
                    f'{self.table.name}: "{spelling[:60]}" is read as one label. If a row can '
                    "have several, pass --multi-label."
                )
                return

"""From a row's cells to its label, or to its set of labels."""

import ast
import json
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from hf_agn.data.adapters import ticked_in
from hf_agn.data.cells import ERROR_VALUES, SPREADSHEET_ERROR, Choices, Unusable, cell_text
from hf_agn.data.columns import ColumnRequest, choose_label_columns, indicator
from hf_agn.data.table import Record, Table
from hf_agn.errors import InputError
from hf_agn.task import BLANK, Label

logger = logging.getLogger(__name__)

STRONG_SEPARATOR = re.compile("[|;]")
WRITTEN_VALUE = re.compile(r"\s*(\[.*\]|\{.*\})\s*", re.DOTALL)


def _parsed(cell: object) -> object:
    """A list or an object that was saved into a cell as text, or else the cell."""
    if type(cell) is not str or len(cell) > 100_000 or not WRITTEN_VALUE.fullmatch(cell):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    text = cell.strip()
    # NumPy leaves out the commas, and Python would join two strings that have none between them.
    is_numpy = text.startswith("[") and "," not in re.sub(r"'[^']*'|\"[^\"]*\"", "", text)
    if is_numpy and "'" in text:
        text = re.sub(r"(?<=['\"])\s+(?=['\"])", ",", text)
    elif is_numpy:
        text = re.sub(r"(?<=[\w.])\s+(?=\w)", ",", text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value if isinstance(value := ast.literal_eval(text), list | dict) else cell
    return cell


def _is_vector(cell: object) -> bool:
    return isinstance(cell, list) and all(item in (0, 1) for item in cell) and len(cell) > 1


def _are_vectors(cells: list[object]) -> bool:
    """Lists of label ids differ in length. And they name no label twice, or in both orders."""
    lists = [cell for cell in cells if isinstance(cell, list)]
    return (
        all(map(_is_vector, lists))
        and len(set(map(len, lists))) == 1
        and any(cell != [0, 1] for cell in lists)
    )


def _ticked_names(names: Iterable[object]) -> list[object]:
    """Having none makes a task one of several labels to a row."""
    return Choices(ticked) if (ticked := list(names)) else []


def _from_a_tool(cell: object) -> object:
    """Label Studio's choices, or spaCy's `cats`: a number for each label."""
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], dict):
        return ticked_in(cell[0]) or cell
    if not isinstance(cell, dict):
        return cell
    if (ticked := ticked_in(cell)) is not None:
        return ticked
    cats = cell.get("cats", cell)
    if isinstance(cats, dict) and all(isinstance(v, int | float | None) for v in cats.values()):
        return _ticked_names(name for name, share in cats.items() if (share or 0) >= 0.5)
    return cell


class LabelCells:
    """Reads one label from a column; or several from a list, a separated cell or 0/1 columns."""

    def __init__(self, table: Table, request: ColumnRequest, taken: Sequence[str]) -> None:
        self.table = table
        self.blank = BLANK if request.none_label == BLANK else None
        self.columns, self.are_indicators = choose_label_columns(table, request, taken)
        cells = [row.cells.get(self.columns[0]) for row in table.sample]
        parsed = list(map(_parsed, cells))
        lists = [cell for cell in parsed if isinstance(cell, list)]
        self.vector_size = len(lists[0]) if _are_vectors(parsed) else None
        self.multi_label = bool(request.multi_label)
        if request.multi_label is None:
            found = map(self._unpacked, cells)
            several = (c for c in found if type(c) is list or (type(c) is Choices and len(c) > 1))
            self.multi_label = self.are_indicators or next(several, None) is not None
        # A comma may be part of a name, so it separates only where nothing else does.
        self.names_may_have_commas = any(
            STRONG_SEPARATOR.search(c) for c in cells if type(c) is str
        )
        self.seen: set[str] = set()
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

    def _unpacked(self, cell: object) -> object:
        """A cell with labels in any structure, as a list of them."""
        parsed = _parsed(cell)
        if isinstance(parsed, list) and len(parsed) == self.vector_size and _is_vector(parsed):
            return _ticked_names(position for position, tick in enumerate(parsed) if tick)
        found = _from_a_tool(parsed)
        # A plain list in a text is split only when asked.
        return found if self.multi_label or found is not parsed else cell

    def _split(self, text: str) -> list[object]:
        if STRONG_SEPARATOR.search(text):
            self.names_may_have_commas = True
            parts = STRONG_SEPARATOR.split(text)
        else:
            parts = text.split(",")
            if self.names_may_have_commas and not self.seen.issuperset(map(str.strip, parts)):
                parts = [text]
        self.seen.update(map(str.strip, parts))
        return [part.strip() for part in parts]

    def read(self, record: Record) -> Label | Unusable | None:
        """`None` for a row without a label. Among several, an empty cell is the empty set."""
        if self.are_indicators:
            return self._ticked(record)
        column = self.columns[0]
        cell = record.cells.get(column)
        if isinstance(cell, Unusable):
            return cell
        if isinstance(cell, str) and cell.strip() in ERROR_VALUES:
            return Unusable(cell, SPREADSHEET_ERROR)
        if cell is None and self.multi_label:
            return None if self.blank is None else []
        cell = self._unpacked(cell)
        if not isinstance(cell, list | dict):
            cell = self._split(cell_text(cell)) if self.multi_label else [cell]
        elif isinstance(cell, dict) or any(isinstance(item, list | dict) for item in cell):
            raise self._refusal(record, column, "is not a label or a list of labels. Flatten it.")
        elif (
            cell
            and type(cell) is list
            and (self.vector_size or (len(cell) > 2 and _is_vector(cell)))
        ):
            raise self._refusal(
                record, column, "does not fit the others. Give each row as many 0s and 1s."
            )
        names = list(dict.fromkeys(name for name in map(cell_text, cell) if name.strip()))
        if self.multi_label:
            return names
        if len(names) > 1:
            raise self._refusal(
                record,
                column,
                "holds several labels, where each row needs exactly one label. Train with "
                "--multi-label, or correct the row.",
            )
        return names[0] if names else self.blank

    def hint(self, spellings: Sequence[str]) -> None:
        """Point out single labels that look like several."""
        names = set(spellings)
        for spelling in spellings:
            by_comma = "," in spelling and any(p.strip() in names for p in spelling.split(","))
            if by_comma or STRONG_SEPARATOR.search(spelling) or _parsed(spelling) is not spelling:
                advice = "If a row can have several, pass --multi-label."
                if self.multi_label:
                    advice = "If it is several, separate them as the other rows do."
                logger.warning(
                    f'{self.table.name}: "{spelling[:60]}" is read as one label. {advice}'
                )
                return

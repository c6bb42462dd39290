"""From a row's cells to its label, or to its set of labels."""

import logging
from collections.abc import Iterable, Sequence

from hf_agn.data.adapters.label_studio import ticked_in
from hf_agn.data.cells import (
    ERROR_VALUES,
    SPREADSHEET_ERROR,
    Choices,
    Unusable,
    cell_text,
    label_scores,
    parsed_cell,
)
from hf_agn.data.columns import ColumnRequest, choose_label_columns, indicator
from hf_agn.data.dotted import nested_names
from hf_agn.data.label_separators import Splitter, looks_like_several
from hf_agn.data.labels import is_yes_or_no, negated
from hf_agn.data.table import Record, Table, header_of
from hf_agn.errors import InputError, listing
from hf_agn.task import BLANK, Label

logger = logging.getLogger(__name__)

OWN_MODEL = "each target needs its own model: train once for each, with one --label-column."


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
    """The names as `Choices`. Having none gives a plain list, which makes the task multi-label."""
    return Choices(ticked) if (ticked := list(names)) else []


def _scored_names(table: Table, column: str) -> set[str]:
    """The labels that have a score in the sampled rows, as in spaCy's `cats`."""
    cells = (parsed_cell(record.cells.get(column)) for record in table.sample)
    return {name for cell in cells for name in label_scores(cell) or ()}


class LabelCells:
    """Reads one label from a column; or several from a list, a separated cell or 0/1 columns."""

    def __init__(self, table: Table, request: ColumnRequest, taken: Sequence[str]) -> None:
        self.table = table
        self.blank = BLANK if request.none_label == BLANK else None
        self.columns, self.are_indicators = choose_label_columns(table, request, taken)
        self.were_named = bool(request.label)
        column = self.columns[0]
        self.repeats = self._repeats(request, taken)
        if len(_scored_names(table, column)) == 1:  # Only the whole file shows if there are more.
            table.read_all()
        self.yes_or_no = is_yes_or_no(_scored_names(table, column), request.label_names)
        cells = [row.cells.get(column) for row in table.sample]
        parsed = list(map(parsed_cell, cells))
        lists = [cell for cell in parsed if isinstance(cell, list)]
        self.vector_size = len(lists[0]) if _are_vectors(parsed) else None
        self.multi_label = bool(request.multi_label)
        if request.multi_label is None:
            found = map(self._unpacked, cells)
            several = (c for c in found if type(c) is list or (type(c) is Choices and len(c) > 1))
            self.multi_label = self.are_indicators or next(several, None) is not None
        self.splitter = Splitter(
            [cell for cell in cells if type(cell) is str], request.label_names, bool(self.repeats)
        )
        if self.are_indicators and not self.multi_label:
            raise InputError(f"This model gives one label to a row, and {OWN_MODEL}")

    def _repeats(self, request: ColumnRequest, taken: Sequence[str]) -> list[str]:
        """The later columns with the label column's header. Jira writes a label into each."""
        column = self.columns[0]
        by_position = len(request.label) == 1 and request.label[0].isdecimal()
        if self.are_indicators or by_position or request.multi_label is False:
            return []
        others = (name for name in self.table.columns if name != column and name not in taken)
        return [name for name in others if header_of(name) == column]

    def _refusal(self, record: Record, column: str, problem: str) -> InputError:
        return InputError(f'{self.table.place(record.number)}: "{column}" {problem}')

    def _ticked(self, record: Record) -> list[str]:
        ticks = {column: indicator(record.cells.get(column)) for column in self.columns}
        for column, tick in ticks.items():
            if tick is None:
                held = cell_text(record.cells[column])[:60]
                advice = "Write 1 or 0, or repeat --label-column for each label."
                if self.were_named:
                    advice = (
                        "With several label columns, each stands for one label and holds 1 or 0. "
                        f"If they are different things to predict, {OWN_MODEL}"
                    )
                raise self._refusal(record, column, f'holds "{held}". {advice}')
        return [column for column, tick in ticks.items() if tick]

    def _from_a_tool(self, value: object) -> object:
        """Label Studio's choices, or the labels with a score of 0.5 or more, or else the value."""
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            return ticked_in(value[0]) or value
        if isinstance(value, dict) and (ticked := ticked_in(value)) is not None:
            return ticked
        if (scores := label_scores(value)) is None:
            return value
        given = {name: score for name, score in scores.items() if score is not None}
        if self.yes_or_no:
            return Choices(name if score >= 0.5 else negated(name) for name, score in given.items())
        return _ticked_names(name for name, score in given.items() if score >= 0.5)

    def _unpacked(self, cell: object) -> object:
        """A cell with labels in any structure, as a list of them."""
        parsed = parsed_cell(cell)
        if isinstance(parsed, list) and len(parsed) == self.vector_size and _is_vector(parsed):
            return _ticked_names(position for position, tick in enumerate(parsed) if tick)
        found = self._from_a_tool(parsed)
        # A plain list in a text is split only when asked.
        return cell if found is parsed and type(found) is list and not self.multi_label else found

    def _names(self, record: Record, column: str) -> list[str]:
        """The labels in one cell."""
        cell = self._unpacked(record.cells.get(column))
        if not isinstance(cell, list | dict):
            return self.splitter.split(cell_text(cell)) if self.multi_label else [cell_text(cell)]
        if isinstance(cell, dict) or any(isinstance(item, list | dict) for item in cell):
            advice = "Flatten it."
            if inner := nested_names({column: cell}):
                advice = f"Give --label-column the part that is: {listing(inner)}."
            raise self._refusal(record, column, f"is not a label or a list of labels. {advice}")
        is_vector = self.vector_size or (len(cell) > 2 and _is_vector(cell))
        if cell and type(cell) is list and is_vector:
            raise self._refusal(
                record, column, "does not fit the others. Give each row as many 0s and 1s."
            )
        return list(map(cell_text, cell))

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
        found = self._names(record, column)
        for repeat in self.repeats:
            found += (name for name in self._names(record, repeat) if name not in ERROR_VALUES)
        names = list(dict.fromkeys(name for name in found if name.strip()))
        if self.multi_label:
            is_unlabelled = cell is None and not names and self.blank is None
            return None if is_unlabelled else names
        if len(names) > 1:
            advice = "Train with --multi-label, or correct the row."
            if self.repeats:
                advice = (
                    "Train with --multi-label to read every column of that name, or give one "
                    "column's position, from 1, as --label-column."
                )
            problem = "holds several labels, where each row needs exactly one label."
            raise self._refusal(record, column, f"{problem} {advice}")
        return names[0] if names else self.blank

    def hint(self, spellings: Sequence[str]) -> None:
        """Point out single labels that look like several."""
        names = set(spellings)
        for spelling in spellings:
            if looks_like_several(spelling, names):
                advice = "If a row can have several, pass --multi-label."
                if self.multi_label:
                    advice = "If it is several, separate them as the other rows do, or with |."
                logger.warning(
                    f'{self.table.name}: "{spelling[:60]}" is read as one label. {advice}'
                )
                return

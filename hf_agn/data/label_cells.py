"""Reading a row's label, or its set of labels, from its cells."""

import logging
from collections.abc import Iterable, Sequence

from hf_agn.data.adapters.label_studio import choices_in
from hf_agn.data.cells import (
    ERROR_VALUES,
    SPREADSHEET_ERROR,
    Choices,
    Unusable,
    cell_text,
    label_scores,
    parsed_cell,
)
from hf_agn.data.columns import ColumnRequest, choose_label_columns, parse_indicator
from hf_agn.data.dotted import nested_names
from hf_agn.data.label_separators import Splitter, looks_like_several
from hf_agn.data.labels import is_yes_or_no, negated
from hf_agn.data.table import Record, Table, header_of
from hf_agn.errors import InputError, listing
from hf_agn.task import BLANK, Label

logger = logging.getLogger(__name__)

ONE_MODEL_PER_TARGET = (
    "each target needs its own model: train once for each, with one --label-column."
)
# A label applies from this score on, as in spaCy's `cats`. A convention, not tuned.
MIN_SCORE = 0.5


def _is_multi_hot(cell: object) -> bool:
    """Return whether a cell is a list of two or more 0s and 1s."""
    return isinstance(cell, list) and all(item in (0, 1) for item in cell) and len(cell) > 1


def _are_multi_hot(cells: list[object]) -> bool:
    """Return whether the lists among the cells are multi-hot vectors, and not lists of label ids.

    Lists of ids differ in length, and never name a label twice or in both orders.
    """
    lists = [cell for cell in cells if isinstance(cell, list)]
    return (
        all(map(_is_multi_hot, lists))
        and len(set(map(len, lists))) == 1
        and any(cell != [0, 1] for cell in lists)
    )


def _as_choices(names: Iterable[object]) -> list[object]:
    """Return a row's selected labels as `Choices`, or a plain empty list if there are none.

    A plain list makes the task multi-label. `Choices` does so only if it has several labels.
    """
    return Choices(chosen) if (chosen := list(names)) else []


def _scored_names(table: Table, column: str) -> set[str]:
    """Return the label names in a column of `{label: score}` dicts, from the table's first rows."""
    cells = (parsed_cell(record.cells.get(column)) for record in table.sample)
    return {name for cell in cells for name in label_scores(cell) or ()}


class LabelCells:
    """Finds a table's label columns, and reads each row's label from them.

    Several labels may come as a list, a cell with separators, a multi-hot vector, scores, or 0/1
    columns. Unless the request says so, the sampled rows decide whether the task is multi-label.

    Args:
        taken: The columns that already have another role, such as the text.
    """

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
        self.vector_size = len(lists[0]) if _are_multi_hot(parsed) else None
        self.multi_label = bool(request.multi_label)
        if request.multi_label is None:
            found = map(self._unpacked, cells)
            several = (c for c in found if type(c) is list or (type(c) is Choices and len(c) > 1))
            self.multi_label = self.are_indicators or next(several, None) is not None
        self.splitter = Splitter(
            [cell for cell in cells if type(cell) is str], request.label_names, bool(self.repeats)
        )
        if self.are_indicators and not self.multi_label:
            raise InputError(f"This model gives one label to a row, and {ONE_MODEL_PER_TARGET}")

    def _repeats(self, request: ColumnRequest, taken: Sequence[str]) -> list[str]:
        """Return the columns that repeat the label column's header, such as `Labels (2)`.

        Jira exports put one label in each. Columns `taken` for another use are left out. None are
        returned for 0/1 columns, a column given by position, or a task known to be single-label.
        """
        column = self.columns[0]
        by_position = len(request.label) == 1 and request.label[0].isdecimal()
        if self.are_indicators or by_position or request.multi_label is False:
            return []
        others = (name for name in self.table.columns if name != column and name not in taken)
        return [name for name in others if header_of(name) == column]

    def _cell_error(self, record: Record, column: str, problem: str) -> InputError:
        """Build an error that names a cell's row and column, followed by `problem`."""
        return InputError(f'{self.table.place(record.number)}: "{column}" {problem}')

    def _indicated_labels(self, record: Record) -> list[str]:
        """Return the names of the 0/1 columns in which the row has a 1."""
        values = {column: parse_indicator(record.cells.get(column)) for column in self.columns}
        for column, value in values.items():
            if value is None:
                held = cell_text(record.cells[column])[:60]
                advice = "Write 1 or 0, or repeat --label-column for each label."
                if self.were_named:
                    advice = (
                        "With several label columns, each stands for one label and holds 1 or 0. "
                        f"If they are different things to predict, {ONE_MODEL_PER_TARGET}"
                    )
                raise self._cell_error(record, column, f'holds "{held}". {advice}')
        return [column for column, value in values.items() if value]

    def _from_tool_export(self, value: object) -> object:
        """Return the labels chosen in a Label Studio result, or scored 0.5 or more in a dict.

        Where the file scores only one label, a lower score gives "not <label>". Any other value is
        returned unchanged.
        """
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            return choices_in(value[0]) or value
        if isinstance(value, dict) and (choices := choices_in(value)) is not None:
            return choices
        if (scores := label_scores(value)) is None:
            return value
        given = {name: score for name, score in scores.items() if score is not None}
        if self.yes_or_no:
            return Choices(
                name if score >= MIN_SCORE else negated(name) for name, score in given.items()
            )
        return _as_choices(name for name, score in given.items() if score >= MIN_SCORE)

    def _unpacked(self, cell: object) -> object:
        """Return the labels in a multi-hot vector, a dict of scores or a Label Studio result.

        A list written as a string is parsed if the task is multi-label. Other cells are unchanged.
        """
        parsed = parsed_cell(cell)
        if isinstance(parsed, list) and len(parsed) == self.vector_size and _is_multi_hot(parsed):
            return _as_choices(position for position, bit in enumerate(parsed) if bit)
        found = self._from_tool_export(parsed)
        # A plain list in a text is split only when asked.
        return cell if found is parsed and type(found) is list and not self.multi_label else found

    def _names(self, record: Record, column: str) -> list[str]:
        """Return the label names in one cell, or raise an error if it holds something else."""
        cell = self._unpacked(record.cells.get(column))
        if not isinstance(cell, list | dict):
            return self.splitter.split(cell_text(cell)) if self.multi_label else [cell_text(cell)]
        if isinstance(cell, dict) or any(isinstance(item, list | dict) for item in cell):
            advice = "Flatten it."
            if inner := nested_names({column: cell}):
                advice = f"Give --label-column the part that is: {listing(inner)}."
            raise self._cell_error(record, column, f"is not a label or a list of labels. {advice}")
        is_vector = self.vector_size or (len(cell) > 2 and _is_multi_hot(cell))
        if cell and type(cell) is list and is_vector:
            raise self._cell_error(
                record, column, "does not fit the others. Give each row as many 0s and 1s."
            )
        return list(map(cell_text, cell))

    def read(self, record: Record) -> Label | Unusable | None:
        """Return a row's label, or its list of labels if the task is multi-label.

        Returns:
            `None` for a row without a label. For a row that must be left out, such as one with
            `#N/A`, an `Unusable` that holds the reason. In a multi-label task, an empty string
            gives `[]`.
        """
        if self.are_indicators:
            return self._indicated_labels(record)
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
            raise self._cell_error(record, column, f"{problem} {advice}")
        return names[0] if names else self.blank

    def warn_if_unsplit(self, spellings: Sequence[str]) -> None:
        """Warn of the first label that looks like several labels in one cell."""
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

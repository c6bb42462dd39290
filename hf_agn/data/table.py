"""The one form that every source of rows is read into."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from hf_agn import limits
from hf_agn.data.cells import cell_text, valid_unicode
from hf_agn.errors import InputError

SAMPLE_ROWS = 200

Cells = dict[str, object]  # a row's values, by column


class NoRowsError(InputError):
    """A table without any rows."""


class Record(NamedTuple):
    number: int  # its first line in a text file, otherwise its row, from 1
    cells: Cells
    original: Cells | None = None  # the row as it was written, if an adapter has changed it


@dataclass
class Table:
    """Rows that can be read once. `sample` holds the first few, and `records` still gives them."""

    name: str
    columns: list[str]
    sample: list[Record]
    records: Iterator[Record]
    unit: str = "line"
    types: dict[str, object] = field(default_factory=dict)  # Arrow's, where the source has them
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of `ClassLabel` columns
    has_header: bool = True

    @classmethod
    def from_records(
        cls, name: str, records: Iterator[Record], unit: str = "line", look_ahead: int = SAMPLE_ROWS
    ) -> Self:
        sample = list(itertools.islice(records, look_ahead))
        if not sample:
            raise NoRowsError(f"{name} is empty: it has no rows. Give some texts.")
        columns = list(dict.fromkeys(column for record in sample for column in record.cells))
        return cls(name, columns, sample, itertools.chain(sample, records), unit)

    @property
    def original_columns(self) -> list[str]:
        return list(dict.fromkeys(c for row in self.sample for c in row.original or row.cells))

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def text(self, record: Record, columns: Sequence[str]) -> str:
        """A row's text. Several columns are joined by line breaks."""
        first = record.cells.get(columns[0])
        if len(columns) == 1 and type(first) is str and len(first) <= limits.SHORT_TEXT:
            return valid_unicode(first)  # The usual row needs none of the checks.
        for column in columns:
            cell = record.cells.get(column)
            is_binary = isinstance(cell, bytes) and "\ufffd" in cell.decode(errors="replace")
            if is_binary or isinstance(cell, list | dict):
                raise InputError(
                    f'{self.place(record.number)}: "{column}" holds a '
                    f"{type(cell).__name__}, not a text. Choose another column "
                    "with --text-column."
                )
        text = "\n".join(filter(None, (cell_text(record.cells.get(name)) for name in columns)))
        limits.check_text(text, self.place(record.number))
        return text


def distinct_names(header: Sequence[str]) -> list[str]:
    """Give blank and repeated header cells names of their own, so that no column is lost."""
    names: dict[str, None] = {}
    repeats = Counter[str]()
    for number, cell in enumerate(header, start=1):
        name = first = cell.strip() or f"column {number}"
        while name in names:
            repeats[first] += 1
            name = f"{first} ({repeats[first] + 1})"
        names[name] = None
    return list(names)

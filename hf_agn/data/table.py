"""The one form that every source of rows is read into."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from hf_agn.errors import InputError

SAMPLE_ROWS = 200  # the first rows, from which columns and formats are inferred. Set by hand.

Cells = dict[str, object]  # a row's values, by column


class NoRowsError(InputError):
    """Raised for a table without any rows."""


class Record(NamedTuple):
    """One row of a table: where it is, and its cells."""

    number: int  # its first line in a text file, otherwise its row, from 1
    cells: Cells
    original: Cells | None = None  # the row as it was written, if an adapter has changed it


def _columns_of(records: Iterable[Record]) -> list[str]:
    """Return every column that some record has, in order of first appearance."""
    return list(dict.fromkeys(column for record in records for column in record.cells))


@dataclass
class Table:
    """A stream of rows that can be read once, with its first rows kept for inspection.

    Args:
        name: What messages call the table.
        columns: The columns of the sampled rows.
        sample: The first rows.
        records: All the rows, including the sampled ones.
        unit: What a record's number counts, for messages: "line" or "row", say.
    """

    name: str
    columns: list[str]
    sample: list[Record]
    records: Iterator[Record]
    unit: str = "line"
    types: dict[str, object] = field(default_factory=dict)  # Arrow's, where the source has them
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of `ClassLabel` columns
    has_header: bool = True
    # The columns that may hold a labelling tool's answers. Unless named, the label is among them.
    label_candidates: list[str] = field(default_factory=list)

    @classmethod
    def from_records(
        cls, name: str, records: Iterator[Record], unit: str = "line", look_ahead: int = SAMPLE_ROWS
    ) -> Self:
        """Build a table from a stream of records, or raise an error if there are none.

        Args:
            unit: What messages call a record's position, such as "line" or "row".
            look_ahead: How many of the first records are held in memory, to infer columns from.
        """
        sample = list(itertools.islice(records, look_ahead))
        if not sample:
            raise NoRowsError(f"{name} is empty: it has no rows. Give some texts.")
        return cls(name, _columns_of(sample), sample, itertools.chain(sample, records), unit)

    def most_rows(self, test: Callable[[Cells], bool]) -> bool:
        """Return whether `test` is true for over half of the table's first rows, its sample."""
        return 2 * sum(test(record.cells) for record in self.sample) > len(self.sample)

    def with_cells(self, change: Callable[[Cells], Cells]) -> Self:
        """Return a table that applies `change` to each row as it is read, keeping its original."""

        def changed(record: Record) -> Record:
            """Return a record with changed cells, which remembers its original ones."""
            return Record(record.number, change(record.cells), record.original or record.cells)

        sample = list(map(changed, self.sample))
        records = map(changed, self.records)
        return replace(self, columns=_columns_of(sample), sample=sample, records=records)

    def read_all(self) -> None:
        """Load every row into memory, so that columns are inferred from all and not the first."""
        self.sample = list(self.records)
        self.records = iter(self.sample)
        self.columns = _columns_of(self.sample)

    def with_rows(self, records: Iterable[Record]) -> Self:
        """Return a copy of the table with `records` as its rows, all held in memory."""
        rows = list(records)
        return replace(self, columns=_columns_of(rows), sample=rows, records=iter(rows))

    @property
    def original_columns(self) -> list[str]:
        """The columns of the sampled rows, before any adapter changed them."""
        return list(dict.fromkeys(c for row in self.sample for c in row.original or row.cells))

    def place(self, number: int) -> str:
        """Name a row for a message, such as "tickets.csv, line 7"."""
        return f"{self.name}, {self.unit} {number}"


def name_key(name: str) -> str:
    """Normalise a column's name for loose matching: `Ticket_Text (2)` gives `tickettext`."""
    plain = unicodedata.normalize("NFKC", re.sub(r" \(\d+\)$", "", name)).casefold()
    return re.sub(r"[\W_]+", "", plain) or plain


def header_of(column: str) -> str:
    """Strip the number that marks a repeated column name: `tag (2)` and `tag.1` give `tag`."""
    return re.sub(r"( \(\d+\)|\.\d+)$", "", column)


def distinct_names(header: Sequence[str]) -> list[str]:
    """Return a unique name for each header cell: `a, a, ""` gives `a`, `a (2)`, `column 3`."""
    names: dict[str, None] = {}
    repeats = Counter[str]()
    for number, cell in enumerate(header, start=1):
        name = first = cell.strip() or f"column {number}"
        while name in names:
            repeats[first] += 1
            name = f"{first} ({repeats[first] + 1})"
        names[name] = None
    return list(names)

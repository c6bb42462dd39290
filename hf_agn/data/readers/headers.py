"""Find a table's header, skip any title above it, and name the cells of the rows below."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from hf_agn.data.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, holds_prose, name_key
from hf_agn.data.readers.header_signs import extra_header_rows, is_header
from hf_agn.data.table import SAMPLE_ROWS, NoRowsError, Record, Table, distinct_names
from hf_agn.errors import InputError

logger = logging.getLogger(__name__)

Row = list[str]
# The header is looked for in this many rows. Set by hand, not tuned.
MAX_TITLE_ROWS = 20


class TextLayout(NamedTuple):
    """How a delimited file's lines were split into cells.

    Attributes:
        separator: The character between cells.
        advice: Returns a sentence for error messages, on the flags to try.
    """

    separator: str
    advice: Callable[[], str]


def count_filled(row: Row) -> int:
    """Count a row's cells that are not blank."""
    return sum(map(bool, map(str.strip, filter(None, row))))


def expected_names(request: ColumnRequest) -> set[str]:
    """Return the column names by which a header is recognised.

    They are the common names of text and label columns, and those in `request`, in lower case and
    without spaces or punctuation.
    """
    named = (name for name in request.names() if not name.isdecimal())
    return {*TEXT_NAMES, *LABEL_NAMES, *map(name_key, named)}


def count_known_names(row: Row, known: Collection[str]) -> int:
    """Count the `known` column names that a row has, ignoring case, spaces and punctuation."""
    return len({key for cell in row if (key := name_key(cell)) in known})


def find_header(rows: Sequence[Row], known: Collection[str]) -> int:
    """Return the index of the row that is likeliest to be the header. Rows above are titles.

    It is the first row with several cells, unless a later one has more of the `known` column names.
    """
    top = rows[:MAX_TITLE_ROWS]
    header = next((index for index, row in enumerate(top) if count_filled(row) > 1), 0)
    for index in range(header + 1, len(top)):
        names = count_known_names(top[index], known)
        wider = count_filled(top[index]) > count_filled(top[header])
        if names > count_known_names(top[header], known) and (names > 1 or wider):
            header = index
    return header


class _RecordBuilder:
    """Turns lists of cells into records, whose cells are keyed by column name.

    Args:
        place: The start of a message about a row, such as "data.csv, line".
        header: The header row, or `None` if there is none.
        sample: The first rows of data.
        layout: How the lines were split, for a delimited file.
    """

    def __init__(
        self, place: str, header: Row | None, sample: list[Row], layout: TextLayout | None
    ) -> None:
        self.place = place
        self.header = header
        self.layout = layout
        if header:
            self.declared_width = len(header)
        else:
            self.declared_width = Counter(map(len, sample)).most_common(1)[0][0]
        names = list(header or [""] * self.declared_width)

        def cells_at(index: int) -> list[str]:
            """Return the cells that are not blank in column `index` of the file's first rows."""
            return [row[index] for row in sample if index < len(row) and row[index].strip()]

        # Drop unnamed columns at the end, unless most rows fill them (a convention, not tuned).
        while len(names) > 1 and not names[-1].strip():
            if 2 * len(cells_at(len(names) - 1)) > len(sample):
                break
            names.pop()
        self.columns = distinct_names(names)
        # A text with unquoted separators spills into the unnamed columns after it.
        self.joiner = layout.separator if layout and holds_prose(cells_at(len(names) - 1)) else None

    def records(self, rows: Iterable[tuple[int, Row]]) -> Iterator[Record]:
        """Yield a record for each numbered row, skipping blank rows and repeats of the header.

        A short row is padded. The extra cells of a long row are joined to its last column if they
        are a text that spilled over, and are an error otherwise.
        """
        columns = self.columns
        width = len(self.columns)
        spilled: list[int] = []
        second = self.header[1] if self.header and width > 1 else None
        for number, row in rows:
            if not row or (width > 1 and not "".join(row).strip()):
                continue
            if (
                len(row) > 1
                and row[1] == second
                and [row[0].lstrip("\ufeff"), *row[1:]] == self.header
            ):
                logger.warning(f"{self.place} {number}, repeats the header and is left out.")
                continue
            if len(row) < width:
                row = [*row, *[""] * width]
            elif len(row) > width and count_filled(row[width:]):
                if self.joiner is None or count_filled(row[self.declared_width :]):
                    raise InputError(
                        f"{self.place} {number}, has {len(row)} cells, but there are {width} "
                        "columns. Name every column, and in a text file put quotes around a cell "
                        "that has the separator."
                        + (f" {self.layout.advice()}" if self.layout else "")
                    )
                row = [*row[: width - 1], self.joiner.join(row[width - 1 :]).rstrip(self.joiner)]
                spilled.append(number)
            yield Record(number, dict(zip(columns, row, strict=False)))
        if spilled:
            logger.warning(
                f"{self.place} {spilled[0]}, spills into unnamed columns. In {len(spilled):,} such "
                f'rows, those cells are read as the rest of "{columns[-1]}".'
            )


def _last_header_row(
    number: int, header: Row, below: list[tuple[int, Row]], name: str, unit: str
) -> int:
    """Return the number of the header's last row. Survey tools write two or three.

    Args:
        number: The number of the header's first row.
        header: That row's cells.
        below: A sample of the numbered rows after it.
        name: The file's name, for messages.
        unit: What messages call a row, such as "line".
    """
    count, is_certain = extra_header_rows(header, [row for _, row in below])
    if not count:
        return number
    first, last = below[0][0], below[count - 1][0]
    rows = f"{unit} {first}" if count == 1 else f"{unit}s {first} to {last}"
    if not is_certain:
        raise InputError(
            f"{name}, {rows}, could be more of the header: it has words where other rows have "
            "dates, numbers or labels. If so, delete that part. If it is data, move it further "
            "down."
        )
    logger.warning(f"{name}: the header continues in {rows}; that part is left out.")
    return last


def table_from_rows(
    rows: Iterator[tuple[int, Row]],
    name: str,
    request: ColumnRequest,
    unit: str,
    layout: TextLayout | None = None,
) -> Table:
    """Build a table from rows of cells, taking the column names from the header if it has one.

    Args:
        rows: Each row's number and its cells.
        name: The file's name, for messages.
        request: The columns and reading options that the user gave.
        unit: What messages call a row, such as "line".
        layout: How the lines were split, for a delimited file.

    Raises:
        InputError: If it is unclear whether the first row is a header or data.
    """
    sample: list[tuple[int, Row]] = []
    blanks: list[tuple[int, Row]] = []  # In a file of one column, each is an empty text.
    for number, row in rows:
        if "".join(row).strip():
            sample.append((number, row))
        elif len(row) == 1:
            blanks.append((number, row))
        if len(sample) == SAMPLE_ROWS:
            break
    if not sample:
        raise NoRowsError(f"{name} is empty: it has only separators. Give a file with some rows.")
    rows = itertools.chain(sorted(sample + blanks), rows)
    cells = [row for _, row in sample]
    known = expected_names(request)
    start = find_header(cells, known)
    number, header = sample[start]
    has_header = not request.no_header and is_header(header, cells[start + 1 :], known, request)
    if has_header is None:
        raise InputError(
            f"{name}, {unit} {number}, could be a header or a row of data. If it is data, pass "
            "--no-header; columns then go by their position, from 1. If it is the header, give "
            "the name of the text's column with --text-column."
        )
    if has_header:
        if start:
            logger.warning(
                f"{name}: the header is on {unit} {number}; what is above it is left out."
            )
        end = _last_header_row(number, header, sample[start + 1 :], name, unit)
        below = [row for n, row in sample if n > end]
        builder = _RecordBuilder(f"{name}, {unit}", header, below, layout)
        rows = (row for row in rows if row[0] > end)
    else:
        if not request.no_header:
            logger.info(f"{name} has no header, so {unit} {number} is read as a row.")
        builder = _RecordBuilder(f"{name}, {unit}", None, cells, layout)
    try:
        table = Table.from_records(name, builder.records(rows), unit)
    except NoRowsError:
        raise NoRowsError(
            f"{name} has a header but no rows. Give a file with some texts."
        ) from None
    table.has_header = has_header
    return table

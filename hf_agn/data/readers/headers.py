"""Telling a table's header from a title above it and from the rows below, if it has one."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from hf_agn.data.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, holds_prose, name_key
from hf_agn.data.table import SAMPLE_ROWS, NoRowsError, Record, Table, distinct_names
from hf_agn.errors import InputError

logger = logging.getLogger(__name__)

Row = list[str]
MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"-?\d[\d.,:/ -]*")


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_names(request: ColumnRequest) -> set[str]:
    named = (name for name in request.names() if not name.isdecimal())
    return {*TEXT_NAMES, *LABEL_NAMES, *map(name_key, named)}


def known_names(row: Row, known: Collection[str]) -> int:
    return len({key for cell in row if (key := name_key(cell)) in known})


def find_header(rows: Sequence[Row], known: Collection[str]) -> int:
    """The index of the first row with several cells, unless a later one is plainly the header."""
    top = rows[:MAX_TITLE_ROWS]
    header = next((index for index, row in enumerate(top) if filled(row) > 1), 0)
    for index in range(header + 1, len(top)):
        names = known_names(top[index], known)
        wider = filled(top[index]) > filled(top[header])
        if names > known_names(top[header], known) and (names > 1 or wider):
            header = index
    return header


def _sign(cell: str, column: list[str], known: Collection[str]) -> str | None:
    """What a first cell says of its row, beside the cells under it."""
    numbers = [text for text in column if NUMBER.fullmatch(text)]
    if cell in column:
        return "data"
    if name_key(cell) in known:
        return "known name"
    if len(numbers) == len(column) > 1:
        return "data" if NUMBER.fullmatch(cell) else "name"
    if len(column) > 3 and min(Counter(column).values()) > 1:  # Every other value recurs.
        return "like a name"
    is_sentence = holds_prose([cell]) and (len(cell.split()) > 3 or not cell.isascii())
    if (is_sentence or (len(cell) > 8 and cell[-1] in ".!?")) and holds_prose(column or [cell]):
        return "like data"
    return None


def is_header(first: Row, below: Sequence[Row], known: Collection[str]) -> bool | None:
    """`None` if the row could be either."""
    cells = [cell.strip() for cell in first]
    if (numbered := list(filter(None, cells))) == list(map(str, range(max(len(numbered), 2)))):
        return True  # pandas numbers the columns that have no names.
    others = [row for row in below if row != first or not known_names(row, known)]
    signs = {
        _sign(cell, [t for row in others if index < len(row) and (t := row[index].strip())], known)
        for index, cell in enumerate(cells)
        if cell
    }
    if "known name" in signs:
        return True
    if "data" in signs:
        is_contested = "name" in signs or ("like a name" in signs and "like data" not in signs)
        return None if is_contested else False
    return None if "like data" in signs and "name" not in signs else True


class _Rows:
    """Names the cells of the rows. `joiner` is the separator, in a text file."""

    def __init__(
        self, place: str, header: Row | None, sample: list[Row], joiner: str | None
    ) -> None:
        self.place = place
        self.header = header
        self.stated = len(header) if header else Counter(map(len, sample)).most_common(1)[0][0]
        names = list(header or [""] * self.stated)

        def cells_at(index: int) -> list[str]:
            return [row[index] for row in sample if filled(row[index : index + 1])]

        while len(names) > 1 and not names[-1].strip():
            if 2 * len(cells_at(len(names) - 1)) > len(sample):
                break
            names.pop()
        self.columns = distinct_names(names)
        # A text with unquoted separators spills into the unnamed columns after it.
        self.joiner = joiner if holds_prose(cells_at(len(names) - 1)) else None

    def records(self, rows: Iterable[tuple[int, Row]]) -> Iterator[Record]:
        columns, width, spilled = self.columns, len(self.columns), list[int]()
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
            elif len(row) > width and filled(row[width:]):
                if self.joiner is None or filled(row[self.stated :]):
                    raise InputError(
                        f"{self.place} {number}, has {len(row)} cells, but there are {width} "
                        "columns. Name every column, and in a text file put quotes around a cell "
                        "that has the separator."
                    )
                row = [*row[: width - 1], self.joiner.join(row[width - 1 :]).rstrip(self.joiner)]
                spilled.append(number)
            yield Record(number, dict(zip(columns, row, strict=False)))
        if spilled:
            logger.warning(
                f"{self.place} {spilled[0]}, spills into unnamed columns. In {len(spilled):,} such "
                f'rows, those cells are read as the rest of "{columns[-1]}".'
            )


def read_headed(
    rows: Iterator[tuple[int, Row]],
    name: str,
    request: ColumnRequest,
    unit: str,
    joiner: str | None = None,
) -> Table:
    """Find any header among numbered rows of cells, and name the cells of the other rows."""
    rows, ahead = itertools.tee(rows)
    sample = list(itertools.islice((row for row in ahead if filled(row[1])), SAMPLE_ROWS))
    del ahead  # It would hold on to every row that is read from now on.
    if not sample:
        raise NoRowsError(f"{name} is empty: it has only separators. Give a file with some rows.")
    cells, known = [row for _, row in sample], usual_names(request)
    start = find_header(cells, known)
    number, header = sample[start]
    has_header = not request.no_header and is_header(header, cells[start + 1 :], known)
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
        named = _Rows(f"{name}, {unit}", header, cells[start + 1 :], joiner)
        rows = (row for row in rows if row[0] > number)
    else:
        if not request.no_header:
            logger.info(f"{name} has no header, so {unit} {number} is read as a row.")
        named = _Rows(f"{name}, {unit}", None, cells, joiner)
    try:
        table = Table.from_records(name, named.records(rows), unit)
    except NoRowsError:
        raise NoRowsError(
            f"{name} has a header but no rows. Give a file with some texts."
        ) from None
    table.has_header = has_header
    return table

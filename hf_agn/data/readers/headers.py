"""Telling a table's header from a title above it and from the rows below."""

import itertools
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from hf_agn.data.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, name_key
from hf_agn.data.table import SAMPLE_ROWS, Record
from hf_agn.errors import InputError

logger = logging.getLogger(__name__)

Row = list[str]
MAX_TITLE_ROWS = 20


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_names(request: ColumnRequest) -> set[str]:
    return {*TEXT_NAMES, *LABEL_NAMES, *map(name_key, request.names())}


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


def looks_like_data(header: Row, below: Sequence[Row], known: Collection[str]) -> bool:
    """Whether the supposed header is really the first row of a file that has none."""
    evidence = False
    for index, cell in enumerate(text.strip() for text in header):
        column = [row[index].strip() for row in below if index < len(row) and row != header]
        recurs = bool(cell) and cell in column
        if name_key(cell) in known and not recurs:
            return False
        is_number = cell.lstrip("-").replace(".", "", 1).isdecimal()
        is_sentence = len(cell.split()) > 3 or (len(cell) > 8 and cell[-1] in ".!?\u3002")
        evidence = evidence or recurs or is_number or is_sentence
    return evidence


def column_names(header: Row) -> list[str]:
    """Give blank and repeated header cells names of their own, so that no column is lost."""
    while not header[-1].strip():
        header = header[:-1]
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, start=1):
        name = cell.strip() or f"column {number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _records(place: str, header: Row, rows: Iterable[tuple[int, Row]]) -> Iterator[Record]:
    columns = column_names(header)
    for number, row in rows:
        if len(columns) > 1 and not any(map(str.strip, row)):
            continue
        if len(columns) > 1 and [row[0].lstrip("\ufeff"), *row[1:]] == header:
            logger.warning(f"{place} {number}, repeats the header and is left out.")
        elif len(row) > len(columns) and filled(row[len(columns) :]):
            raise InputError(
                f"{place} {number}, has {len(row)} cells, but the header has {len(columns)}. Name "
                "every column, and in a text file put quotes around a cell that has the separator."
            )
        elif row:
            yield Record(number, dict(zip(columns, [*row, *[""] * len(columns)], strict=False)))


def read_headed(
    rows: Iterator[tuple[int, Row]], name: str, known: Collection[str], unit: str
) -> Iterator[Record]:
    """Find the header among numbered rows of cells, and name the cells of the rows below it."""
    rows, ahead = itertools.tee(rows)
    sample = list(itertools.islice((row for row in ahead if filled(row[1])), SAMPLE_ROWS))
    del ahead  # It would hold on to every row that is read from now on.
    if not sample:
        raise InputError(f"{name} is empty: it has only separators. Give a file with some rows.")
    cells = [row for _, row in sample]
    start = find_header(cells, known)
    number, header = sample[start]
    if looks_like_data(header, cells[start + 1 :], known):
        raise InputError(
            f"{name} seems to have no header: {unit} {number} looks like a row of data. Add a "
            f"first {unit} that names the columns, such as text,label. If that {unit} is the "
            "header, name its text column with --text-column."
        )
    if start:
        logger.warning(f"{name}: the header is on {unit} {number}; what is above it is left out.")
    records = _records(f"{name}, {unit}", header, (row for row in rows if row[0] > number))
    first = next(records, None)
    if first is None:
        raise InputError(f"{name} has a header but no rows. Give a file with some texts in it.")
    return itertools.chain([first], records)

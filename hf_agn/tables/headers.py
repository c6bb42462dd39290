"""Telling a delimited file's header from a title above it and from the rows below."""

from collections import Counter
from collections.abc import Collection, Sequence

from hf_agn.tables.columns import name_key

Row = list[str]
MAX_TITLE_ROWS = 20


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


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

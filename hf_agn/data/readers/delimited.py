"""Reading CSV and TSV. Every cell stays the text that it is in the file."""

import csv
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hf_agn import limits
from hf_agn.data.columns import ColumnRequest, name_key
from hf_agn.data.readers.decoding import open_pieces, whole_lines
from hf_agn.data.readers.headers import (
    Row,
    filled,
    find_header,
    known_names,
    read_headed,
    usual_names,
)
from hf_agn.data.readers.plain_texts import read_fasttext
from hf_agn.data.table import SAMPLE_ROWS, Table
from hf_agn.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

logger = logging.getLogger(__name__)

DELIMITERS = ",\t;|"
# For a file of one column, in which a comma is just a comma.
NO_DELIMITER = "\uffff"
# How far a quote in a tab-separated file is followed before it is taken as a plain character.
MAX_LINES_IN_A_CELL = 1000

csv.field_size_limit(2**31 - 1)


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _guess_delimiter(head: list[str], known: Collection[str]) -> str:
    """Prefer the one that reveals known column names, then the one that gives even rows."""

    def merit(delimiter: str) -> tuple[bool, int, float, int]:
        rows = [row for row in _reader(head, delimiter, strict=False) if filled(row)] or [[""]]
        header, *below = rows[find_header(rows, known) :]
        even = sum(len(row) == len(header) for row in below) / len(below) if below else 1.0
        names = known_names(header, known)
        plausible = filled(header) > 1 and (names > 1 or even > 0.5 or header is rows[0])
        return plausible, names, even, filled(header)

    best = max(DELIMITERS, key=merit)
    plausible, names, _, _ = merit(best)
    first_line = next(line for line in head if line.strip())
    return best if plausible and (names or name_key(first_line) not in known) else NO_DELIMITER


def _quoted_rows(lines: Iterator[str], delimiter: str, name: str) -> Iterator[tuple[int, Row]]:
    number, length, longest = 1, 0, limits.max_row_characters()

    def bounded() -> Iterator[str]:
        nonlocal length
        for line in lines:
            if (length := length + len(line)) > longest:
                raise limits.row_too_long(f"{name}, line {number}")
            yield line

    reader = _reader(bounded(), delimiter)
    try:
        for row in reader:
            yield number, row
            number, length = reader.line_num + 1, 0
    except csv.Error as error:
        raise InputError(
            f"{name}, line {number}: a quote is not closed, or text follows a closing quote. Put "
            'the whole cell in quotes, and write each quote inside it twice ("").'
        ) from error


def _tab_rows(lines: Iterator[str], name: str) -> Iterator[tuple[int, Row]]:
    """Spreadsheets quote cells of a TSV and programs do not, so each row may be either."""
    unread: list[str] = []
    number, width = 1, 0

    def follow(taken: list[str]) -> Iterator[str]:
        while len(taken) < MAX_LINES_IN_A_CELL:
            line = unread.pop() if unread else next(lines, None)
            if line is None:
                return
            taken.append(line)
            yield line

    while True:
        taken: list[str] = []
        try:
            row = next(_reader(follow(taken), "\t"))
            whole_rows = width > 1 and all(line.count("\t") + 1 >= width for line in taken)
            quoted = len(taken) == 1 or not whole_rows
            if not quoted:
                logger.warning(
                    f"{name}, lines {number} to {number + len(taken) - 1}, could be one quoted "
                    "cell. Each has all its tabs, so they are read as separate rows."
                )
        except StopIteration:
            return
        except csv.Error:
            quoted = False
        if not quoted:
            unread.extend(reversed(taken[1:]))
            row, taken = taken[0].rstrip("\r\n").split("\t"), taken[:1]
        yield number, row
        number, width = number + len(taken), max(width, len(row))


def read_delimited(lines: Iterator[str], name: str, request: ColumnRequest) -> Table:
    known = usual_names(request)
    head = list(itertools.islice(lines, SAMPLE_ROWS))
    if head and re.match(r"__label__[^\s,;|]+ ", head[0]):  # fastText's lines are often named .csv.
        return read_fasttext(itertools.chain(head, lines), name)
    declared = re.fullmatch(r'"?sep=(.)"?[\s,;|]*', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = "\n"
    if not any(re.search(rf'[^\s"{DELIMITERS}]', line) for line in head):
        raise InputError(f"{name} is empty. Give a file with a header and some rows.")
    delimiter = declared[1] if declared else _guess_delimiter(head, known)
    lines = itertools.chain(head, lines)
    rows = _tab_rows(lines, name) if delimiter == "\t" else _quoted_rows(lines, delimiter, name)
    return Table.from_records(name, read_headed(rows, name, known, "line"))


def read_delimited_file(path: Path, request: ColumnRequest) -> Table:
    return read_delimited(whole_lines(open_pieces(path), str(path)), str(path), request)

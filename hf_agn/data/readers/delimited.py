"""Reading CSV and TSV. Every cell stays the text that it is in the file."""

import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from hf_agn import limits
from hf_agn.data.columns import ColumnRequest, name_key
from hf_agn.data.readers.decoding import File, open_pieces, whole_lines
from hf_agn.data.readers.headers import (
    Row,
    filled,
    find_header,
    known_names,
    read_headed,
    usual_names,
)
from hf_agn.data.readers.plain_texts import read_fasttext, without_code_fence
from hf_agn.data.table import SAMPLE_ROWS, NoRowsError, Table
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


def _reader(
    lines: Iterable[str], delimiter: str, strict: bool = False, padded: bool = True
) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=strict)


def guess_delimiter(head: list[str], known: Collection[str]) -> str:
    """Prefer the one that reveals known column names, then the one that gives even rows."""

    def merit(delimiter: str) -> tuple[bool, int, float, int]:
        rows = [row for row in _reader(head, delimiter) if filled(row)] or [[""]]
        header, *below = rows[find_header(rows, known) :]
        even = sum(len(row) == len(header) for row in below) / len(below) if below else 1.0
        names = known_names(header, known)
        plausible = filled(header) > 1 and (names > 1 or even > 0.5 or header is rows[0])
        return plausible, names, even, filled(header)

    best = max(DELIMITERS, key=merit)
    plausible, names, _, _ = merit(best)
    first_line = next(line for line in head if line.strip())
    return best if plausible and (names or name_key(first_line) not in known) else NO_DELIMITER


def is_a_table(head: list[str], request: ColumnRequest) -> bool:
    """Whether most lines have as many cells as the header, or the first line is a lone header."""
    known = usual_names(request)
    delimiter = guess_delimiter(head, known)
    rows = [row for row in _reader(head, delimiter) if filled(row)]
    header, *below = rows[find_header(rows, known) :] or [[]]
    if delimiter == NO_DELIMITER:
        return known_names(header, known) > 0
    even = sum(len(row) == len(header) for row in below)
    return 2 * even >= len(below) or (known_names(header, known) > 1 and even > 0)


def _is_padded(head: list[str], delimiter: str) -> bool:
    """Whether a space after a separator is only for the eye. Otherwise it belongs to the cell."""
    rows = [row for row in _reader(head, delimiter, padded=False) if len(row) > 1]
    spaced = sum(all(cell.startswith(" ") for cell in row[1:]) for row in rows)
    quoted_after_space = any(re.match(' +"', cell) for row in rows for cell in row)
    return spaced == len(rows) or (quoted_after_space and f'{delimiter} ""' not in "".join(head))


class _Splitter:
    """Spreadsheets quote cells, and many programs do not: their texts may hold stray quotes."""

    def __init__(self, head: list[str], delimiter: str, name: str) -> None:
        self.delimiter = delimiter
        self.name = name
        self.padded = _is_padded(head, delimiter)
        plain = [self._split(line) for line in head if '"' not in line]
        rows = [row for row in _reader(head, delimiter) if filled(row)]
        self.width = Counter(map(len, rows)).most_common(1)[0][0]
        whole = [row for row in rows if len(row) == self.width and row in plain]
        self.ends = [{row[side].strip() for row in whole} - {""} for side in (0, -1)]

    def _split(self, line: str) -> Row:
        return line.rstrip("\r\n").split(self.delimiter)

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """Whether what reads as one quoted cell is several rows between two stray quotes."""
        rows = list(map(self._split, lines))
        if self.width < 2 or any(len(row) < self.width for row in rows):
            return False
        # Commas are common in texts, so the rows must also begin or end as other rows do.
        return self.delimiter == "\t" or any(
            all(row[side].strip() in self.ends[side] for row in rows) for side in (0, -1)
        )

    def rows(self, lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
        number, longest, is_tabbed = 1, limits.max_row_characters(), self.delimiter == "\t"
        unread: list[str] = []
        taken: list[str] = []

        def feed() -> Iterator[str]:
            length = 0
            while (line := unread.pop() if unread else next(lines, None)) is not None:
                length = length + len(line) if taken else len(line)
                taken.append(line)
                if length > longest:
                    raise limits.row_too_long(f"{self.name}, line {number}")
                if is_tabbed and len(taken) > MAX_LINES_IN_A_CELL:
                    raise csv.Error
                yield line

        reader = _reader(feed(), self.delimiter, True, self.padded)
        while True:
            taken.clear()
            try:
                row = next(reader)
                is_stray = len(taken) > 1 and self._are_whole_rows(taken)
                if is_stray:
                    logger.warning(
                        f"{self.name}, lines {number} to {number + len(taken) - 1}, could be one "
                        "quoted cell. Each has all its cells, so they are read as separate rows."
                    )
            except StopIteration:
                return
            except csv.Error as error:
                if not is_tabbed:
                    raise InputError(
                        f"{self.name}, line {number}: a quote is not closed, or text follows a "
                        "closing quote. Put the whole cell in quotes, and write each quote inside "
                        'it twice ("").'
                    ) from error
                is_stray = True
            if is_stray:
                unread.extend(reversed(taken[1:]))
                del taken[1:]
                row = self._split(taken[0])
                reader = _reader(feed(), self.delimiter, True, self.padded)
            yield number, row
            number += len(taken)


def read_delimited(lines: Iterator[str], name: str, request: ColumnRequest) -> Table:
    lines = without_code_fence(lines)
    head = list(itertools.islice(lines, SAMPLE_ROWS))
    if head and re.match(r"__label__[^\s,;|]+ ", head[0]):  # fastText's lines are often named .csv.
        return read_fasttext(itertools.chain(head, lines), name)
    declared = re.fullmatch(r'"?sep=(.)"?[\s,;|]*', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = "\n"
    if not any(re.search(rf'[^\s"{DELIMITERS}]', line) for line in head):
        raise NoRowsError(f"{name} is empty. Give a file with a header and some rows.")
    delimiter = declared[1] if declared else guess_delimiter(head, usual_names(request))
    rows = _Splitter(head, delimiter, name).rows(itertools.chain(head, lines))
    return read_headed(rows, name, request, "line", delimiter)


def read_delimited_file(path: File, request: ColumnRequest) -> Table:
    lines = whole_lines(open_pieces(path, request.encoding), str(path))
    return read_delimited(lines, str(path), request)

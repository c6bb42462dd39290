"""Read CSV and TSV files. Cells stay strings: none is converted to a number or a date."""

import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator

from hf_agn import limits
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import File, open_line_pieces, whole_lines
from hf_agn.data.readers.dialects import (
    DELIMITERS,
    NO_DELIMITER,
    Dialect,
    choose_dialect,
    dialect_advice,
)
from hf_agn.data.readers.headers import (
    Row,
    TextLayout,
    count_known_names,
    expected_names,
    find_header,
    table_from_rows,
)
from hf_agn.data.readers.plain_texts import read_fasttext, without_code_fence
from hf_agn.data.readers.unsupported import check_first_lines
from hf_agn.data.table import SAMPLE_ROWS, NoRowsError, Table
from hf_agn.errors import InputError

logger = logging.getLogger(__name__)

# Both limits were set by hand, not tuned.
# How far a quote in a tab-separated file is followed before it is taken as a plain character.
MAX_LINES_IN_A_CELL = 1000
# The first lines are split once for each possible separator, so fewer are taken if they are long.
HEAD_CHARACTERS = 10**6


def _too_many_columns(name: str, line: int) -> InputError:
    """Return the error for a line that is past the limit on columns."""
    return limits.COLUMNS.refusal(f"{name}, line {line},", "Look for missing line breaks")


def take_head(lines: Iterator[str], name: str, taken: int = 0) -> list[str]:
    """Consume and return a file's first lines, from which its format is detected.

    Args:
        lines: The lines that have not been read yet.
        name: The file's name, for messages.
        taken: How many lines were read before, so that a message has the right line number.
    """
    head: list[str] = []
    size = 0
    most_cells = limits.max_row_parts()
    for line in itertools.islice(lines, SAMPLE_ROWS):
        head.append(line)
        if len(line) > most_cells and max(map(line.count, DELIMITERS)) > most_cells:
            raise _too_many_columns(name, taken + len(head))
        size += len(line)
        if size > HEAD_CHARACTERS and len(head) > 2:
            break
    return head


def is_a_table(head: list[str], request: ColumnRequest) -> bool:
    """Return whether a file's first lines are a delimited table, and not one text a line.

    They are if at least half the rows have as many cells as the header, if the header has known
    column names, or if they split at the separator that the user gave.
    """
    known = expected_names(request)
    dialect = choose_dialect(head, request)
    rows = dialect.filled_rows(head)
    header, *below = rows[find_header(rows, known) :] or [[]]
    if dialect.delimiter == NO_DELIMITER or len(header) == 1:
        return count_known_names(header, known) > 0
    if request.separator is not None:
        return True
    even = sum(len(row) == len(header) for row in below)
    # Half is a convention, not tuned.
    return 2 * even >= len(below) or (count_known_names(header, known) > 1 and even > 0)


def _is_padded(head: list[str], dialect: Dialect) -> bool:
    """Return whether spaces after a separator are padding, as in `a, b`, and not part of the cell.

    They are if every separator in `head`, the file's first lines, has a space after it, or if a
    quoted cell starts after such a space.
    """
    delimiter, quote = dialect
    rows = [row for row in dialect.reader(head, padded=False) if len(row) > 1]
    spaced = sum(all(cell.startswith(" ") for cell in row[1:]) for row in rows)
    cells = (cell for row in rows for cell in row if cell.startswith(" "))
    quoted_after_space = any(cell.lstrip(" ").startswith(quote) for cell in cells)
    has_doubled_quote = f"{delimiter} {quote}{quote}" in "".join(head)
    return spaced == len(rows) or (quoted_after_space and not has_doubled_quote)


class _Splitter:
    """Splits the lines of a delimited file into cells, and copes with stray quotes.

    Spreadsheets quote cells, but many programs do not. A quote in one of their texts would make
    `csv.reader` swallow the rows that follow it.

    Args:
        head: The file's first lines, which show what its rows look like.
        dialect: The separator and the quote.
        name: The file's name, for messages.
    """

    def __init__(self, head: list[str], dialect: Dialect, name: str) -> None:
        self.dialect = dialect
        self.delimiter = dialect.delimiter
        self.name = name
        self.padded = _is_padded(head, dialect)
        self.head = head
        plain = [self._split(line) for line in head if dialect.quote not in line]
        rows = dialect.filled_rows(head) or [[""]]
        self.width = Counter(map(len, rows)).most_common(1)[0][0]
        whole = [row for row in rows if len(row) == self.width and row in plain]
        # The values seen in the first and in the last column of rows that have no quotes.
        self.edge_values = [{row[side].strip() for row in whole} - {""} for side in (0, -1)]

    def _split(self, line: str) -> Row:
        """Split a line at every separator, ignoring quotes."""
        return line.rstrip("\r\n").split(self.delimiter)

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """Return whether lines that parse as one multi-line row are really one row each.

        That happens when two stray quotes look like a quoted cell. Each line must have enough cells
        and, unless tabs separate them, all must begin or all end with values that other rows do.
        """
        rows = list(map(self._split, lines))
        if self.width < 2 or any(len(row) < self.width for row in rows):
            return False
        # Commas are common in texts, so the rows must also begin or end as other rows do.
        return self.delimiter == "\t" or any(
            all(row[side].strip() in self.edge_values[side] for row in rows) for side in (0, -1)
        )

    def advice(self) -> str:
        """Return a sentence for error messages that suggests `--separator` or `--quote`."""
        return dialect_advice(self.dialect, self.head)

    def rows(self, lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
        """Yield each row's first line number and its cells. A quoted cell may span lines.

        After a stray quote, that line is split as if nothing were quoted, and parsing starts again
        on the next one.
        """
        number = 1
        is_tabbed = self.delimiter == "\t"
        longest = limits.max_row_characters()
        most_parts = limits.max_row_parts()
        most_columns = limits.COLUMNS.size
        unread: list[str] = []  # lines to parse again after a stray quote, last first
        taken: list[str] = []  # the lines of the current row

        def feed() -> Iterator[str]:
            """Yield the next lines to `csv.reader`, starting with any put back after a stray quote.

            Each is noted as a line of the current row. A row past the size limits is refused.
            """
            length = 0
            while (line := unread.pop() if unread else next(lines, None)) is not None:
                length = length + len(line) if taken else len(line)
                taken.append(line)
                if length > most_parts:  # The usual row needs none of these checks.
                    if length > longest or len(taken) > most_parts:
                        raise limits.row_too_long(f"{self.name}, line {number}")
                    if len(line) > most_parts and line.count(self.delimiter) > most_parts:
                        raise _too_many_columns(self.name, number)
                if is_tabbed and len(taken) > MAX_LINES_IN_A_CELL:
                    raise csv.Error
                yield line

        reader = self.dialect.reader(feed(), strict=True, padded=self.padded)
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
                        f"it twice ({self.dialect.quote * 2}). {self.advice()}"
                    ) from error
                is_stray = True
            if is_stray:
                unread.extend(reversed(taken[1:]))
                del taken[1:]
                row = self._split(taken[0])
                reader = self.dialect.reader(feed(), strict=True, padded=self.padded)
            if len(row) > most_columns:
                raise _too_many_columns(self.name, number)
            yield number, row
            number += len(taken)


def read_delimited(lines: Iterator[str], name: str, request: ColumnRequest) -> Table:
    """Read the lines of a CSV or TSV file as a table, detecting its dialect and header.

    Args:
        lines: The file's lines, with their endings.
        name: The file's name, for messages.
        request: The columns and reading options that the user gave.
    """
    lines = without_code_fence(lines)
    head = take_head(lines, name)
    check_first_lines(head, name)
    if head and re.match(r"__label__[^\s,;|]+ ", head[0]):  # fastText's lines are often named .csv.
        return read_fasttext(itertools.chain(head, lines), name)
    declared = re.fullmatch(r'"?sep=(.)"?[\s,;|]*', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = "\n"
    if not any(re.search(rf'[^\s"{DELIMITERS}]', line) for line in head):
        raise NoRowsError(f"{name} is empty. Give a file with a header and some rows.")
    dialect = choose_dialect(head, request, declared[1] if declared else None)
    splitter = _Splitter(head, dialect, name)
    rows = splitter.rows(itertools.chain(head, lines))
    layout = TextLayout(dialect.delimiter, splitter.advice)
    return table_from_rows(rows, name, request, "line", layout)


def read_delimited_file(path: File, request: ColumnRequest) -> Table:
    """Open a CSV or TSV file as a table."""
    lines = whole_lines(open_line_pieces(path, request.encoding), str(path))
    return read_delimited(lines, str(path), request)

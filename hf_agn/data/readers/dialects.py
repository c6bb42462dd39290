"""The separator and the quote of a CSV or TSV file: as the user gives them, or guessed."""

import csv
import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from hf_agn.data.columns import ColumnRequest, name_key
from hf_agn.data.readers.header_signs import NUMBER
from hf_agn.data.readers.headers import (
    Row,
    count_filled,
    count_known_names,
    expected_names,
    find_header,
)
from hf_agn.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = ",\t;|"
# Two characters that no text has: for a file of one column, and for one whose cells are not quoted.
NO_DELIMITER = "\uffff"
NO_QUOTE = "\ufffe"
SEPARATOR_NAMES = {
    "\\t": "\t",
    "tab": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}
QUOTE_NAMES = {"none": NO_QUOTE, "": NO_QUOTE}

# The largest value that every platform accepts. Rows are checked against `limits` instead.
csv.field_size_limit(2**31 - 1)


class Dialect(NamedTuple):
    """The characters that separate and quote the cells of a delimited file."""

    delimiter: str
    quote: str = '"'

    def reader(self, lines: Iterable[str], strict: bool = False, padded: bool = True) -> "Reader":
        """Return a `csv.reader` over `lines` in this dialect.

        Args:
            lines: The lines to parse.
            strict: Whether bad quoting raises `csv.Error`.
            padded: Whether to drop the spaces after a separator.
        """
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            skipinitialspace=padded,
            strict=strict,
        )

    def filled_rows(self, lines: Iterable[str]) -> list[Row]:
        """Parse `lines`, and return the rows that are not blank."""
        return [row for row in self.reader(lines) if count_filled(row)]


def _parse_character(given: object, names: dict[str, str], flag: str, examples: str) -> str | None:
    """Return the one character that a flag's value stands for, or `None` if it is not set.

    Args:
        given: The value as the user typed it.
        names: Words that stand for a character, such as "tab".
        flag: The flag's name, for the error message.
        examples: Valid values, for the error message.
    """
    if given is None:
        return None
    character = names.get(str(given).lower(), str(given))
    if len(character) != 1 or character.isalnum() or character in "\r\n\0":
        raise InputError(f'{flag} is "{given}". Give one character, such as {examples}.')
    return character


def given_dialect(request: ColumnRequest) -> tuple[str | None, str | None]:
    """Return the separator and the quote that the user gave, each as one character or `None`."""
    separator = _parse_character(request.separator, SEPARATOR_NAMES, "--separator", '";", or "tab"')
    quote = _parse_character(request.quote, QUOTE_NAMES, "--quote", '"\'", or "none"')
    if quote is not None and quote in f" {DELIMITERS}":
        raise InputError(f'--quote is "{quote}", which separates cells. Give another, or "none".')
    if separator == (quote or '"'):
        raise InputError("--separator and --quote are the same character. Change one of them.")
    return separator, quote


def _guess_delimiter(head: list[str], quote: str, known: Collection[str]) -> str:
    """Guess a file's separator: a comma, a tab, a semicolon or a pipe.

    The one that reveals the most known column names wins, and then the one that gives the most rows
    as wide as the header. A file of one column gets `NO_DELIMITER`, a character that no text has.

    Args:
        head: The file's first lines.
        quote: The quote character.
        known: The expected column names, in lower case and without spaces or punctuation.
    """

    def score(delimiter: str) -> tuple[bool, int, float, int]:
        """Return a sort key for how well `delimiter` splits the first lines. Higher is better.

        Its members are whether the result looks like a table, the number of expected names in the
        header, the share of rows as wide as the header, and the header's number of filled cells.
        """
        rows = Dialect(delimiter, quote).filled_rows(head) or [[""]]
        header, *below = rows[find_header(rows, known) :]
        even = sum(len(row) == len(header) for row in below) / len(below) if below else 1.0
        names = count_known_names(header, known)
        # A majority of even rows is a convention, not tuned.
        plausible = count_filled(header) > 1 and (names > 1 or even > 0.5 or header is rows[0])
        return plausible, names, even, count_filled(header)

    scores = {delimiter: score(delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    plausible, names, _, _ = scores[best]
    first_line = next((line for line in head if line.strip()), "")
    return best if plausible and (names or name_key(first_line) not in known) else NO_DELIMITER


def _is_single_quoted(head: list[str], dialect: Dialect) -> bool:
    """Return whether a file quotes its cells as in `1,'my card','billing'`.

    In `head`, its first lines, single quotes must enclose every cell below the first row, apart
    from numbers, blanks and NULL.
    """
    if "'" not in "".join(head):
        return False
    # With the text inside the quotes taken out, a line must have nothing but numbers left.
    rest = re.sub(r"'[^']*'", "'", "".join(head)).splitlines()[1:-1]
    cells = {cell.strip() for line in rest for cell in line.split(dialect.delimiter)}
    others = (cell for cell in cells if cell.strip("'") and cell != "NULL")
    return "'" in cells and all(map(NUMBER.fullmatch, others))


def choose_dialect(head: list[str], request: ColumnRequest, declared: str | None = None) -> Dialect:
    """Return a file's separator and quote: those that the user gave, or else a guess.

    Args:
        head: The file's first lines.
        request: The columns and reading options that the user gave.
        declared: The separator in the file's `sep=` line, if it has one. It replaces the guess.
    """
    separator, quote = given_dialect(request)
    separator = separator or declared

    def with_quote(quote: str) -> Dialect:
        """Return the dialect with this quote, and the given or guessed separator."""
        return Dialect(separator or _guess_delimiter(head, quote, expected_names(request)), quote)

    if quote is not None:
        return with_quote(quote)
    if separator != "'" and any(line.rstrip().endswith("'") or line[:1] == "'" for line in head):
        single = with_quote("'")
        if single.delimiter != NO_DELIMITER and _is_single_quoted(head, single):
            return single
    return with_quote('"')


def dialect_advice(dialect: Dialect, head: list[str]) -> str:
    """Return a sentence for error messages that suggests `--separator` or `--quote`.

    It gives their values if single quotes would split `head`, the file's first lines, evenly.
    """
    if dialect.quote == '"':
        for delimiter in dict.fromkeys(dialect.delimiter + DELIMITERS):
            widths = set(map(len, Dialect(delimiter, "'").filled_rows(head)))
            opens_a_cell = re.search(f"(?m)(^|{re.escape(delimiter)}) *'", "".join(head))
            if opens_a_cell and len(widths) == 1 and widths != {1}:
                shown = "tab" if delimiter == "\t" else delimiter
                return f'If single quotes enclose cells, give --separator "{shown}" --quote "\'".'
    return "If the separator or the quote is another character, give --separator or --quote."

"""Feature columns, and the tokens that stand for their cells in a model's text.

A cell is written as one token, such as `⟦channel=phone⟧` or `⟦amount=100_to_250⟧`. A text opens
with a line of them. The tokenizer has a token for each known value, so a model needs no other
input. The opening bracket is taken out of what users write, so that they cannot forge a cell.
"""

import bisect
import functools
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from hf_agn.task.numbers import parse_number

OPEN = "\N{MATHEMATICAL LEFT WHITE SQUARE BRACKET}"
CLOSE = "\N{MATHEMATICAL RIGHT WHITE SQUARE BRACKET}"
CELL_TOKEN = re.compile(f"{OPEN}([^\\s={OPEN}{CLOSE}]++)=([^\\s{OPEN}{CLOSE}]++){CLOSE}")
LINE_OF_CELLS = re.compile(f"(?:{CELL_TOKEN.pattern})++\n")
NOT_IN_A_TOKEN = re.compile(f"[\\s\x00-\x1f{OPEN}{CLOSE}]+")
LONGEST_VALUE = 80  # in characters. Set by hand: a category is told by far fewer.


def value_key(written: str) -> str:
    """Return the form that all spellings of a value share: `Web Form` gives `web_form`."""
    start = unicodedata.normalize("NFKC", written.strip()[: 2 * LONGEST_VALUE]).casefold()
    key = NOT_IN_A_TOKEN.sub("_", start)[:LONGEST_VALUE]
    return re.sub(r"^(-?[0-9]+)\.00?$", r"\1", key)


@dataclass(frozen=True)
class Feature:
    """A column that is not prose, and the values of it that a model knows.

    Attributes:
        name: The column's name.
        values: The known categories and ranges. With none, the column has not been learnt yet, and
            every cell is written as it is.
        edges: For a column of numbers, where each range after the first begins, ascending.
        decimal_mark: How its training rows write numbers, which decides what `1,234` is.
    """

    name: str
    values: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    decimal_mark: str = "."

    def is_in_range(self) -> bool:
        """Return whether this could have been learnt: it has values, and its edges ascend."""
        ascend = list(self.edges) == sorted(self.edges)
        return bool(self.values) and ascend and self.decimal_mark in (".", ",")

    @functools.cached_property
    def key(self) -> str:
        """The column's name as its tokens spell it."""
        return NOT_IN_A_TOKEN.sub("_", self.name).replace("=", "_") or "_"

    @functools.cached_property
    def _known(self) -> frozenset[str]:
        """The known values, as a set."""
        return frozenset(self.values)

    def value_of(self, written: str) -> str:
        """Return a cell's category, or for a number the name of its range, such as `100_to_250`."""
        key = value_key(written)
        number = parse_number(key, self.decimal_mark) if self.edges else None
        if number is None:
            return key
        place = bisect.bisect(self.edges, number)
        if place == 0:
            return f"under_{self.edges[0]:.12g}"
        if place == len(self.edges):
            return f"from_{self.edges[-1]:.12g}"
        return f"{self.edges[place - 1]:.12g}_to_{self.edges[place]:.12g}"

    def _spelled(self, value: str) -> str:
        """Return the token of a category or range."""
        return f"{OPEN}{self.key}={value}{CLOSE}"

    def token(self, written: str) -> str:
        """Return a cell's token, or "" if it is empty or its value is unknown."""
        value = self.value_of(written)
        is_known = value in self._known if self.values else bool(value)
        return self._spelled(value) if is_known else ""

    @property
    def tokens(self) -> list[str]:
        """The tokens of all the known values."""
        return list(map(self._spelled, self.values))


def escaped(text: str) -> str:
    """Return a user's text with the bracket that opens a cell's token replaced by a plain one."""
    return text.replace(OPEN, "[")


def line_of_cells(tokens: Iterable[str]) -> str:
    """Return the line that opens a text with these cells' tokens, or "" if there are none."""
    line = "".join(tokens)
    return f"{line}\n" if line else ""


def split_cells(text: str) -> tuple[str, str]:
    """Split a model's text into its opening line of cell tokens, which may be "", and the rest."""
    line = LINE_OF_CELLS.match(text) if text.startswith(OPEN) else None
    return ("", text) if line is None else (line[0], text[line.end() :])

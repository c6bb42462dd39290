"""The sizes past which an input is refused. An environment variable raises each.

Unless a comment gives a reason, a default was set by hand, well above ordinary use.
"""

import math
import os
from typing import NamedTuple

from hf_agn.errors import InputError


class Limit(NamedTuple):
    """A size limit that the user can change with an environment variable.

    Attributes:
        variable: The name of that variable.
        default: The limit in `unit`, if the variable is not set.
        unit: What the user counts in, such as "MB".
        scale: How many of the code's units, such as bytes, make one `unit`.
    """

    variable: str
    default: int
    unit: str
    scale: int = 1

    @property
    def size(self) -> int:
        """The limit from its environment variable or default, in base units: bytes for MB."""
        typed = os.environ.get(self.variable) or str(self.default)
        try:
            number = float(typed)
        except ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            raise InputError(f"{self.variable} is {typed!r}. Give a number of {self.unit}.")
        return math.ceil(number * self.scale)

    def refusal(self, subject: str, advice: str) -> InputError:
        """Return the error for an input that is past this limit.

        Args:
            subject: What is too large, such as "rows.csv, line 3: the text".
            advice: A way out besides raising the limit, such as "Shorten it".
        """
        return InputError(
            f"{subject} is past the limit of {self.size / self.scale:,.10g} {self.unit}. "
            f"{advice}, or raise the limit with the environment variable {self.variable}."
        )


TEXT = Limit("HF_AGN_MAX_TEXT_MB", 10, "MB", 10**6)
LABELS = Limit("HF_AGN_MAX_LABELS", 10_000, "labels")
JSON_DEPTH = Limit("HF_AGN_MAX_JSON_DEPTH", 100, "levels")
# A sheet has at most 16,384 columns and 1,048,576 rows, and may be saved with all the empty ones.
COLUMNS = Limit("HF_AGN_MAX_COLUMNS", 20_000, "columns")
BLANK_LINES = Limit("HF_AGN_MAX_BLANK_LINES", 1_100_000, "blank lines")
# Texts pack to about a quarter of their size. One repeated character packs to a thousandth.
PACKING_RATIO = Limit("HF_AGN_MAX_PACKING_RATIO", 300, "times its packed size")
# Rasa writes all the examples of an intent as one value, or else takes a few for each example.
YAML_VALUES = Limit("HF_AGN_MAX_YAML_VALUES", 200_000, "values")
MAIL = Limit("HF_AGN_MAX_MAIL_MB", 200, "MB", 10**6)
COUNT_TABLE = Limit("HF_AGN_MAX_TABLE_GB", 2, "GB", 10**9)
REQUEST = Limit("HF_AGN_MAX_REQUEST_MB", 5, "MB", 10**6)
REQUEST_TEXTS = Limit("HF_AGN_MAX_REQUEST_TEXTS", 1000, "texts")
EXPLAINED_TEXTS = Limit("HF_AGN_MAX_EXPLAINED_TEXTS", 10, "texts")
# Past these two a server is overloaded, and says so.
WAITING = Limit("HF_AGN_MAX_WAITING_MB", 50, "MB", 10**6)
WAITING_TEXTS = Limit("HF_AGN_MAX_WAITING_TEXTS", 4000, "texts")
# Past this one nothing is refused: the frozen layers then run again in each epoch.
ENCODER_CACHE = Limit("HF_AGN_MAX_CACHE_GB", 4, "GB", 10**9)

# No limit is this low, so shorter texts need no check.
SHORT_TEXT = 250


def check_text(text: str, place: str) -> None:
    """Raise an `InputError` if a text is too large, which by default is over 10 MB.

    `place` says in the message where the text is, such as "rows.csv, line 3".
    """
    if len(text) > SHORT_TEXT and len(text.encode(errors="replace")) > TEXT.size:
        raise TEXT.refusal(f"{place}: the text", "Shorten it")


def max_row_characters() -> int:
    """Return the most characters that one row of a file may have."""
    # Set by hand: room for a text at the limit with its escapes, and for other columns.
    return 4 * TEXT.size


def max_row_parts() -> int:
    """Return the most lines, separators or XML tags that one row may have."""
    # Set by hand: one for each ten bytes of a text, or five for each column.
    return max(TEXT.size // 10, 5 * COLUMNS.size)


def row_too_long(place: str) -> InputError:
    """Return the error for a file's row with too many characters, lines, separators or tags.

    `place` says in the message where the row is, such as "rows.csv, line 3".
    """
    return TEXT.refusal(f"{place}: the row", "Look for a missing quote or line break")

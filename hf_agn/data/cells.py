"""Special types of cell, and converting any cell to text or to a parsed value."""

import ast
import json
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, Self

SPREADSHEET_ERROR = "a spreadsheet's error"
ERROR_VALUES = {
    *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#BEZUG!", "#WERT!", "#N/D", "#N/B", "#¡REF!", "#¡VALOR!", "#VALEUR!"),
}
# An object with one of these keys describes one answer, and its keys are no labels.
FIELD_NAMES = {"label", "confidence", "probability", "score"}
WRITTEN_VALUE = re.compile(r"\s*(\[.*\]|\{.*\})\s*", re.DOTALL)
# A longer cell is not tried as a list or an object. Set by hand, to bound the cost of parsing.
MAX_PARSED_CHARACTERS = 100_000
# Each value of a feature column takes a token of the window. Set by hand.
MOST_LISTED_VALUES = 8


class Unusable(str):
    """A cell that gives no text or label, such as a rejected annotation.

    Its row is left out and counted under `reason`. As a `str` it is written back unchanged.
    """

    reason: str  # completes "left out 3 rows with ..."

    def __new__(cls, written: str, reason: str) -> Self:
        cell = super().__new__(cls, written)
        cell.reason = reason
        return cell


class WrittenNumber(float):
    """A float from JSON that keeps its original digits in `written`."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number


class Formatted(NamedTuple):
    """A workbook's number or date, with the format in which it is shown."""

    value: object
    number_format: str

    def plain(self) -> object:
        """Return a workbook cell's value, padded to a string if its number format is all zeros.

        501 in the format `00000` gives "00501", as a postcode needs.
        """
        if type(self.value) is int and re.fullmatch("00+", self.number_format):
            return str(self.value).zfill(len(self.number_format))
        return self.value


class Choices(list[object]):
    """The options that were selected in a labelling tool.

    Unlike a plain list, it makes a task multi-label only if some row has more than one.
    """


def valid_unicode(text: str) -> str:
    """Replace lone surrogates (half an emoji), which JSON allows but UTF-8 does not."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cell_text(value: object) -> str:
    """Convert a cell to the text that a person would type for it, such as "3" for 3.0.

    `None`, NaN and cells marked as unusable, such as a rejected annotation, give "". The strings
    "NA" and "null" stay as they are.
    """
    if type(value) is str:
        return valid_unicode(value)
    if value is None or isinstance(value, Unusable):
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, Formatted):
        return cell_text(value.plain())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | list | dict):
        return valid_unicode(json.dumps(value, ensure_ascii=False, default=str))
    return valid_unicode(str(value))


def cell_values(cell: object) -> list[str]:
    """Return the non-empty values in a feature column's cell: one, or the first few of a list.

    A number gets a fourth decimal where three could be taken for thousands, as in `1.250`.
    """
    parsed = parsed_cell(cell)
    values = []
    for item in parsed[:MOST_LISTED_VALUES] if isinstance(parsed, list) else [cell]:
        text = cell_text(item).strip()
        is_number = isinstance(item.value if isinstance(item, Formatted) else item, float | Decimal)
        values.append(f"{text}0" if is_number and re.search(r"\.\d{3}$", text) else text)
    return list(filter(None, values))


def objects_in(value: object) -> list[dict[str, Any]]:
    """Return the dicts in a list, or an empty list if `value` is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _as_python_literal(text: str) -> str:
    """Rewrite a printed NumPy array as a Python literal, with commas between its items."""
    text = re.sub(r"\b(?:array|list)\((\[[^\[\]]*\])(?:,\s*dtype=[^()]+)?\)", r"\1", text)
    has_commas = "," in re.sub(r"'[^']*'|\"[^\"]*\"", "", text)
    text = re.sub(r"\]\s+\[", "],[", text)
    if has_commas or not text.startswith("["):
        return text
    if "'" in text:  # Python would join two strings that have no comma between them.
        return re.sub(r"(?<=['\"])\s+(?=['\"])", ",", text)
    return re.sub(r"(?<=[\w.])\s+(?=\w)", ",", text)


def parsed_cell(cell: object) -> object:
    """Parse a string that holds a JSON or Python list or dict. Return other cells unchanged."""
    if (
        type(cell) is not str
        or len(cell) > MAX_PARSED_CHARACTERS
        or not WRITTEN_VALUE.fullmatch(cell)
    ):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        value = ast.literal_eval(_as_python_literal(cell.strip()))
        return value if isinstance(value, list | dict) else cell
    return cell


def label_scores(value: object) -> dict[str, float | None] | None:
    """Read a dict as a score from 0 to 1 for each label, as in spaCy's `cats`.

    Returns:
        The scores, with `None` for an empty one. `None` if `value` is not such a dict.
    """
    scores = value.get("cats", value) if isinstance(value, dict) else None
    if not isinstance(scores, dict) or (scores is value and scores.keys() & FIELD_NAMES):
        return None
    known = {name: score if cell_text(score) else None for name, score in scores.items()}
    given = [score for score in known.values() if score is not None]
    return known if all(isinstance(s, int | float) and 0 <= s <= 1 for s in given) else None

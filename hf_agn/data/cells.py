"""A cell's value, and the text that it stands for."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple, Self

SPREADSHEET_ERROR = "a spreadsheet's error"
ERROR_VALUES = {
    *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#BEZUG!", "#WERT!", "#N/D", "#N/B", "#¡REF!", "#¡VALOR!", "#VALEUR!"),
}
# An object with one of these keys describes one answer, and its keys are no labels.
FIELD_NAMES = {"label", "confidence", "probability", "score"}
WRITTEN_VALUE = re.compile(r"\s*(\[.*\]|\{.*\})\s*", re.DOTALL)


class Unusable(str):
    """A cell with no text or label in it, such as a rejected one. It is written back as it is."""

    reason: str  # completes "left out 3 rows with ..."

    def __new__(cls, written: str, reason: str) -> Self:
        cell = super().__new__(cls, written)
        cell.reason = reason
        return cell


class WrittenNumber(float):
    """A number from JSON, with all its digits."""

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
        """The value, unless leading zeros make it a code, such as a postcode."""
        if type(self.value) is int and re.fullmatch("00+", self.number_format):
            return str(self.value).zfill(len(self.number_format))
        return self.value


class Choices(list[object]):
    """What was ticked in a labelling tool. If no row has more than one, each row has one label."""


def valid_unicode(text: str) -> str:
    """Replace half an emoji, which JSON can hold but neither UTF-8 nor a tokenizer can."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cell_text(value: object) -> str:
    """A cell as a person would type it. Only a true null is empty: "NA" and "null" are texts."""
    if type(value) is str:
        return valid_unicode(value)
    if value is None or isinstance(value, Unusable):
        return ""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, Formatted):
        return cell_text(value.plain())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | list | dict):
        return valid_unicode(json.dumps(value, ensure_ascii=False, default=str))
    return valid_unicode(str(value))


def objects_in(value: object) -> list[dict[str, Any]]:
    """The objects in a JSON list. Any other value has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _as_python_literal(text: str) -> str:
    """Put back what NumPy leaves out when it prints an array: the commas between its items."""
    text = re.sub(r"\b(?:array|list)\((\[[^\[\]]*\])(?:,\s*dtype=[^()]+)?\)", r"\1", text)
    has_commas = "," in re.sub(r"'[^']*'|\"[^\"]*\"", "", text)
    text = re.sub(r"\]\s+\[", "],[", text)
    if has_commas or not text.startswith("["):
        return text
    if "'" in text:  # Python would join two strings that have no comma between them.
        return re.sub(r"(?<=['\"])\s+(?=['\"])", ",", text)
    return re.sub(r"(?<=[\w.])\s+(?=\w)", ",", text)


def parsed_cell(cell: object) -> object:
    """A list or an object that was saved into a cell as text, or else the cell."""
    if type(cell) is not str or len(cell) > 100_000 or not WRITTEN_VALUE.fullmatch(cell):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        value = ast.literal_eval(_as_python_literal(cell.strip()))
        return value if isinstance(value, list | dict) else cell
    return cell


def label_scores(value: object) -> dict[str, float | None] | None:
    """A score from 0 to 1 for each label, as in spaCy's `cats`. `None` for any other value."""
    scores = value.get("cats", value) if isinstance(value, dict) else None
    if not isinstance(scores, dict) or (scores is value and scores.keys() & FIELD_NAMES):
        return None
    known = {name: score if cell_text(score) else None for name, score in scores.items()}
    given = [score for score in known.values() if score is not None]
    return known if all(isinstance(s, int | float) and 0 <= s <= 1 for s in given) else None

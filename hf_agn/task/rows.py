"""The types of a row's text and label, and small functions on them."""

import re
from collections.abc import Sequence

from hf_agn.task.features import OPEN, split_cells

Text = str | tuple[str, str]  # one text, or a pair
Label = str | list[str]  # one label, or a row's set of labels

BLANK = ""  # the name of the label that `--none-label ""` gives to rows without one
ONLY_INVISIBLE = re.compile(r"[\s\x00-\x1f\xad\u200b-\u200f\u2060\ufeff]*")


def halves(text: Text) -> tuple[str, ...]:
    """Return the two texts of a pair, or a single text as a tuple of one."""
    return (text,) if isinstance(text, str) else text


def from_halves(parts: Sequence[str]) -> Text:
    """Turn a sequence of one string into that text, and one of two into a pair."""
    return parts[0] if len(parts) == 1 else (parts[0], parts[1])


def cells_of(text: Text) -> str:
    """Return the line of feature columns' tokens that opens a model's text or pair, or ""."""
    return split_cells(halves(text)[0])[0]


def without_cells(text: Text) -> Text:
    """Return a model's text or pair without the line of feature columns' tokens that opens it."""
    return split_cells(text)[1] if isinstance(text, str) else (split_cells(text[0])[1], text[1])


def with_cells(line: str, text: Text) -> Text:
    """Return a text or pair with a line of feature columns' tokens put before it."""
    return line + text if isinstance(text, str) else (line + text[0], text[1])


def is_empty(text: Text) -> bool:
    """Return whether a text, or both halves of a pair, have no visible character but its cells."""
    whole = text if isinstance(text, str) else "".join(text)
    if whole[:1] == OPEN:
        whole = split_cells(whole)[1]
    return ONLY_INVISIBLE.fullmatch(whole) is not None


def names_in(label: Label) -> Sequence[str]:
    """Return a row's label names as a sequence, whether it has one label or several."""
    return (label,) if isinstance(label, str) else label


def shown(label: str) -> str:
    """Return a label's name for a person to read: `(none)` for the blank one."""
    return "(none)" if label == BLANK else label

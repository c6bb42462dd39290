"""Finding the text and the label among a table's columns."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hf_agn.errors import InputError, listing
from hf_agn.tables.table import Table, cell_text

TEXT_NAMES = (
    *("text", "texts", "sentence", "review", "message", "body", "content", "comment", "subject"),
    *("description", "question", "query", "utterance", "tweet", "document", "title", "summary"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "category", "sentiment", "intent", "target", "topic", "tag"),
    *("rating", "stars"),
)


class NoLabelsError(InputError):
    """The rows have no labels, as in the hidden test split of a competition."""


@dataclass(frozen=True)
class ColumnRequest:
    """The columns that the user named, and those that a model was trained on."""

    text: Sequence[str] = ()
    label: str | None = None
    usual_text: Sequence[str] = ()
    usual_label: str | None = None

    def names(self) -> list[str]:
        return [
            name for name in (*self.text, self.label, *self.usual_text, self.usual_label) if name
        ]


def name_key(name: str) -> str:
    """Ignore case, spaces, punctuation, and the number that tells twin headers apart."""
    plain = unicodedata.normalize("NFKC", re.sub(r" \(\d+\)$", "", name)).casefold()
    return re.sub(r"[\W_]+", "", plain) or plain


def _matches(table: Table, name: str) -> list[str]:
    if name in table.columns:
        return [name]
    return [column for column in table.columns if name_key(column) == name_key(name)]


def _only(table: Table, candidates: list[str], role: str, name: str) -> str:
    if len(candidates) == 1:
        return candidates[0]
    problem = f'has no column named "{name}"'
    if candidates:
        problem = f"has several columns that could be the {role}: {listing(candidates)}"
    kind = NoLabelsError if role == "label" and not candidates else InputError
    raise kind(
        f"{table.name} {problem}. Its columns are: {listing(table.columns)}.\n"
        f"Choose one with --{role}-column."
    )


def _values(table: Table, column: str) -> list[str]:
    return [text for row in table.sample if (text := cell_text(row.cells.get(column)).strip())]


def _holds_prose(values: list[str]) -> bool:
    # Scripts without spaces have no words to count, but neither are they ASCII.
    wordy = sum(
        len(text.split()) >= 3 or (len(text) >= 8 and not text.isascii()) for text in values
    )
    return wordy > len(values) / 2 and len(set(values)) > len(values) / 2


def _holds_categories(values: list[str]) -> bool:
    return len(set(values)) <= len(values) / 2


def _holds_ids(column: str, values: list[str]) -> bool:
    numbered = all(text.isdecimal() for text in values) and len(values) > 2
    return name_key(column) == "id" or (numbered and len(set(values)) == len(values))


def _infer(
    table: Table,
    role: str,
    names: Sequence[str],
    fits: Callable[[list[str]], bool],
    taken: Sequence[str],
) -> str:
    """The role's own name wins, then its usual names, then what the first rows look like."""
    free = [column for column in table.columns if column not in taken]
    values = {column: _values(table, column) for column in free}
    filled = [column for column in free if values[column]]
    if len(table.columns) > 1:
        filled = [column for column in filled if not _holds_ids(column, values[column])]
    candidates = (
        [column for column in free if name_key(column) == role]
        or [column for column in free if name_key(column) in names]
        or (filled if len(filled) == 1 else [c for c in filled if fits(values[c])])
    )
    return _only(table, candidates, role, role)


def choose_text_columns(table: Table, request: ColumnRequest) -> list[str]:
    usual = request.usual_text if all(_matches(table, name) for name in request.usual_text) else ()
    if names := request.text or usual:
        return [_only(table, _matches(table, name), "text", name) for name in names]
    label = _matches(table, request.label) if request.label else []
    named_label = [column for column in table.columns if name_key(column) in LABEL_NAMES]
    return [_infer(table, "text", TEXT_NAMES, _holds_prose, taken=label or named_label)]


def choose_label_column(table: Table, request: ColumnRequest, text_columns: Sequence[str]) -> str:
    usual = request.usual_label if _matches(table, request.usual_label or "") else None
    name = request.label or usual
    if name is None:
        return _infer(table, "label", LABEL_NAMES, _holds_categories, taken=text_columns)
    column = _only(table, _matches(table, name), "label", name)
    if column in text_columns:
        raise InputError(
            f'"{column}" cannot be both the text and the label. Change --text-column or '
            "--label-column."
        )
    return column

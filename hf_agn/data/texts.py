"""Building the text that a model reads from a record's cells.

Files, frames, records and requests all come this way, so they cannot disagree.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from hf_agn import limits
from hf_agn.data.cells import cell_text, cell_values, valid_unicode
from hf_agn.data.dotted import value_at
from hf_agn.data.frames import plain_value
from hf_agn.data.markup import without_markup
from hf_agn.data.table import Cells, Record, Table, name_key
from hf_agn.errors import InputError, listing
from hf_agn.task import Columns, Text, from_halves, halves, with_cells
from hf_agn.task.features import Feature, escaped, line_of_cells

TEXT = "text"
TEXT_PAIR = "text_pair"
TEXT_NAMES = (
    *("text", "texts", "sentence", "review", "message", "body", "content", "comment", "subject"),
    *("description", "question", "query", "utterance", "tweet", "document", "title", "summary"),
)
_ABSENT = object()


class NotTextError(InputError):
    """Raised for a cell that cannot be part of a text: a list, a dict or binary data."""


@dataclass(frozen=True)
class TextColumns:
    """The columns that make a row's text, and how they are read.

    Args:
        first: The columns that are joined by line breaks.
        second: The column of the second text of a pair.
        html_to_text: Whether a cell of HTML becomes the text that a reader sees.
        missing: Those of `first` and `features` that were not found. A later row of a JSON file
            may have them.
        features: The feature columns, by their names in this table or record.
    """

    first: list[str]
    second: str | None = None
    html_to_text: bool = False
    missing: Sequence[str] = ()
    features: Mapping[str, Feature] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The names of all the text columns, including that of a pair's second text."""
        return self.first if self.second is None else [*self.first, self.second]

    @property
    def found(self) -> list[str]:
        """The columns that are joined to make the (first) text, without any that the data lacks."""
        return [name for name in self.first if name not in self.missing]

    def with_features(self, features: Sequence[Feature], columns: Collection[str]) -> Self:
        """Return these columns with a model's features, each found among `columns` or missing."""
        found = [(_column_named(feature.name, columns), feature) for feature in features]
        missing = [feature.name for column, feature in found if column is None]
        named = {column or feature.name: feature for column, feature in found}
        return replace(self, features=named, missing=[*self.missing, *missing])

    def add_cells(self, text: Text, cells: Cells) -> Text:
        """Put the tokens of a row's feature columns before its text, and escape any in the text."""
        if not self.features:
            return text
        tokens = (
            feature.token(value)
            for column, feature in self.features.items()
            for value in cell_values(cell_in(cells, column))
        )
        safe = from_halves(list(map(escaped, halves(text))))
        return with_cells(line_of_cells(dict.fromkeys(tokens)), safe)

    def text_of(self, cells: Cells, place: str) -> Text:
        """Join a row's text columns into its text, or a pair. `place` names the row in an error."""
        text = self._joined(cells, self.first, place)
        return text if self.second is None else (text, self._joined(cells, [self.second], place))

    def read(self, table: Table, record: Record) -> Text:
        """Return the text that a model reads for a table's row, with any feature columns."""
        return self.add_cells(self.read_prose(table, record), record.cells)

    def read_prose(self, table: Table, record: Record) -> Text:
        """Return the text of a table's row, without its feature columns."""
        cell = record.cells.get(self.first[0])
        is_one_cell = len(self.first) == 1 and self.second is None
        if is_one_cell and type(cell) is str and len(cell) <= limits.SHORT_TEXT and "<" not in cell:
            return valid_unicode(cell)  # The usual row needs none of the checks.
        try:
            return self.text_of(record.cells, table.place(record.number))
        except NotTextError as error:
            raise InputError(f"{error} Choose another column with --text-column.") from None

    def _joined(self, cells: Cells, names: Sequence[str], place: str) -> str:
        """Join a row's non-empty cells in the columns `names` by line breaks.

        HTML becomes its visible text, if that is on. A list, a dict, binary data or too long a text
        raises an error that names the row by `place`.
        """
        parts = []
        for name in names:
            cell = cells.get(name)
            is_binary = isinstance(cell, bytes) and "\ufffd" in cell.decode(errors="replace")
            if is_binary or isinstance(cell, list | dict):
                kind = "list" if isinstance(cell, list) else type(cell).__name__
                raise NotTextError(f'{place}: "{name}" holds a {kind}, not a text.')
            parts.append(cell_text(cell))
        limits.check_text("\n".join(filter(None, parts)), place)
        if self.html_to_text:
            parts = list(map(without_markup, parts))
        return "\n".join(filter(None, parts))

    def missing_message(self, place: str) -> str:
        """Return the warning that a table or a record lacks some of the model's columns."""
        message = (
            f"{place} lacks {listing(self.missing)}, which the model was trained with, so its "
            "answers may be worse."
        )
        if self.found == self.first:
            return message
        return f"{message} The text is made from {listing(self.found)}."

    def __str__(self) -> str:
        paired = "" if self.second is None else f", paired with {self.second},"
        return listing(self.found) + paired


def _column_named(name: str, columns: Collection[str]) -> str | None:
    """Return the column called `name`, ignoring case and punctuation if need be, or `None`."""
    if name in columns:
        return name
    return next((column for column in columns if name_key(column) == name_key(name)), None)


def cell_in(cells: Cells, name: str) -> object:
    """Return a row's cell by its column's name, which may be dotted or spelt a little otherwise."""
    column = _column_named(name, cells)
    return value_at(cells, name, None) if column is None else cells[column]


def _substitute_column(missing: str, unused: Collection[str]) -> str | None:
    """Return an unused column to read in place of a missing text column, or `None`.

    A column called `text` wins. Otherwise one common name for a text may replace another, as
    `message` does `body`, if only one unused column has such a name.
    """
    if plain := _column_named(TEXT, unused):
        return plain
    usual = [column for column in unused if name_key(column) in TEXT_NAMES]
    return usual[0] if len(usual) == 1 and name_key(missing) in TEXT_NAMES else None


def _pair_column(own: Columns, columns: Collection[str]) -> str | None:
    """Return which of `columns` holds the second text of a pair, or `None`.

    It is the one that the model was trained on, as `own` records, or else `text_pair`. A model that
    was trained on named columns of single texts gets `None`.
    """
    if own.pair is not None:
        return _column_named(own.pair, columns) or _column_named(TEXT_PAIR, columns)
    return None if own.text else _column_named(TEXT_PAIR, columns)


def match_columns(own: Columns, columns: Collection[str]) -> TextColumns | None:
    """Find the text columns that a model was trained on (`own`) among the available `columns`.

    Those that are present are used, in the model's order. If none is, a column called `text` is.

    Returns:
        The columns to read, or `None` if no text is found. If only a pair's second text is missing,
        the result's `second` is `None`.
    """
    second = _pair_column(own, columns)
    matches = {name: _column_named(name, columns) for name in own.text}
    if not any(matches.values()):
        text = _column_named(TEXT, columns)
        if text is None or text == second:
            return None
        return TextColumns([text], second, own.html_to_text)
    first: list[str] = []
    missing = []
    for name, column in matches.items():
        if column is None:
            taken = {*matches.values(), *first, second, own.label, own.group}
            taken.update(_column_named(feature, columns) for feature in own.feature_names)
            column = _substitute_column(name, [other for other in columns if other not in taken])
        if column is None:
            missing.append(name)
        first.append(column or name)
    return TextColumns(first, second, own.html_to_text, missing)


def read_record(record: Mapping[Any, object], own: Columns, place: str) -> tuple[Text, TextColumns]:
    """Return a single record's text, and the columns that it was made from.

    Args:
        own: The columns that the model was trained on.
        place: Names the record in an error.
    """
    cells = {str(name): plain_value(value) for name, value in record.items()}
    for name in (*own.text, own.pair or "", *own.feature_names):
        if "." in name and (value := value_at(cells, name, _ABSENT)) is not _ABSENT:
            cells[name] = value
    columns = match_columns(own, cells)
    if columns is None or (own.pair is not None and columns.second is None):
        lacking = (own.text or [TEXT]) if columns is None else [own.pair]
        raise InputError(
            f"{place} has no {listing(lacking)}. Its keys are: {listing(cells) or 'none'}. Name "
            "its text as the model's column is named."
        )
    if own.features:
        columns = columns.with_features(own.features, cells)
    return columns.add_cells(columns.text_of(cells, place), cells), columns


def read_raw(text: str, own: Columns, place: str) -> str:
    """Return a text with valid Unicode, and with HTML made plain if the model was trained so.

    This is what a file's cell goes through. Too long a text raises an error.

    Args:
        own: The model's columns, which say whether HTML is converted.
        place: Names the text in an error.
    """
    limits.check_text(text, place)
    text = valid_unicode(text)
    if own.html_to_text:
        text = without_markup(text)
    return escaped(text) if own.features else text

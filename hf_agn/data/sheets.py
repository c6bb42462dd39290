"""The sheet that `review` writes, and reading the decisions that a person has put in it.

A spreadsheet may sort the rows and rewrite ids and labels that look like numbers. So each row has
a key of letters: one part made from its words and its label, and one from its numbers.
"""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Collection

from hf_agn.data.cells import Choices, Unusable, cell_text
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.identity import fingerprint, numbers_identity, text_identity
from hf_agn.data.labels import label_key
from hf_agn.data.table import Cells, Record, Table
from hf_agn.errors import InputError, listing
from hf_agn.task import BLANK, Label, Text, from_halves, halves, names_in, shown
from hf_agn.utils.escaping import is_formula

logger = logging.getLogger(__name__)

KEY = "key"
DECISION = "decision"
REMOVE = "(remove)"
FEATURE = "column: "  # before the name of a feature column, which may be one of the sheet's own
BAR = "|"  # between several labels
LABELLED = "row"
NEW = "new"
KEY_FORM = re.compile(rf"({LABELLED}|{NEW})-[a-j]+(?P<numbers>-[a-j]+)?")
AS_LETTERS = str.maketrans("0123456789", "abcdefghij")
UNDECIDED = Unusable("", "no decision")
REMOVED = Unusable("", f"the decision {REMOVE}")
# These say something about a label, and are none.
REMARKS = {
    "ok",
    "okay",
    "yes",
    "y",
    "no",
    "n",
    "x",
    "keep",
    "correct",
    "right",
    "wrong",
    "agree",
    "accept",
    "reject",
    "skip",
    "remove",
    "delete",
    "?",
    "\u2713",
    "\u2714",
}
# A new label that is this similar to a known one, by difflib's ratio, may be a typo. Set by hand.
TYPO_SIMILARITY = 0.85
# The lengths of a key's two parts. They were set by hand, and existing sheets depend on them.
WORDS_PART_LENGTH = 14
NUMBERS_PART_LENGTH = 8


def _letters(number: int, max_length: int) -> str:
    """Write a number's last `max_length` digits as the letters a to j."""
    return str(number % 10**max_length).translate(AS_LETTERS)


def _numbers_part(text: Text) -> str:
    """Return a dash and a hash, in letters, of a text's numbers. It ends a sheet row's id."""
    return f"-{_letters(numbers_identity(text), NUMBERS_PART_LENGTH)}"


def row_key(text: Text, label: Label | None) -> str:
    """Return the id that ties a review sheet's row to the data: a hash of its text and its label.

    It is written in letters, so that a spreadsheet leaves it alone. It starts with `new-` if
    `label` is `None`, and otherwise with `row-`.
    """
    names = sorted(map(label_key, names_in(label or [])))
    words = _letters(
        fingerprint(f"{text_identity(text)} {list(filter(None, names))}"), WORDS_PART_LENGTH
    )
    return f"{NEW if label is None else LABELLED}-{words}{_numbers_part(text)}"


def as_cell(label: Label) -> str:
    """Format a row's labels for a review sheet: `a`, `a | b`, or `(none)` if it has no label."""
    return f" {BAR} ".join(map(shown, names_in(label))) or shown(BLANK)


def _written(record: Record) -> dict[str, str]:
    """Return a review sheet's row, as it is in the file, as strings by lower-case column name.

    The quote that was put before a formula, to keep it from running, is taken off.
    """
    found = {}
    for name, cell in (record.original or record.cells).items():
        text = cell_text(cell)
        found[name.lower()] = text[1:] if text.startswith("'") and is_formula(text[1:]) else text
    return found


def decision_in(record: Record) -> str:
    """Return what is written in a row's decision column, or "" if nothing is."""
    return _written(record).get(DECISION, "").strip()


def text_in(record: Record) -> Text:
    """Return the text, or the pair of texts, that a sheet's row shows."""
    cells = _written(record)
    return from_halves(
        [cells.get("text", ""), *([cells["text_pair"]] if "text_pair" in cells else [])]
    )


def features_in(record: Record) -> Cells:
    """Return the cells of the feature columns that a sheet's row shows, by their own names."""
    found: Cells = {}
    for name, cell in (record.original or record.cells).items():
        if name.startswith(FEATURE):
            is_quoted = isinstance(cell, str) and cell.startswith("'") and is_formula(cell[1:])
            found[name.removeprefix(FEATURE)] = str(cell)[1:] if is_quoted else cell
    return found


def key_in(record: Record) -> str | None:
    """Return the id in a review sheet row's `key` column, or `None` if it is no such row.

    An id from version 0.2.0 lacks the final hash of the text's numbers, so that is added.
    """
    cells = _written(record)
    key = KEY_FORM.fullmatch(cells.get(KEY, "").strip())
    if key is None or DECISION not in cells:
        return None
    return key[0] if key["numbers"] else key[0] + _numbers_part(text_in(record))


def is_removal(written: str) -> bool:
    """Return whether a decision says to remove the row."""
    return written.lower() == REMOVE


def _split(written: str, known: Collection[str]) -> list[str]:
    """Split a decision such as `a | b` into labels. A `known` label with a `|` stays whole."""
    with_bars = {label_key(name) for name in known if BAR in name}
    most_parts = 1 + max((key.count(BAR) for key in with_bars), default=0)
    parts = written.split(BAR)
    names = []
    while parts:
        sizes = range(most_parts, 1, -1)
        size = next((n for n in sizes if label_key(BAR.join(parts[:n])) in with_bars), 1)
        names.append(BAR.join(parts[:size]).strip())
        del parts[:size]
    return names


def decided_label(written: str, request: ColumnRequest, known: Collection[str]) -> Label:
    """Parse a review sheet's decision cell into a list of labels, or one label if single-label.

    `(none)` gives an empty list, or in a single-label task the none label.

    Args:
        written: The content of the decision cell.
        known: The labels so far. A `|` within one of their names is not a separator.
    """
    if request.multi_label is False:
        is_none = written.lower() == shown(BLANK)
        return (request.none_label or BLANK) if is_none else written
    return [name for name in _split(written, known) if name and name.lower() != shown(BLANK)]


def adapt_sheet(table: Table, request: ColumnRequest) -> Table | None:
    """Turn a review sheet into rows that are labelled by its decisions. `None` for other tables."""
    if not table.most_rows(lambda cells: key_in(Record(0, cells)) is not None):
        return None

    def labelled(cells: Cells) -> Cells:
        """Return a sheet's row with its decision as the label."""
        record = Record(0, cells)
        written = decision_in(record)
        label: object
        if not written:
            label = UNDECIDED
        elif is_removal(written):
            label = REMOVED
        else:
            label = Choices(names_in(decided_label(written, request, request.label_names)))
        texts = dict(zip(("text", "text_pair"), halves(text_in(record)), strict=False))
        return {**features_in(record), KEY: key_in(record), **texts, "label": label}

    return table.with_cells(labelled)


def is_sheet(table: Table) -> bool:
    """Return whether a table was read from a review sheet, with `key` and `decision` columns."""
    return any(record.original and key_in(record) for record in table.sample)


def require_sheet(table: Table) -> None:
    """Raise an `InputError` unless the table is a review sheet."""
    if not is_sheet(table):
        raise InputError(
            f'{table.name} is not a sheet from `hf-agn review`: it needs its "{KEY}" and '
            f'"{DECISION}" columns. Its columns are: {listing(table.columns)}.'
        )


def check_decisions(decided: Counter[str], known: Collection[str], name: str) -> None:
    """Raise an error for a decision that is a remark, such as "ok", or a likely typo of a label.

    Warn of any other label that is not `known`.

    Args:
        decided: The number of decisions that give each label.
        known: The labels of the data or the model.
        name: The sheet's name, for messages.
    """
    keys = {label_key(label): label for label in known}
    new = [label for label in decided if label_key(label) not in keys and label != BLANK]
    for label in new:
        if BAR in label:
            raise InputError(
                f'{name} has several labels in the decision "{label}", where each row needs one. '
                "Choose."
            )
        close = difflib.get_close_matches(label_key(label), keys, 1, TYPO_SIMILARITY)
        if label_key(label) in REMARKS or (close and decided[label] == 1):
            guess = f'Is it "{keys[close[0]]}"? ' if close else ""
            raise InputError(
                f'{name} has the decision "{label}", which is not a label. {guess}Write the right '
                f"label itself, or {REMOVE}, or leave the cell empty."
            )
    if new:
        logger.warning(f"{name} brings new labels: {listing(new)}.")

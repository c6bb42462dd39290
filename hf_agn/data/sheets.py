"""The sheet that `review` writes, and reading the decisions that a person has put in it.

A spreadsheet may sort the rows and rewrite ids and labels that look like numbers. So each row has
a key of letters, made from its text and its label.
"""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from hf_agn.data.cells import Choices, Unusable, cell_text
from hf_agn.data.identity import fingerprint, text_identity
from hf_agn.data.labels import label_key
from hf_agn.data.table import Cells, Table
from hf_agn.errors import InputError, listing
from hf_agn.escaping import is_formula
from hf_agn.task import BLANK, Label, Text, names_in, shown

logger = logging.getLogger(__name__)

KEY, DECISION, REMOVE = "key", "decision", "(remove)"
SEPARATOR = " | "
LABELLED, NEW = "row", "new"
KEY_FORM = re.compile(rf"({LABELLED}|{NEW})-[a-j]+")
AS_LETTERS = str.maketrans("0123456789", "abcdefghij")
UNDECIDED, REMOVED = Unusable("", "no decision"), Unusable("", f"the decision {REMOVE}")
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
TYPO_LIKENESS = 0.85


def row_key(text: Text, label: Label | None) -> str:
    """Copies of a text with one label share it. `None` is for a text that has no label yet."""
    names = sorted(map(label_key, names_in(label or [])))
    number = fingerprint(f"{text_identity(text)} {list(filter(None, names))}") % 10**14
    return f"{NEW if label is None else LABELLED}-{str(number).translate(AS_LETTERS)}"


def as_cell(label: Label) -> str:
    return SEPARATOR.join(map(shown, names_in(label))) or shown(BLANK)


def _unescaped(cell: object) -> str:
    text = cell_text(cell)
    return text[1:] if text.startswith("'") and is_formula(text[1:]) else text


def _in_lower_case(cells: Cells) -> Cells:
    return {name.lower(): cell for name, cell in cells.items()}


def sheet_row(cells: Cells) -> Cells | None:
    """An adapter, so that a filled sheet is labelled rows like any others."""
    cells = _in_lower_case(cells)
    if DECISION not in cells or not KEY_FORM.fullmatch(cell_text(cells.get(KEY)).strip()):
        return None
    decision = _unescaped(cells[DECISION]).strip()
    label: object = {"": UNDECIDED, REMOVE: REMOVED}.get(decision.lower())
    if label is None:
        names = (name.strip() for name in decision.split(SEPARATOR.strip()))
        label = Choices(name for name in names if name != shown(BLANK))
    texts: Cells = {
        name: _unescaped(cells[name]) for name in ("text", "text_pair") if name in cells
    }
    return {KEY: cell_text(cells[KEY]).strip(), **texts, "label": label}


def is_sheet(table: Table) -> bool:
    return any(sheet_row(record.original or {}) is not None for record in table.sample)


def check_decisions(decided: Counter[str], known: Collection[str], name: str) -> None:
    """A person may name a new label, but a remark or a slip of the hand must not become one."""
    keys = {label_key(label): label for label in known}
    new = [label for label in decided if label_key(label) not in keys and label != BLANK]
    for label in new:
        close = difflib.get_close_matches(label_key(label), keys, 1, TYPO_LIKENESS)
        if label_key(label) in REMARKS or (close and decided[label] == 1):
            guess = f'Is it "{keys[close[0]]}"? ' if close else ""
            raise InputError(
                f'{name} has the decision "{label}", which is not a label. {guess}Write the right '
                f"label itself, or {REMOVE}, or leave the cell empty."
            )
    if new:
        logger.warning(f"{name} brings new labels: {listing(new)}.")


class Decision(NamedTuple):
    number: int
    text: Text
    names: list[str] | None  # `None` removes the row


class Corrections:
    """A filled sheet, to be applied once to the rows that it was made from."""

    def __init__(self, sheet: Table) -> None:
        if not is_sheet(sheet):
            raise InputError(
                f'{sheet.name} is not a sheet from `hf-agn review`: it needs its "{KEY}" and '
                f'"{DECISION}" columns. Its columns are: {listing(sheet.columns)}.'
            )
        self.sheet = sheet
        self.decisions: dict[str, Decision] = {}
        self.found: set[str] = set()
        self.labels: set[str] = set()
        self.changed = 0
        for record in sheet.records:
            if sheet_row(record.original or {}) is None:
                if cell_text(_in_lower_case(record.cells).get(DECISION)).strip():
                    raise InputError(f"{sheet.place(record.number)} has lost its key. Restore it.")
            elif (label := record.cells["label"]) is not UNDECIDED:
                text: Text = sheet.text(record, ["text"])
                if "text_pair" in record.cells:
                    text = sheet.text(record, ["text"]), sheet.text(record, ["text_pair"])
                names = list(map(str, label)) if isinstance(label, list) else None
                self._add(str(record.cells[KEY]), Decision(record.number, text, names))
        if not self.decisions:
            raise InputError(f'{sheet.name} has no decisions yet. Fill in its "{DECISION}" column.')
        # Rows that have their new label already, or have been labelled since.
        self.key_of_text = {text_identity(d.text): key for key, d in self.decisions.items()}

    def _add(self, key: str, decision: Decision) -> None:
        earlier = self.decisions.setdefault(key, decision)
        if earlier.names != decision.names:
            raise InputError(
                f"{self.sheet.place(decision.number)} and {earlier.number} decide the same text "
                "differently. Make them agree."
            )

    def _label(self, decision: Decision, multi_label: bool) -> Label | None:
        if decision.names is None or multi_label:
            return decision.names
        if len(decision.names) > 1:
            place = self.sheet.place(decision.number)
            raise InputError(f"{place} has several labels, where each row needs one. Choose.")
        return decision.names[0] if decision.names else BLANK

    def corrected(self, text: Text, label: Label | None, multi_label: bool) -> Label | None:
        """A row's label after its decision, if it has one. `None` leaves the row out."""
        self.labels.update(names_in(label or []))
        key = row_key(text, label)
        if key not in self.decisions:
            if label is not None and (other := self.key_of_text.get(text_identity(text))):
                self.found.add(other)
            return label
        self.found.add(key)
        self.changed += 1
        return self._label(self.decisions[key], multi_label)

    def new_rows(
        self, data_name: str, multi_label: bool, known: Iterable[str]
    ) -> Iterator[tuple[Text, Label]]:
        """Once every row has passed: check that the sheet was theirs, and give its new texts."""
        name, decisions = self.sheet.name, self.decisions
        about_rows = [key for key in decisions if key.startswith(LABELLED)]
        lost = [key for key in about_rows if key not in self.found and decisions[key].names]
        if lost:
            problem = (
                f"{len(lost):,} of the {len(about_rows):,} corrected rows in {name} are not in "
                f"{data_name}, the first at {self.sheet.unit} {decisions[lost[0]].number}."
            )
            if 2 * len(lost) > len(about_rows):
                raise InputError(f"{problem} Give the data and the columns that it was made from.")
            logger.warning(problem)
        decided = Counter(label for d in decisions.values() for label in d.names or ())
        check_decisions(decided, {*self.labels, *known}, name)
        added = 0
        for key, decision in decisions.items():
            label = self._label(decision, multi_label)
            if key.startswith(NEW) and key not in self.found and label is not None:
                added += 1
                yield decision.text, label
        logger.info(f"{name}: applied decisions to {self.changed:,} rows, and added {added:,}.")

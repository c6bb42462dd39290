"""Prodigy's tasks, which have a row for each question that an annotator was asked about a text."""

from collections import Counter
from dataclasses import dataclass, field

from hf_agn.data.cells import Choices, Unusable, cell_text, objects_in
from hf_agn.data.columns import TEXT_NAMES, ColumnRequest, name_key
from hf_agn.data.labels import is_yes_or_no, negated
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.votes import DISPUTED, SKIPPED, Answer, as_answer, majority

BULKY_KEYS = ("tokens", "options")


def _answer(cells: Cells) -> str:
    """Return the verdict in a Prodigy row's `answer` column, in lower case, or "" if it has none.

    Prodigy writes "accept", "reject" or "ignore".
    """
    answer = cells.get("answer")
    return answer.strip().lower() if isinstance(answer, str) else ""


@dataclass
class _Votes:
    """Everything that was answered about one text."""

    record: Record  # the first row that has the text
    choices: list[Answer] = field(default_factory=list)  # from a list of options
    margins: Counter[str] = field(default_factory=Counter)  # each label's accepts less its rejects

    def add(self, cells: Cells) -> None:
        """Add one Prodigy row to the votes on its text.

        An accepted multiple-choice row votes for its chosen options. A yes-or-no row votes for its
        label if accepted, and against it if rejected.
        """
        answer = _answer(cells)
        if isinstance(accepted := cells.get("accept"), list):
            if answer == "accept":
                self.choices.append(_option_names(accepted, cells))
        elif answer in ("accept", "reject"):
            for name in as_answer(cells.get("label")):
                self.margins[name] += 1 if answer == "accept" else -1

    def label(self, all_labels: set[str], yes_or_no: bool) -> list[object] | Unusable:
        """Return the labels that the annotators' votes give one text.

        If the votes are tied or incomplete, the result is an `Unusable`, a marker that leaves the
        row out and says why.

        Args:
            all_labels: Every label of the task. Rejecting only some does not say which is right.
            yes_or_no: Whether the task is binary, so that rejecting `spam` gives `not spam`.
        """
        if self.choices:
            return majority(self.choices)
        if 0 in self.margins.values():
            return DISPUTED
        if accepted := [name for name, margin in self.margins.items() if margin > 0]:
            return Choices(sorted(accepted))
        if not self.margins or self.margins.keys() < all_labels:
            return SKIPPED
        return Choices(map(negated, all_labels)) if yes_or_no else []


def _is_task(cells: Cells) -> bool:
    """Return whether a row is a Prodigy annotation.

    Its `answer` must be "accept", "reject" or "ignore", and it must have a `label` or `accept` key.
    """
    has_answer = _answer(cells) in ("accept", "reject", "ignore")
    return has_answer and ("label" in cells or "accept" in cells)


def _option_names(accepted: list[object], cells: Cells) -> Answer:
    """Return the options that an annotator chose in a multiple-choice row, as sorted label names.

    `accepted` has their ids. A numeric id is replaced by its text from the row's `options`.
    """
    options = objects_in(cells.get("options"))
    texts = {o["id"]: o.get("text", o["id"]) for o in options if type(o.get("id")) is int}
    return as_answer([texts.get(item, item) if type(item) is int else item for item in accepted])


def _without_ignored(cells: Cells) -> Cells:
    """Return a Prodigy row with an `answer` of "ignore" replaced by a marker for a skipped label.

    This keeps "ignore" from becoming a label. Other rows are returned unchanged.
    """
    return cells | {"answer": SKIPPED} if _answer(cells) == "ignore" else cells


def adapt(table: Table, request: ColumnRequest) -> Table | None:
    """Merge Prodigy's rows into one for each text. Return `None` for other tables.

    Rows are not merged if only texts are wanted, or if `answer` itself is the label column.
    """
    if not table.most_rows(_is_task):
        return None
    label_columns = request.label or [request.usual.label or ""]
    if request.texts_only or "answer" in map(name_key, label_columns):
        return table.with_cells(_without_ignored)
    text_keys = [column for column in table.columns if name_key(column) in TEXT_NAMES]
    text_keys += ["_input_hash", "text_pair", *request.text, request.pair or ""]
    texts: dict[object, _Votes] = {}
    for number, cells, _ in table.records:
        key = tuple(cell_text(cells.get(name)) for name in text_keys)
        kept = Record(number, {k: cell for k, cell in cells.items() if k not in BULKY_KEYS})
        texts.setdefault(key if any(key) else number, _Votes(kept)).add(cells)
    all_labels = {name for votes in texts.values() for name in votes.margins}
    yes_or_no = is_yes_or_no(all_labels, request.label_names)
    if not yes_or_no:  # A model's labels that the file never asks about are not rejected.
        all_labels.update(filter(None, request.label_names))

    def row(votes: _Votes) -> Record:
        """Return a text's first Prodigy row, with `label` set to what annotators voted for."""
        label = votes.label(all_labels, yes_or_no)
        named = dict.fromkeys(["label", *({"accept"} & set(label_columns))], label)
        return Record(votes.record.number, votes.record.cells | named)

    return table.with_rows(map(row, texts.values()))

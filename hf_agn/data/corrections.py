"""Applying the decisions in filled review sheets to the rows that the sheets were made from."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hf_agn.data.cells import Unusable, cell_values
from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.identity import exact_identity
from hf_agn.data.labels import label_key
from hf_agn.data.markup import without_markup
from hf_agn.data.sheets import (
    BAR,
    DECISION,
    NEW,
    REMOVED,
    check_decisions,
    decided_label,
    decision_in,
    features_in,
    is_removal,
    key_in,
    require_sheet,
    row_key,
    text_in,
)
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.texts import cell_in
from hf_agn.errors import InputError, listing
from hf_agn.task import Label, Text, from_halves, halves, names_in
from hf_agn.task.features import value_key
from hf_agn.task.numbers import parse_number

logger = logging.getLogger(__name__)


class Decision(NamedTuple):
    """What a person wrote in the decision column of a sheet, and the text that it is about."""

    number: int  # its line in the sheet
    text: Text
    written: str
    features: Cells  # the cells of any feature columns


class Row(NamedTuple):
    """A row of the data, with its text and its label.

    `other_form` is the text with the opposite `html_to_text`, since a sheet may have been made from
    the text with or without its markup.
    """

    record: Record
    text: Text
    label: Label | Unusable | None
    other_form: Text


class Sheet:
    """One review sheet's decisions by row key, and which of those keys the data has matched."""

    def __init__(self, table: Table) -> None:
        require_sheet(table)
        self.table = table
        self.decisions: dict[str, Decision] = {}
        self.found: set[str] = set()
        self.feature_names = list(features_in(table.sample[0]))
        for record in table.records:
            if written := decision_in(record):
                self._add(record, written)
        self.keys_by_text: dict[tuple[int, str], list[str]] = {}
        for key, decision in self.decisions.items():
            row = exact_identity(decision.text), self._ending(decision.features)
            self.keys_by_text.setdefault(row, []).append(key)

    def _ending(self, cells: Cells) -> str:
        """Return a row's cells in the sheet's feature columns as a string, which ends its key.

        So a decision applies only to rows with the cells that the person saw. A number counts by
        its value, since a spreadsheet may rewrite it.
        """
        columns = (cell_values(cell_in(cells, name)) for name in self.feature_names)
        return "".join(
            str([value_key(v) if (n := parse_number(v)) is None else n for v in values])
            for values in columns
        )

    def _add(self, record: Record, written: str) -> None:
        """Store the decision `written` in a sheet's row, under the id in that row's `key` column.

        Raise an error if the key is missing, or if a row with the same key was decided differently.
        """
        place = self.table.place(record.number)
        key = key_in(record)
        if key is None:
            raise InputError(f"{place} has lost its key. Restore it.")
        decision = Decision(record.number, text_in(record), written, features_in(record))
        earlier = self.decisions.setdefault(key + self._ending(decision.features), decision)
        if _label_keys(earlier.written) != _label_keys(written):
            raise InputError(
                f"{place} and {earlier.number} decide the same text differently. Make them agree."
            )

    def decision_on(self, row: Row, labels: Sequence[Label | None]) -> str | None:
        """Return what this sheet's decision cell says about a row of the data, or `None`.

        The sheet's matching rows are marked as found, so that the others can be reported later.

        Args:
            row: The row.
            labels: Its label in the data, then any that earlier sheets gave it.
        """
        texts = {row.text, row.other_form}
        ending = self._ending(row.record.cells)
        if labels[0] is not None:  # The data may have been corrected or labelled since.
            for text in texts:
                self.found.update(self.keys_by_text.get((exact_identity(text), ending), ()))
        for key in (row_key(text, label) + ending for label in labels for text in texts):
            if key in self.decisions:
                self.found.add(key)
                return self.decisions[key].written
        return None

    @property
    def corrected_rows(self) -> list[str]:
        """The ids of the sheet's decided rows that had a label when the sheet was made."""
        return [key for key in self.decisions if not key.startswith(NEW)]

    def lost_rows(self) -> list[Decision]:
        """Return the decisions on labelled rows not found in the data, except removals."""
        lost = (self.decisions[key] for key in self.corrected_rows if key not in self.found)
        return [decision for decision in lost if not is_removal(decision.written)]


def _label_keys(written: str) -> set[str]:
    """Return the labels in a decision, normalised for comparing: `A | b` gives `{"a", "b"}`."""
    return {label_key(part) for part in written.split(BAR)}


class Corrections:
    """Filled sheets, to be applied once to the rows. Where they disagree, the later one wins.

    Args:
        openers: A way to open each sheet, from the earliest on.
        must_apply: Refuse sheets that have no decisions, or that were made from other data.
    """

    def __init__(self, openers: Iterable[Opener], must_apply: bool = True) -> None:
        self.must_apply = must_apply
        self.sheets = [Sheet(opener(ColumnRequest())) for opener in openers]
        self.settled: set[str] = set()  # the keys that rows have after their decisions
        self.known: set[str] = set()  # the labels of the model, and of the rows so far
        empty = [sheet.table.name for sheet in self.sheets if not sheet.decisions]
        if len(empty) == len(self.sheets) and must_apply:
            raise InputError(
                f'{listing(empty)} has no decisions yet. Fill in its "{DECISION}" column.'
            )
        for name in empty:
            logger.warning(f"{name} has no decisions yet.")

    def has_settled(self, text: Text, label: Label | None) -> bool:
        """Return whether a person has decided or confirmed this row. Call it after `apply`."""
        return row_key(text, label) in self.settled

    def _decision_on(self, row: Row, request: ColumnRequest) -> str | None:
        """Return the decision cell of the last sheet that decides a row, or `None` if none does.

        A sheet may list the row under its original label, or under one that an earlier sheet gave
        it.
        """
        if isinstance(row.label, Unusable):
            return None
        last = None
        labels = [row.label]
        for sheet in self.sheets:
            written = sheet.decision_on(row, labels)
            if written is not None:
                last = written
                labels.append(decided_label(written, request, self.known))
        return last

    def _decided(self, row: Row, written: str, request: ColumnRequest) -> Row:
        """Return the row with the label from the decision cell `written`, or marked as removed.

        A row that stays is also recorded as reviewed.
        """
        if is_removal(written):
            return row._replace(label=REMOVED)
        label = decided_label(written, request, self.known)
        self.settled.add(row_key(row.text, label))
        return row._replace(label=label)

    def _new_rows(self, request: ColumnRequest) -> Iterator[Row]:
        """Yield a row for each decided text that had no label in its sheet and is not in the data.

        Each comes once, with its last decision. Every decided text is also recorded as reviewed.
        """
        for sheet in self.sheets:
            for key, decision in sheet.decisions.items():
                text = decision.text
                if request.html_to_text:
                    text = from_halves(list(map(without_markup, halves(text))))
                self.settled.update([key, row_key(text, None)])
                self.settled.add(
                    row_key(text, decided_label(decision.written, request, self.known))
                )
                if key.startswith(NEW) and key not in sheet.found:
                    row = Row(Record(0, decision.features), text, None, decision.text)
                    written = self._decision_on(row, request)
                    sheet.found.add(key)
                    yield self._decided(row, written or decision.written, request)

    def _check_rows_were_found(self, data_name: str) -> None:
        """Warn of corrected rows that the data lacks, or raise an error if it lacks most."""
        problems = []
        lost_rows = 0
        for sheet in self.sheets:
            if lost := sheet.lost_rows():
                lost_rows += len(lost)
                problems.append(
                    f"{len(lost):,} of the {len(sheet.corrected_rows):,} corrected rows in "
                    f"{sheet.table.name} are not in {data_name}, the first at {sheet.table.unit} "
                    f"{lost[0].number}."
                )
        if 2 * lost_rows > sum(len(sheet.corrected_rows) for sheet in self.sheets):
            raise InputError(f"{problems[0]} Give the data and the columns that it was made from.")
        for problem in problems:
            logger.warning(problem)

    def _check(self, data_name: str, request: ColumnRequest) -> None:
        """Raise an error if the sheets were made from other data, or a decision is not a label.

        A remark such as "ok", or a likely typo of a known label, is not a label.
        """
        if self.must_apply:
            self._check_rows_were_found(data_name)
        decided: Counter[str] = Counter()
        for sheet in self.sheets:
            for decision in sheet.decisions.values():
                if not is_removal(decision.written):
                    decided.update(names_in(decided_label(decision.written, request, self.known)))
        check_decisions(decided, self.known, self.name)

    @property
    def name(self) -> str:
        """The names of the sheets, for messages."""
        return listing(sheet.table.name for sheet in self.sheets)

    def apply(self, rows: Iterable[Row], request: ColumnRequest, data_name: str) -> Iterator[Row]:
        """Yield the rows with the sheets' decisions applied, then the texts that the sheets add.

        Args:
            rows: The rows of the data.
            request: The settings that they were read with. Its `multi_label` must not be `None`.
            data_name: The data's name, for messages.
        """
        self.known.update(request.label_names)
        changed = 0
        waiting = []  # A bar may be part of a label that only a later row has.
        for row in rows:
            if row.label is not None and not isinstance(row.label, Unusable):
                self.known.update(names_in(row.label))
            written = self._decision_on(row, request)
            changed += written is not None
            if written is None:
                yield row
            elif request.multi_label and BAR in written:
                waiting.append((row, written))
            else:
                yield self._decided(row, written, request)
        for row, written in waiting:
            yield self._decided(row, written, request)
        added = [row for row in self._new_rows(request) if row.label is not REMOVED]
        self._check(data_name, request)
        yield from added
        logger.info(
            f"{self.name}: applied decisions to {changed:,} rows, and added {len(added):,}."
        )

"""Reading a table as labelled texts, while counting what it holds."""

import functools
import itertools
import logging
import operator
import statistics
import sys
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hf_agn import limits
from hf_agn.data.cells import Unusable, cell_text
from hf_agn.data.columns import (
    ColumnRequest,
    NoLabelsError,
    Opener,
    choose_group_column,
    choose_texts,
    column_for,
    log_inferred_columns,
)
from hf_agn.data.corrections import Corrections, Row
from hf_agn.data.data_sets import digest_of
from hf_agn.data.dates import date_text
from hf_agn.data.identity import fingerprint, text_identity
from hf_agn.data.label_cells import LabelCells
from hf_agn.data.labels import LabelSet, label_key
from hf_agn.data.scripts import count_words
from hf_agn.data.sheets import check_decisions, is_sheet
from hf_agn.data.table import Record, Table
from hf_agn.data.texts import TextColumns
from hf_agn.errors import InputError, listing
from hf_agn.results import DataSummary
from hf_agn.task import BLANK, Columns, Kind, Label, Text, halves, kind_for, names_in

logger = logging.getLogger(__name__)

# If more than this share of its labels are distinct, a column is probably the wrong one. An
# existing model may still get `FEW_NEW_LABELS` from one row each. Both were set by hand.
MAX_DISTINCT_SHARE = 0.8
FEW_NEW_LABELS = 5
BLANK_ADVICE = ' If a blank means that no label fits, pass --none-label "".'


@functools.lru_cache(maxsize=4096)  # The size was set by hand, and affects only speed.
def _label_hash(names: tuple[str, ...]) -> int:
    """Hash a row's set of labels, whatever their order and spelling."""
    return fingerprint("\n".join(sorted(set(map(label_key, names)))))


class LabelledRows:
    """A table's rows as `(text, label)` pairs, which can be iterated over once.

    The columns are chosen on construction. Rows without a usable label are left out, with a
    warning. The length, counts, digests and summary are complete only after the iteration.

    Args:
        opener: Opens the table.
        request: The columns that were named, and how to read them.
        keep_empty_texts: Yield rows with an empty text too, as evaluation needs.
        corrections: Review sheets whose decisions are applied to the rows.
    """

    def __init__(
        self,
        opener: Opener,
        request: ColumnRequest,
        keep_empty_texts: bool,
        corrections: Corrections | None = None,
    ) -> None:
        table = self.table = opener(request)
        if is_sheet(table):  # Its columns are its own, whatever the model's are.
            pair = "text_pair" if "text_pair" in table.columns else None
            request = replace(request, text=["text"], pair=pair, label=["label"])
        self.group_column = choose_group_column(table, request)
        self.groups_were_asked_for = request.group is not None
        self.texts = choose_texts(table, request)
        self.extra_column = request.noted and column_for(table, request.noted, request.extra_flag)
        self.noted: list[str] = []  # each row's cell in that column
        self.corrections = corrections
        taken = [*self.texts.names, *self.texts.features, *filter(None, [self.group_column])]
        if not request.label and self.extra_column and self.extra_column != request.usual.label:
            taken.append(self.extra_column)
        # In a sheet, a row without a label was decided to have none.
        for_labels = replace(request, none_label=BLANK) if is_sheet(table) else request
        self.labels = LabelCells(table, for_labels, taken)
        self.keep_empty_texts = keep_empty_texts
        self.request = request
        self.none_label = request.none_label
        self.spellings: Counter[str] = Counter()
        self.identities = array("q")
        self.label_hashes = array("q")
        self.groups = array("q")  # 0 for a row without one
        self.lengths = array("L")
        self.lines = array("L")  # each row's line or number in its file
        self.record = table.sample[0]  # of the row that was yielded last
        self.left_out: Counter[str] = Counter()
        log_inferred_columns(table, request, self.texts, self.labels.columns, self.multi_label)

    def __len__(self) -> int:
        return len(self.identities)

    @property
    def multi_label(self) -> bool:
        """Whether a row can have several labels."""
        return self.labels.multi_label

    @property
    def kind(self) -> Kind:
        """The kind of task that the rows are for: single-label or multi-label."""
        return kind_for(self.multi_label)

    @property
    def label_column(self) -> str | None:
        """The label column, or `None` if each label has a 0/1 column of its own."""
        return None if self.labels.are_indicators else self.labels.columns[0]

    @property
    def columns(self) -> Columns:
        """The chosen columns, in the form that a model stores."""
        return Columns(
            text=tuple(self.texts.first),
            pair=self.texts.second,
            label=self.label_column,
            group=self.group_column,
            html_to_text=self.texts.html_to_text,
            features=tuple(self.texts.features.values()),
        )

    def request_for_more(self, label_names: Sequence[str]) -> ColumnRequest:
        """Return the settings for reading another table as this one was read, such as test rows.

        They carry over its columns, its file options and the task's labels, `label_names`.
        """
        return ColumnRequest(
            multi_label=self.multi_label,
            usual=self.columns,
            html_to_text=self.texts.html_to_text,
            label_names=label_names,
            none_label=self.none_label,
            renamed=self.request.renamed,
            encoding=self.request.encoding,
            separator=self.request.separator,
            quote=self.request.quote,
            no_header=self.request.no_header,
        )

    def _renamed(self, label: Label) -> Label:
        """Return a row's label or labels as the user has renamed them, without repeats."""
        names = [self.request.renamed.get(label_key(name), name) for name in names_in(label)]
        return names[0] if isinstance(label, str) else list(dict.fromkeys(names))

    def _reason_left_out(self, record: Record, label: object) -> str:
        """Return why a row is left out, in words that complete "left out 3 rows with ..."."""
        cells = [label, *map(record.cells.get, self.texts.names)]
        reasons = (cell.reason for cell in cells if isinstance(cell, Unusable))
        return next(reasons, "no label" if label is None else "no text")

    def _corrected(self) -> Iterator[tuple[Record, Text, Label | None]]:
        """Yield each row's record, text and label, with any review sheets' decisions applied."""
        table = self.table
        rows = (
            (record, self.texts.read_prose(table, record), self.labels.read(record))
            for record in table.records
        )
        if self.corrections is None:
            yield from rows
            if is_sheet(table) and self.request.label_names:
                check_decisions(self.spellings, self.request.label_names, table.name)
            return
        other_way = replace(self.texts, html_to_text=not self.texts.html_to_text)
        both = (
            Row(row, text, label, other_way.read_prose(table, row)) for row, text, label in rows
        )
        request = replace(self.request, multi_label=self.multi_label)
        for row in self.corrections.apply(both, request, table.name):
            yield row.record, row.text, row.label

    def __iter__(self) -> Iterator[tuple[Text, Label]]:
        first_left_out: dict[str, int] = {}
        max_labels = limits.LABELS.size
        for record, text, label in self._corrected():
            words = sum(map(count_words, halves(text)))
            if label is None or isinstance(label, Unusable) or not (words or self.keep_empty_texts):
                cause = self._reason_left_out(record, label)
                self.left_out[cause] += 1
                first_left_out.setdefault(cause, record.number)
                continue
            if self.request.renamed:
                label = self._renamed(label)
            for name in names_in(label):
                self.spellings[name] += 1
            if len(self.spellings) > max_labels:
                raise limits.LABELS.refusal(
                    self._label_place(),
                    "If it is the wrong column, choose another with --label-column",
                )
            self.identities.append(text_identity(text))
            self.label_hashes.append(_label_hash(tuple(names_in(label))))
            self.lengths.append(words)
            self.lines.append(record.number)
            if self.group_column is not None:
                group = label_key(cell_text(record.cells.get(self.group_column)))
                self.groups.append(fingerprint(group) if group else 0)
            if self.extra_column:
                self.noted.append(sys.intern(date_text(record.cells.get(self.extra_column))))
            self.record = record
            yield self.texts.add_cells(text, record.cells), label
        if not self.spellings and is_sheet(self.table):
            raise InputError(f'{self.table.name} has no labels in its "decision" column yet.')
        if not self.spellings:
            raise NoLabelsError(
                f"No row of {self.table.name} has both a text in {self.texts} and a label in "
                f"{listing(self.labels.columns)}. They have {listing(self.left_out) or 'none'}. "
                "Check --text-column and --label-column."
            )
        self.labels.warn_if_unsplit(list(self.spellings))
        for cause, rows in self.left_out.items():
            logger.warning(
                f"{self.table.name}: left out {rows:,} {'row' if rows == 1 else 'rows'} with "
                f"{cause}, the first at {self.table.unit} {first_left_out[cause]}."
                + (BLANK_ADVICE if cause == "no label" else "")
            )
        if self.groups_were_asked_for and not any(self.groups):
            raise InputError(
                f'The column "{self.group_column}" of {self.table.name} is empty. Choose another '
                "with --group-column."
            )

    def digest(self) -> str | None:
        """Return one hash of all the non-empty texts, or `None` if fewer than 10 are distinct."""
        return digest_of(itertools.compress(self.identities, self.lengths))

    def labelled_digest(self) -> str:
        """Return one hash of all the non-empty texts together with their labels.

        Call it only if there are at least 10 distinct texts.
        """
        rows = map(operator.xor, self.identities, self.label_hashes)
        return str(digest_of(itertools.compress(rows, self.lengths)))

    def label_set(self, keep_spellings: bool, known: Sequence[str] = ()) -> LabelSet:
        """Return the `known` labels, followed by the new ones of these rows.

        Args:
            keep_spellings: Keep spellings such as `Spam` and `spam` as separate labels.
            known: An existing model's labels. Without any, the names that a `datasets.ClassLabel`
                column declares come first, so that they keep their ids.
        """
        declared = self.table.class_names.get(self.label_column or "", ())
        if len(declared) > limits.LABELS.size:
            raise limits.LABELS.refusal(self._label_place(), "Give it fewer names")
        return LabelSet(known or declared).extended(self.spellings, keep_spellings)

    def none_label_among(self, labels: LabelSet) -> str | None:
        """Return the name in `labels` of the label that means "none of these", or `None`.

        Raise an error if the user named such a label and `labels` lacks it.
        """
        if self.none_label is None:
            return BLANK if BLANK in labels.names else None  # from the decision "(none)"
        if self.none_label == BLANK and self.multi_label:
            return BLANK
        if (name := labels.name_of(self.none_label)) in labels.names:
            return name
        wanted = "blank cell" if self.none_label == BLANK else f'label "{self.none_label}"'
        raise InputError(
            f"{self._label_place()} has no {wanted}. Its labels are: {listing(labels.names)}. "
            "Correct --none-label, or leave it out."
        )

    def rows_by_label(self, labels: LabelSet) -> dict[str, int]:
        """Return the number of rows with each label, the commonest first."""
        counts: Counter[str] = Counter()
        for spelling, rows in self.spellings.items():
            counts[labels.name_of(spelling)] += rows
        return dict(counts.most_common())

    def _label_place(self) -> str:
        """Return the opening of a message about the labels: 'The column "x" of tickets.csv'."""
        return f'The column "{listing(self.labels.columns)}" of {self.table.name}'

    def why_untrainable(self, labels: LabelSet, known: int = 0) -> str | None:
        """Return a message on why these rows cannot train a classifier, or `None` if they can.

        Args:
            known: How many of the first `labels` an existing model already has.
        """
        place = self._label_place()
        advice = "If it is the wrong column, choose another with --label-column."
        new = sorted(self.rows_by_label(labels).keys() - labels.names[:known])
        if len(new) == 1 and not known:
            return f'{place} has only one label, "{new[0]}"; it needs two or more. {advice}'
        if len(new) > max(
            MAX_DISTINCT_SHARE * self.spellings.total(), FEW_NEW_LABELS if known else 0
        ):
            return (
                f"{place} has {len(self.spellings):,} different labels in {len(self):,} rows; each "
                f"label needs several rows. {advice}"
            )
        return None

    def summary(self, labels: LabelSet) -> DataSummary:
        """Summarise the rows: their number, columns, labels, lengths and duplicates."""
        found = describe_texts(self.table, self.texts, self.identities, self.lengths)
        found["label_column"] = self.label_column or self.labels.columns
        found["labels"] = self.rows_by_label(labels)
        found["left_out"] = self.left_out.total()
        if self.multi_label:
            found["multi_label"] = True
        if self.texts.features:
            found["feature_columns"] = list(self.texts.features)
        if groups := set(self.groups) - {0}:
            found["groups"] = len(groups)
        return found


def describe_texts(
    table: Table, columns: TextColumns, identities: Sequence[int], lengths: Sequence[int]
) -> DataSummary:
    """Summarise a table's texts: their number, columns, lengths in words and duplicates.

    The summary's fields about labels are left empty.

    Args:
        identities: A hash of each row's text, which its copies share.
        lengths: Each row's number of words.
    """
    found: DataSummary = {
        "rows": len(lengths),
        "text_column": columns.first[0] if len(columns.first) == 1 else columns.first,
        "label_column": None,
        "labels": {},
        "columns": table.columns,
        "words": {
            "min": min(lengths),
            "median": statistics.median_low(lengths),
            "max": max(lengths),
        },
        "duplicates": len(identities) - len(set(identities)),
        "left_out": 0,
    }
    if columns.second is not None:
        found["text_pair_column"] = columns.second
    return found

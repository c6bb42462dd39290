"""The `review` command: writing a sheet of suspect labels, and of texts to label next."""

import os
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hf_agn.atomic.outputs import OutputFile, require_outside
from hf_agn.data.cells import cell_text, cell_values
from hf_agn.data.columns import ColumnRequest, choose_texts, column_for, name_key
from hf_agn.data.corrections import Corrections
from hf_agn.data.identity import text_identity
from hf_agn.data.label_list import DescribedLabel, read_labels, with_descriptions
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet
from hf_agn.data.sheet_sources import find_sheets, sheet_files
from hf_agn.data.sheets import DECISION, FEATURE, KEY, REMOVE, as_cell, row_key
from hf_agn.data.sources import find_splits, open_texts, pick_split
from hf_agn.data.splits import find_units
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.texts import TextColumns
from hf_agn.data.writers.files import write_rows
from hf_agn.data.writers.workbooks import Form, write_workbook
from hf_agn.errors import InputError
from hf_agn.inference.chunks import full_chunks
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.options import ReviewOptions, verb
from hf_agn.results import ReviewResult
from hf_agn.reviewing.next_rows import Guesses, choose_next, guesses_from
from hf_agn.reviewing.second_opinion import second_opinion
from hf_agn.reviewing.suspects import rank_suspects
from hf_agn.statistics.word_rule import MOST_ROWS, score_by_words
from hf_agn.task import (
    Answers,
    Kind,
    Label,
    Text,
    halves,
    is_empty,
    kind_for,
    names_in,
    shown,
    without_cells,
)

# Fewer labelled rows are refused. Set by hand.
MIN_ROWS = 10
# Of more unlabelled texts, a uniform sample is scored. Set by hand, to bound the time.
MAX_CANDIDATES = 20_000
# An Excel cell holds 32,767 characters.
MAX_CHARACTERS = 30_000
ID_NAMES = ("id", "ticketid", "ticket", "ticketnumber", "uuid")
# The sheet's columns in order, with their widths in characters.
WIDTHS = {"id": 12, "text": 70, "text_pair": 50, "label": 22, "suggestion": 22, "reason": 36}
WIDTHS |= {DECISION: 24, KEY: 20}


class Row(NamedTuple):
    """A row that may go on the sheet. An unlabelled one has the label `None`."""

    id: str
    text: Text
    label: Label | None
    features: Cells  # the cells of the feature columns, under their headings in the sheet


def _features(columns: TextColumns, record: Record) -> Cells:
    """Return a record's feature cells as the sheet shows them, so that they are learnt with it."""
    cells: Cells = {}
    for column, feature in columns.features.items():
        values = cell_values(record.cells.get(column))
        written = cell_text(values) if len(values) > 1 else "".join(values)
        cells[FEATURE + feature.name] = written[:MAX_CHARACTERS]
    return cells


class Ids:
    """Names a table's rows by their id column, or else by their place."""

    def __init__(self, table: Table, asked: str | None) -> None:
        self.table = table
        usual = (c for name in ID_NAMES for c in table.columns if name_key(c) == name)
        self.column = column_for(table, asked, "--id-column") if asked else next(usual, None)

    def of(self, record: Record) -> str:
        """Return a record's id, or one such as "line 7" if it has none."""
        own = cell_text(record.cells.get(self.column or ""))
        return own or f"{self.table.unit} {record.number}"


def _sheet_row(row: Row, suggestion: Label, reason: str) -> Cells:
    """Return the cells of one row of the sheet, with its decision left blank."""
    texts = (half[:MAX_CHARACTERS] for half in halves(without_cells(row.text)))
    return {
        "id": row.id,
        **dict(zip(("text", "text_pair"), texts, strict=False)),
        **row.features,
        "label": "" if row.label is None else as_cell(row.label),
        "suggestion": as_cell(suggestion),
        "reason": reason,
        DECISION: "",
        KEY: row_key(row.text, row.label),
    }


def _cleaned_texts(scorer: Scorer | None, rows: list[Row]) -> list[Text]:
    """Return the rows' texts, without any e-mail quotes and signatures that the model removes."""
    return [row.text if scorer is None else scorer.cleaner.clean(row.text) for row in rows]


class Labelled(NamedTuple):
    """The rows that have a label, the labels' names, and the decisions of earlier sheets."""

    rows: list[Row]
    labels: LabelSet
    kind: Kind
    corrections: Corrections | None
    request: ColumnRequest  # how to read the unlabelled texts
    source: LabelledRows | None  # the reader of `DATA`, if there is any

    def has_settled(self, text: Text, label: Label | None) -> bool:
        """Tell whether an earlier sheet has a decision on this row."""
        return self.corrections is not None and self.corrections.has_settled(text, label)

    @property
    def pairs(self) -> list[tuple[Text, Label]]:
        """Each row's text and its label, in the standard spelling."""
        return [(r.text, self.labels.named(r.label)) for r in self.rows if r.label is not None]


def _read_labelled(options: ReviewOptions, scorer: Scorer | None, named: Sequence[str]) -> Labelled:
    """Read `DATA` with the earlier decisions applied, or without it the decided rows alone.

    `scorer` is the model, if any, and `named` the labels of `--labels`, if any.
    """
    request = ColumnRequest.from_options(options)
    known = list(named)
    if scorer is not None:
        request = replace(request.for_task(scorer.task), label_names=())
        known = LabelSet(scorer.task.labels).extended(Counter(named)).names
    sheets = find_sheets(options.corrections, may_be_empty=True)
    corrections = Corrections(sheets, must_apply=False) if sheets else None
    if options.data is None:
        request = replace(request, multi_label=bool(request.multi_label), label_names=known)
        decided = [] if corrections is None else corrections.apply([], request, "the sheets")
        rows = [Row("", row.text, row.label, {}) for row in decided]
        labels = LabelSet(known).extended(Counter(n for r in rows for n in names_in(r.label or [])))
        return Labelled(
            rows, labels, kind_for(bool(request.multi_label)), corrections, request, None
        )

    opener = pick_split(find_splits(options.data, options.encoding), "train")
    source = LabelledRows(opener, request, keep_empty_texts=False, corrections=corrections)
    ids = Ids(source.table, options.id_column)
    rows = [
        Row(ids.of(source.record), text, label, _features(source.texts, source.record))
        for text, label in source
    ]
    labels = source.label_set(options.keep_label_spellings, known)
    if len(rows) < MIN_ROWS and not named:
        raise InputError(
            f"{source.table.name} has too few rows to judge by. Give {MIN_ROWS} or more."
        )
    if obstacle := source.why_untrainable(labels, len(known)):
        raise InputError(obstacle)
    if scorer is not None and source.rows_by_label(labels).keys().isdisjoint(scorer.task.labels):
        raise InputError(f"{source.table.name} has none of the model's labels. Check --model.")
    return Labelled(rows, labels, source.kind, corrections, source.request_for_more(()), source)


def _suspects(labelled: Labelled, scorer: Scorer | None, most: int) -> list[Cells]:
    """Return the sheet's rows for the labels in `DATA` that look wrong, the most suspect first.

    Args:
        labelled: The labelled rows.
        scorer: A model whose opinion is added to that of the words, if there is one.
        most: The most rows to return.
    """
    rows = labelled.rows
    source = labelled.source
    labels = labelled.labels
    if source is None or len(rows) < MIN_ROWS or most == 0:
        return []
    named = [list(names_in(labels.named(row.label))) for row in rows if row.label is not None]
    units = find_units(source.identities, source.groups)
    opinion = None
    if scorer is not None:
        opinion = second_opinion(scorer, [row.text for row in rows], named, labels.names)
    basis = "Its words" if scorer is None else "Its words and the model"
    found: dict[object, Cells] = {}  # One decision serves the copies of a text and its cells.
    ranked = rank_suspects(_cleaned_texts(scorer, rows), named, units, source.kind, opinion)
    for index, likelier, _ in ranked:
        if labelled.has_settled(rows[index].text, rows[index].label):
            continue
        reason = f"The label looks wrong. {basis} point to {as_cell(likelier)}."
        cells = _sheet_row(rows[index], likelier, reason)
        found.setdefault((cells[KEY], *rows[index].features.values()), cells)
        if len(found) == most:
            break
    return list(found.values())


def _unlabelled_rows(options: ReviewOptions, labelled: Labelled) -> tuple[list[Row], TextColumns]:
    """Read the distinct `--unlabelled` texts that have no label and no earlier decision.

    They are returned in the order of their hashes, with the columns that they were read from. Of
    more than 20,000, those with the lowest hashes are kept, as a uniform sample.
    """
    request = labelled.request
    table = open_texts(options.unlabelled, request, "train")
    columns = choose_texts(table, request)
    taken = {text_identity(row.text) for row in labelled.rows}
    has_ids = any(name_key(c) == name_key(options.id_column or "") for c in table.columns)
    ids = Ids(table, options.id_column if has_ids else None)
    kept = dict[int, Row]()
    for record in table.records:
        text = columns.read(table, record)
        identity = text_identity(text)
        if identity not in taken and not is_empty(text) and not labelled.has_settled(text, None):
            kept.setdefault(identity, Row(ids.of(record), text, None, _features(columns, record)))
        if len(kept) == 2 * MAX_CANDIDATES:
            kept = dict(sorted(kept.items())[:MAX_CANDIDATES])
    if not kept:
        besides = " besides the labelled ones" if taken else ""
        raise InputError(f"--unlabelled has no texts{besides}. Give other texts.")
    return [row for _, row in sorted(kept.items())[:MAX_CANDIDATES]], columns


def _guesses(
    new: list[Row], labelled: list[tuple[Text, Label]], kind: Kind, scorer: Scorer | None
) -> Guesses:
    """Return each unlabelled row's predicted labels, runner-up label, margin and familiarity.

    They come from the model, or without one from a simple classifier on words.

    Args:
        new: The unlabelled rows.
        labelled: The rows that the rule is fitted on.
        kind: The kind of task.
        scorer: The model, if there is one.
    """
    if scorer is not None:
        parts = map(scorer.answer, full_chunks((row.text for row in new), TEXTS_PER_CHUNK))
        answers = Answers(*map(np.concatenate, zip(*parts, strict=True)))
        task = scorer.task
        return guesses_from(task.labels, answers.scores, answers.familiarity, task.thresholds)
    sample = random.Random(0).sample(labelled, min(len(labelled), MOST_ROWS))
    names, scores = score_by_words(sample, [row.text for row in new])
    thresholds = kind.default_thresholds(len(names))
    return guesses_from(names, scores, np.full(len(new), np.nan), thresholds)


def _next_rows(
    new: list[Row],
    labelled: Labelled,
    given: list[DescribedLabel],
    scorer: Scorer | None,
    count: int,
    device: str,
) -> list[Cells]:
    """Return the sheet's rows for the texts that are most worth labelling.

    With `--labels` and no model they are typical ones. Otherwise they are those that the model, or
    a classifier on words, is unsure of.

    Args:
        new: The unlabelled rows.
        labelled: The labelled ones.
        given: The labels of `--labels`, if any.
        scorer: The model, if there is one.
        count: The most rows to return.
        device: Where any encoders for `--labels` run.
    """
    if given and scorer is None:
        from hf_agn.reviewing.typical import first_texts  # It needs torch.

        known = [(text, str(label)) for text, label in labelled.pairs]
        labels = with_descriptions(labelled.labels.names, given, {name for _, name in known})
        typical = first_texts(labels, known, [row.text for row in new], count, device)
        return [_sheet_row(new[row], suggestion, why) for row, suggestion, why in typical]
    guesses = _guesses(new, labelled.pairs, labelled.kind, scorer)
    chosen = choose_next(_cleaned_texts(scorer, new), guesses, count)
    return [_sheet_row(new[row], guesses.answers[row], why) for row, why in chosen]


def _write(path: Path, sheet: list[Cells], texts: TextColumns, labels: list[str]) -> None:
    """Write the sheet as CSV, or as a workbook whose decision cells offer the labels."""
    columns = [name for name in WIDTHS if texts.second is not None or name != "text_pair"]
    at = columns.index("label")
    columns[at:at] = [FEATURE + feature.name for feature in texts.features.values()]
    if path.suffix.lower() == ".csv":  # Excel takes a CSV for UTF-8 only if it has the mark.
        write_rows(path, columns, sheet, encoding="utf-8-sig")
        return
    choices = [*map(shown, labels), REMOVE]
    widths = [WIDTHS.get(column, WIDTHS["label"]) for column in columns]
    form = Form(widths, columns.index(DECISION) + 1, choices, len(sheet) or 1)
    write_workbook(path, [columns, *([row[c] for c in columns] for row in sheet)], form)


def _output(options: ReviewOptions) -> OutputFile:
    """Return the file to write the sheet to, after checking `--output`.

    It must end in `.xlsx` or `.csv`, and not replace an input or a sheet of earlier decisions.
    """
    if Path(options.output).suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"Cannot write {options.output}. Give a file that ends in .xlsx or .csv.")
    for source in (options.data, options.unlabelled):
        if isinstance(source, str | os.PathLike) and Path(source).expanduser().exists():
            require_outside(options.output, Path(source))
    output = OutputFile(options.output, options.overwrite)
    for sheet in sheet_files(options.corrections):
        if output.path.exists() and output.path.samefile(sheet):
            raise InputError(f"{output.name} holds earlier decisions. Give another --output.")
    return output


@verb(ReviewOptions)
def review(options: ReviewOptions) -> ReviewResult:
    """Write a sheet with the labels that look wrong, and the texts most worth labelling next.

    A person fills in its `decision` column. `train` and `update` then take it as `corrections`,
    and so does the next `review`, which leaves out what has been decided. With `labels` and
    `unlabelled` it needs no data and no model, and lists typical texts.

    Example:
        >>> hf_agn.review("tickets.csv", "check.xlsx", model="ticket-model", unlabelled="inbox.csv")
    """
    output = _output(options)
    given = read_labels(options.labels, options.encoding)
    scorer = None if options.model is None else load_scorer(options.model, device=options.device)
    labelled = _read_labelled(options, scorer, [label.name for label in given])
    if given and not labelled.kind.is_exclusive:
        raise InputError("--labels is for rows with one label each. Leave it out.")
    new_rows: list[Row] = []
    if options.unlabelled is not None:
        new_rows, columns = _unlabelled_rows(options, labelled)
    if labelled.source is not None:
        columns = labelled.source.texts
    # Suspect labels may take a quarter of the sheet (set by hand), and what new texts leave empty.
    room = options.rows - min(len(new_rows), options.rows - options.rows // 4)
    sheet = _suspects(labelled, scorer, room)
    suspects = len(sheet)
    if new_rows:
        sheet += _next_rows(
            new_rows, labelled, given, scorer, options.rows - suspects, options.device
        )
    with output.staged() as path:
        _write(path, sheet, columns, labelled.labels.names)
    return {
        "output": output.name,
        "rows": len(sheet),
        "suspects": suspects,
        "unlabelled": len(sheet) - suspects,
    }

"""Reading a run's training, validation and test rows, and storing them on disk."""

import hashlib
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from datasets import Dataset

from hf_agn.data.columns import ColumnRequest, NoLabelsError, Opener
from hf_agn.data.corrections import Corrections
from hf_agn.data.dates import read_dates
from hf_agn.data.identity import text_identity
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.splits import find_units, latest_rows, validation_rows
from hf_agn.data.stored_rows import ROWS_PER_BATCH, SOURCE, read_rows, store_rows, with_groups
from hf_agn.errors import InputError, first_line, listing
from hf_agn.evaluation.measures.confidence import without_thresholds
from hf_agn.evaluation.overlap.seen_rows import SEEN_SHARE
from hf_agn.models.privacy import UNKNOWN_GROUP
from hf_agn.results import Metrics
from hf_agn.task import BY_TIME, DataSet, Label, Task, Text, halves, without_cells

logger = logging.getLogger(__name__)

# Fewer rows are too few to calibrate on alone. A convention, not tuned.
ENOUGH_VALIDATION_ROWS = 100


@dataclass(frozen=True)
class Corpus:
    """The rows of one run, stored on disk, with each label under one spelling.

    `left_out` counts each split's unusable rows, and `overlap` those that it shares with the
    training rows. `trained_on` names the splits that are not new to the model, and so give no
    threshold. Splits in `unscored` get no metrics at all.
    """

    train: Dataset
    validation: Dataset
    test: Dataset | None
    task: Task
    extra: Dataset | None = None  # counted, but not trained on
    left_out: dict[str, int] = field(default_factory=dict)
    overlap: dict[str, int] = field(default_factory=dict)
    trained_on: frozenset[str] = frozenset()
    was_split: bool = False  # whether the validation rows were set aside from the training data
    unscored: frozenset[str] = frozenset()
    was_learnt: bool = False  # whether an existing model has had these rows, with these labels
    cross_validated: bool = False  # whether cross-validation takes the validation rows' place
    cut: DataSet | None = None  # the record of the file, if the validation rows were set aside
    has_guesses: bool = False  # whether some training rows have a guessed label

    def held_out(self) -> dict[str, Dataset]:
        """Return the validation and test rows by split, leaving out a split that has none."""
        splits = {"validation": self.validation, "test": self.test}
        return {split: rows for split, rows in splits.items() if rows}

    def caveats(self, split: str) -> Metrics:
        """Return how many of a split's rows were left out, and how many are also training rows.

        The result is to be merged over the split's metrics. If the model was trained on the split,
        it also says so, and blanks the confidence thresholds that the metrics advise.
        """
        found: Metrics = {
            "left_out": self.left_out.get(split, 0),
            "overlap": self.overlap.get(split, 0),
        }
        return found | without_thresholds() if split in self.trained_on else found

    def with_extra(self, rows: Dataset) -> Self:
        """Return the corpus with extra rows, which add to the counts but are not trained on.

        By default a term is stored only if several groups, such as customers, have it. These rows
        may be from the training rows' groups, so with a group column they add none to that number.
        """
        identities = [text_identity(text) for text, _ in read_rows(rows)]
        sources = [UNKNOWN_GROUP] * len(rows) if self.task.columns.group else identities
        return replace(self, extra=with_groups(rows, identities, sources))

    def vocabulary_texts(self) -> Iterator[str]:
        """Yield the texts to build a vocabulary from: those of the training and extra rows.

        A word can be counted only if the vocabulary has it.
        """
        for rows in filter(None, (self.train, self.extra)):
            for text, _ in read_rows(rows):
                yield from halves(without_cells(text))

    def vocabulary_groups(self) -> Iterator[int | None]:
        """Yield a group id for each training and extra text, in order, and twice for a pair.

        By default a trained vocabulary has only words that several groups, such as customers, use.
        `None` stands for an unknown group.
        """
        for rows in filter(None, (self.train, self.extra)):
            for batch in rows.select_columns(SOURCE).iter(ROWS_PER_BATCH):
                for source in batch[SOURCE]:
                    yield from [source or None] * (2 if self.task.has_pairs else 1)

    def digests(self) -> dict[str, str]:
        """Return a hash of each split that shapes the model, to tell if a run can resume."""
        found = {}
        for name, rows in {
            "training": self.train,
            "validation": self.validation,
            "extra": self.extra,
        }.items():
            digest = hashlib.blake2b(digest_size=16)
            for batch in rows.iter(256) if rows else ():
                digest.update(ascii(batch).encode())
            found[f"the {name} rows"] = digest.hexdigest()
        return found


class SplitReader:
    """Reads and stores the training rows, then other splits with their columns and labels.

    Args:
        train: The training rows, not yet read.
        scratch: The folder for the stored rows.
        keep_label_spellings: Do not merge labels that differ only in their spelling.
        known: An existing model's task, whose labels keep their ids.
    """

    def __init__(
        self,
        train: LabelledRows,
        scratch: Path,
        keep_label_spellings: bool,
        known: Task,
    ) -> None:
        self.train = train
        self.scratch = scratch
        self.rows = self._store(train, "train")
        self.labels = train.label_set(keep_label_spellings, known.labels)
        if obstacle := train.why_untrainable(self.labels, len(known.labels)):
            raise InputError(obstacle)
        if set(train.spellings) != set(self.labels.names):
            self.rows = self._store(self._named(read_rows(self.rows)), "renamed")
        self.identities = [train.identities]
        self.left_out = {"train": train.left_out.total()}
        self.overlap: dict[str, int] = {}
        self.trained_on: set[str] = set()

    def _store(self, rows: Iterable[tuple[Text, Label]], name: str) -> Dataset:
        """Write rows to a file of this name in the scratch folder, and return them from there."""
        pairs = self.train.texts.second is not None
        return store_rows(rows, self.scratch / f"{name}.arrow", pairs, self.train.kind)

    def _named(self, rows: Iterable[tuple[Text, Label]]) -> Iterator[tuple[Text, Label]]:
        """Yield the rows with each label in the one spelling that its variants were merged into."""
        return ((text, self.labels.named(label)) for text, label in rows)

    def _open(self, opener: Opener, keep_empty_texts: bool) -> LabelledRows:
        """Open another split's labelled rows, with the training rows' text and label columns."""
        return LabelledRows(
            opener, self.train.request_for_more(self.labels.names), keep_empty_texts
        )

    def _times(self, date_order: str | None) -> np.ndarray:
        """Return each training row's timestamp. A row without a date counts as the earliest.

        `date_order` says how to read an ambiguous date such as 03/04/2024.
        """
        train = self.train
        place = f'The column "{train.extra_column}" of {train.table.name}'
        dates = read_dates(train.noted, date_order, place)
        if not dates:
            raise InputError(f"{place} is empty. Choose another with --time-column.")
        return np.array([dates[text].timestamp() if text else -np.inf for text in train.noted])

    def set_aside(
        self, units: np.ndarray, share: float, seed: int, date_order: str | None
    ) -> tuple[np.ndarray, Dataset]:
        """Split validation rows off the training rows: the latest, or else a random share.

        Args:
            units: An id for each row. Rows that share one stay on the same side.
            share: The share of rows to set aside.
            seed: Decides a random split.
            date_order: How to read an ambiguous date in the time column.

        Returns:
            A mask of the rows that stay in training, and the validation rows.
        """
        batches = self.rows.select_columns("label").iter(ROWS_PER_BATCH)
        named = (label for batch in batches for label in batch["label"])
        labels: list[Label] = [sys.intern(x) if isinstance(x, str) else x for x in named]
        if self.train.extra_column:
            times = self._times(date_order)
            aside = latest_rows(units, labels, times, share)
            first = datetime.fromtimestamp(times[aside].min(), UTC)
            logger.info(f"Validating on the latest {aside.sum():,} rows, from {first:%Y-%m-%d} on.")
            if as_late := int((times[~aside] >= times[aside].min()).sum()):
                logger.info(
                    f"{as_late:,} rows that are as late stay in training, with the earlier rows of "
                    "their group or text, or as the only ones of their label."
                )
        else:
            aside = validation_rows(units, labels, share, seed)
        identities = np.array(self.train.identities)
        # Where copies link too many groups to be kept together, they are not scored.
        scored = aside & ~np.isin(identities, identities[~aside])
        if not scored.any():
            scored = aside
            self.overlap["validation"] = int(aside.sum())
            self.trained_on.add("validation")
        self.left_out["validation"] = int(aside.sum() - scored.sum())
        return ~aside, self.rows.select(np.flatnonzero(scored))

    def held_out(self, opener: Opener, split: str) -> Dataset:
        """Read a validation or test split to disk, and return its rows.

        Rows that share a text or a group with the training rows are counted, with a warning.
        """
        train = self.train
        rows = self._open(opener, keep_empty_texts=True)
        stored = self._store(self._named(rows), split)
        if not set(map(self.labels.name_of, rows.spellings)) & set(self.labels.names):
            raise InputError(
                f"{rows.table.name} has none of the labels of {train.table.name}. Check that both "
                "name their labels the same way."
            )
        seen = np.isin(rows.identities, train.identities)
        if rows.groups:
            seen |= np.isin(rows.groups, list(set(train.groups) - {0}))
        shared = int(seen.sum())
        texts = np.unique(rows.identities)
        if np.isin(texts, train.identities).mean() > SEEN_SHARE:
            self.trained_on.add(split)
        if shared:
            what = "texts or their groups" if rows.groups else "texts"
            logger.warning(
                f"{shared:,} of the {len(rows):,} {what} in {rows.table.name} are also in the "
                "training rows, which flatters their scores."
            )
        self.left_out[split] = rows.left_out.total()
        self.overlap[split] = shared
        self.identities.append(rows.identities)
        return stored

    def extra(self, opener: Opener) -> Dataset:
        """Read to disk, and return, labelled rows that add to the counts but are not trained on.

        A copy of a training, validation or test text is left out, since it would leak its label.
        """
        rows = self._open(opener, keep_empty_texts=False)
        taken = set().union(*self.identities)
        new = ((text, label) for text, label in rows if text_identity(text) not in taken)
        stored = self._store(self._named(new), "extra")
        found, names = (sorted(side.rows_by_label(self.labels)) for side in (rows, self.train))
        if found != names:
            raise InputError(
                f"The extra counts need the same labels as the training rows. {rows.table.name} "
                f"has {listing(found)}; {self.train.table.name} has {listing(names)}. "
                "Rename the labels so that they match."
            )
        if len(stored) == 0:
            raise InputError(f"{rows.table.name} has no new texts to count. Give other rows.")
        if copies := len(rows) - len(stored):
            logger.warning(
                f"{copies:,} of the texts in {rows.table.name} are also training, validation or "
                "test rows, and are left out of the extra counts."
            )
        return stored


def _earlier_split(known: Task, digest: str | None) -> DataSet | None:
    """Return the record, with seed and share, of a random validation split in a model's training.

    `known` is that model's task. The split of the data with this digest is preferred. Otherwise it
    is the model's first random split, since the data may have grown from that set, or else `None`.
    """
    were_split = [
        data_set
        for data_set in known.data_sets
        if data_set["validation_share"] and data_set["seed"] != BY_TIME
    ]
    return min(were_split, key=lambda data_set: data_set["digest"] != digest, default=None)


class Sources(NamedTuple):
    """The openers of one run's rows, before they are read."""

    train: Opener
    validation: Opener | None = None
    test: Opener | None = None
    test_needs_labels: bool = True
    extra: Opener | None = None
    corrections: Sequence[Opener] = ()


def gather_corpus(
    sources: Sources,
    request: ColumnRequest,
    scratch: Path,
    *,
    validation_share: float,
    seed: int,
    keep_label_spellings: bool = False,
    known: Task | None = None,
    repeat_split: bool = False,
    cross_validate_below: int = 0,
    fewest_to_split: float = 0,
    date_order: str | None = None,
) -> Corpus:
    """Read, check and store all of a run's rows, so that a bad line cannot waste a training.

    Args:
        sources: Where each split is read from.
        request: The columns and the file format that the user asked for.
        scratch: The folder for the stored rows.
        validation_share: The share of the training rows to set aside, if no validation rows are
            given. It may be 0.
        seed: Decides that split.
        keep_label_spellings: Do not merge labels that differ only in their spelling.
        known: An existing model's task, whose labels keep their ids.
        repeat_split: Set aside the same rows as the `known` model did.
        cross_validate_below: With fewer rows, mark the corpus for cross-validation, and set none
            aside.
        fewest_to_split: With fewer rows, set none aside.
        date_order: How to read an ambiguous date in the time column.
    """
    request = request if known is None else request.for_task(known)
    known = known or Task(labels=())
    if request.noted and sources.validation is not None:
        raise InputError(
            "There are validation rows already, so --time-column would do nothing. Leave out one."
        )
    corrections = Corrections(sources.corrections) if sources.corrections else None
    train = LabelledRows(sources.train, request, keep_empty_texts=False, corrections=corrections)
    reader = SplitReader(train, scratch, keep_label_spellings, known)
    digest = train.digest()
    units = find_units(train.identities, train.groups)
    if train.extra_column:  # The seed has no say in it, and the mark tells it from any other split.
        seed = BY_TIME
    elif repeat_split and (earlier := _earlier_split(known, digest)):
        validation_share = earlier["validation_share"]
        seed = earlier["seed"]

    rows = with_groups(reader.rows, units, units)
    are_few = len(rows) < cross_validate_below and not train.extra_column
    if are_few or len(rows) < fewest_to_split or sources.validation is not None:
        validation_share = 0.0
    if sources.validation is not None:
        validation = reader.held_out(sources.validation, "validation")
    elif validation_share:
        stays, validation = reader.set_aside(units, validation_share, seed, date_order)
        rows = rows.select(np.flatnonzero(stays))
    else:
        validation = reader.rows.select([])

    test = None
    try:
        if sources.test is not None:
            test = reader.held_out(sources.test, "test")
    except NoLabelsError as error:
        if sources.test_needs_labels:
            raise
        logger.warning(f"The test rows are not scored. {first_line(error)}")

    data_sets = known.data_sets
    learnt = {data_set["labelled_digest"] for data_set in data_sets}
    own = None
    if digest is not None:
        own = DataSet(
            digest=digest,
            labelled_digest=train.labelled_digest(),
            training_rows=len(rows),
            seed=seed,
            validation_share=validation_share,
            group_column=train.group_column,
        )
        data_sets = data_sets if own in data_sets else (*data_sets, own)
    task = Task(
        tuple(reader.labels.names),
        train.kind,
        columns=train.columns,
        data_sets=data_sets,
        none_label=train.none_label_among(reader.labels),
        label_order=known.label_order,
    )
    corpus = Corpus(
        rows,
        validation,
        test,
        task,
        None,
        reader.left_out,
        reader.overlap,
        frozenset(reader.trained_on),
        was_learnt=digest is not None and train.labelled_digest() in learnt,
        was_split=validation_share > 0,
        cut=own if validation_share else None,
        cross_validated=are_few and len(validation) < ENOUGH_VALIDATION_ROWS,
    )
    return corpus if sources.extra is None else corpus.with_extra(reader.extra(sources.extra))

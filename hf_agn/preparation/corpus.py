"""Gathering the training, validation and test rows on disk, with their labels settled."""

import hashlib
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_agn.errors import InputError, first_line, listing
from hf_agn.preparation.splits import find_units, validation_rows
from hf_agn.preparation.stored_rows import GROUP, PAIR, read_rows, store_rows
from hf_agn.tables.columns import NoLabelsError
from hf_agn.tables.labelled import LabelledRows, text_identity
from hf_agn.tables.labels import LabelSet
from hf_agn.tables.sources import Opener
from hf_agn.tables.table import Label, Text, halves

logger = logging.getLogger(__name__)


@dataclass
class Corpus:
    """Stored rows, each label under its one name."""

    train: Dataset
    validation: Dataset
    test: Dataset | None
    label_names: list[str]
    multi_label: bool
    extra: Dataset | None = None  # counted, but not trained on

    @property
    def has_pairs(self) -> bool:
        return PAIR in self.train.column_names

    @property
    def columns(self) -> list[str]:
        """Those that every split has."""
        return [name for name in self.train.column_names if name != GROUP]

    def vocabulary_texts(self) -> Iterator[str]:
        """A word can be counted only if the vocabulary has it, so the extra rows' are here too."""
        for rows in filter(None, (self.train, self.extra)):
            yield from (half for text, _ in read_rows(rows) for half in halves(text))

    def digests(self) -> dict[str, str]:
        """Tells whether the rows that shape a model have changed."""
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


class Gatherer:
    """Stores the training rows, and then other rows in the same terms."""

    def __init__(
        self, train: LabelledRows, scratch: Path, keep_label_spellings: bool, known: Sequence[str]
    ) -> None:
        self.train, self.scratch = train, scratch
        self.rows = self._store(train, "train")
        self.labels = LabelSet(known).extended(train.spellings, keep_label_spellings)
        if obstacle := train.obstacle_to_training(self.labels, len(known)):
            raise InputError(obstacle)
        if set(train.spellings) != set(self.labels.names):
            self.rows = self._store(self._named(read_rows(self.rows)), "renamed")
        self.identities = [train.identities]

    def _store(self, rows: Iterable[tuple[Text, Label]], name: str) -> Dataset:
        pairs = self.train.texts.second is not None
        return store_rows(rows, self.scratch / f"{name}.arrow", pairs, self.train.multi_label)

    def _named(self, rows: Iterable[tuple[Text, Label]]) -> Iterator[tuple[Text, Label]]:
        return ((text, self.labels.named(label)) for text, label in rows)

    def _open(self, opener: Opener, keep_empty_texts: bool) -> LabelledRows:
        return LabelledRows(
            opener, self.train.request_for_more(self.labels.names), keep_empty_texts
        )

    def held_out(self, opener: Opener, split: str) -> Dataset:
        train, rows = self.train, self._open(opener, keep_empty_texts=True)
        stored = self._store(self._named(rows), split)
        if not set(map(self.labels.name_of, rows.spellings)) & set(self.labels.names):
            raise InputError(
                f"{rows.table.name} has none of the labels of {train.table.name}. Check that both "
                "name their labels the same way."
            )
        if shared := int(np.isin(rows.identities, train.identities).sum()):
            logger.warning(
                f"{shared:,} of the {len(rows):,} texts in {rows.table.name} are also in the "
                "training rows, which flatters their scores."
            )
        if groups := set(rows.groups).intersection(train.groups) - {0}:
            logger.warning(
                f"{len(groups):,} of the groups in {rows.table.name} are also in the training "
                "rows, which flatters their scores."
            )
        self.identities.append(rows.identities)
        return stored

    def extra(self, opener: Opener) -> Dataset:
        """A copy of a training, validation or test text stays out: it would leak its label."""
        rows = self._open(opener, keep_empty_texts=False)
        taken = set().union(*self.identities)
        new = ((text, label) for text, label in rows if text_identity(text) not in taken)
        stored = self._store(self._named(new), "extra")
        found, names = set(map(self.labels.name_of, rows.spellings)), self.labels.names
        if found != set(names):
            raise InputError(
                f"The extra counts need the same labels as the training rows. {rows.table.name} "
                f"has {listing(sorted(found))}; {self.train.table.name} has {listing(names)}. "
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


def gather_corpus(
    train: LabelledRows,
    validation: Opener | None,
    test: Opener | None,
    scratch: Path,
    *,
    extra: Opener | None,
    validation_share: float,
    seed: int,
    keep_label_spellings: bool,
    test_needs_labels: bool,
    known_labels: Sequence[str] = (),
) -> Corpus:
    """Read everything before any training, so that a bad line cannot waste a run.

    `known_labels`, those of an existing model, keep their ids. With a `validation_share` of 0, no
    rows are set aside.
    """
    gatherer = Gatherer(train, scratch, keep_label_spellings, known_labels)
    rows, units = gatherer.rows, find_units(train.identities, train.groups)
    if train.group_column is not None:
        rows = rows.add_column(GROUP, units, new_fingerprint="grouped")
    if validation is None and validation_share == 0:
        held_out = rows.select([])
    elif validation is None:
        named = (
            label for batch in rows.select_columns("label").iter(4096) for label in batch["label"]
        )
        labels: list[Label] = [sys.intern(x) if isinstance(x, str) else x for x in named]
        aside = validation_rows(units, labels, validation_share, seed)
        rows, held_out = (rows.select(np.flatnonzero(side)) for side in (~aside, aside))
    else:
        held_out = gatherer.held_out(validation, "validation")
    corpus = Corpus(rows, held_out, None, gatherer.labels.names, train.multi_label)
    try:
        if test is not None:
            corpus.test = gatherer.held_out(test, "test")
    except NoLabelsError as error:
        if test_needs_labels:
            raise
        logger.warning(f"The test rows are not scored. {first_line(error)}")
    if extra is not None:
        corpus.extra = gatherer.extra(extra)
    return corpus

"""Gathering the training, validation and test rows on disk, with their labels settled."""

import itertools
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow
from datasets import Dataset

from hf_agn.errors import InputError, first_line, listing
from hf_agn.preparation.splits import split_off_validation
from hf_agn.tables.columns import ColumnRequest, NoLabelsError
from hf_agn.tables.labelled import LabelledRows, text_identity
from hf_agn.tables.labels import LabelSet
from hf_agn.tables.sources import Opener

logger = logging.getLogger(__name__)

SCHEMA = pyarrow.schema([("text", pyarrow.large_string()), ("label", pyarrow.string())])


@dataclass
class Corpus:
    """Rows of `text` and `label`, each label under its one name."""

    train: Dataset
    validation: Dataset
    test: Dataset | None
    label_names: list[str]
    extra: Dataset | None = None  # counted, but not trained on


def _store(rows: Iterable[tuple[str, str]], path: Path) -> Dataset:
    """Stream rows into a memory-mapped dataset. What is mapped from it is cached beside it."""
    remaining = iter(rows)
    with pyarrow.OSFile(str(path), "wb") as sink, pyarrow.ipc.new_stream(sink, SCHEMA) as writer:
        while batch := list(itertools.islice(remaining, 1024)):
            writer.write_batch(pyarrow.record_batch(list(zip(*batch, strict=True)), schema=SCHEMA))
    return Dataset.from_file(str(path))


def _store_held_out(opener: Opener, train: LabelledRows, labels: LabelSet, path: Path) -> Dataset:
    request = ColumnRequest(usual_text=train.text_columns, usual_label=train.label_column)
    rows = LabelledRows(opener, request, keep_empty_texts=True)
    stored = _store(((text, labels.name_of(label)) for text, label in rows), path)
    if not set(map(labels.name_of, rows.spellings)) & set(labels.names):
        raise InputError(
            f"{rows.table.name} has none of the labels of {train.table.name}. Check that both "
            "name their labels the same way."
        )
    if shared := int(np.isin(rows.identities, train.identities).sum()):
        logger.warning(
            f"{shared:,} of the {len(rows):,} texts in {rows.table.name} are also in the training "
            "rows, which flatters their scores."
        )
    return stored


def _store_extra(
    opener: Opener, train: LabelledRows, labels: LabelSet, used: Iterable[Dataset], path: Path
) -> Dataset:
    """A copy of a training, validation or test text would give its label away, so it stays out."""
    request = ColumnRequest(usual_text=train.text_columns, usual_label=train.label_column)
    rows = LabelledRows(opener, request, keep_empty_texts=False)
    taken = {text_identity(text) for split in used for text in split["text"]}
    new = ((text, labels.name_of(name)) for text, name in rows if text_identity(text) not in taken)
    stored = _store(new, path)
    found = set(map(labels.name_of, rows.spellings))
    if found != set(labels.names):
        raise InputError(
            f"The extra counts need the same labels as the training rows. {rows.table.name} has "
            f"{listing(sorted(found))}; {train.table.name} has {listing(labels.names)}. Rename "
            "the labels so that they match."
        )
    if len(stored) == 0:
        raise InputError(f"{rows.table.name} has no new texts to count. Give other rows.")
    if copies := len(rows) - len(stored):
        logger.warning(
            f"{copies:,} of the texts in {rows.table.name} are also training, validation or test "
            "rows, and are left out of the extra counts."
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
) -> Corpus:
    """Read everything before any training, so that a bad line cannot waste a run."""
    train_rows = _store(train, scratch / "train.arrow")
    labels = LabelSet.from_spellings(train.spellings, keep_label_spellings)
    if obstacle := train.obstacle_to_training(labels):
        raise InputError(obstacle)
    if set(train.spellings) != set(labels.names):
        batches = train_rows.iter(1024)
        pairs = (pair for b in batches for pair in zip(b["text"], b["label"], strict=True))
        renamed = ((text, labels.name_of(label)) for text, label in pairs)
        train_rows = _store(renamed, scratch / "renamed.arrow")

    if validation is None:
        train_rows, validation_rows = split_off_validation(train_rows, validation_share, seed)
    else:
        validation_rows = _store_held_out(validation, train, labels, scratch / "validation.arrow")
    test_rows = None
    try:
        if test is not None:
            test_rows = _store_held_out(test, train, labels, scratch / "test.arrow")
    except NoLabelsError as error:
        if test_needs_labels:
            raise
        logger.warning(f"The test rows are not scored. {first_line(error)}")
    corpus = Corpus(train_rows, validation_rows, test_rows, labels.names)
    if extra is not None:
        used = filter(None, (train_rows, validation_rows, test_rows))
        corpus.extra = _store_extra(extra, train, labels, used, scratch / "extra.arrow")
    return corpus

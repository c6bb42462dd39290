"""Labelled rows in an Arrow file, with the columns `text`, `label` and, for pairs, `text_pair`.

Rows whose terms are to be counted have two more columns. Rows with the same `GROUP` share a fold.
Rows with the same `SOURCE` count once towards the number of texts that have a term.
"""

import itertools
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from datasets import Dataset
from numpy.typing import ArrayLike

from hf_agn.task import Kind, Label, Text, halves

PAIR = "text_pair"
GROUP = "group"
SOURCE = "counted_source"
ROWS_PER_BATCH = 256  # a convention, not tuned

# Some rows of a `Dataset`, as a list for each column.
Batch = dict[str, list[Any]]


def store_rows(rows: Iterable[tuple[Text, Label]], path: Path, pairs: bool, kind: Kind) -> Dataset:
    """Stream rows into an Arrow file, and return it as a memory-mapped dataset.

    Args:
        path: The file to write. What `Dataset.map` makes of it is cached beside it.
        pairs: Whether each text is a pair.
        kind: The kind of task, which decides whether a label is a string or a list.
    """
    label = pyarrow.string() if kind.is_exclusive else pyarrow.list_(pyarrow.string())
    texts = [(name, pyarrow.large_string()) for name in (["text", PAIR] if pairs else ["text"])]
    schema = pyarrow.schema([*texts, ("label", label)])
    cells = ((*halves(text), label) for text, label in rows)
    with pyarrow.OSFile(str(path), "wb") as sink, pyarrow.ipc.new_stream(sink, schema) as writer:
        while batch := list(itertools.islice(cells, ROWS_PER_BATCH)):
            writer.write_batch(pyarrow.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return Dataset.from_file(str(path))


def with_groups(rows: Dataset, groups: ArrayLike, sources: ArrayLike) -> Dataset:
    """Return the dataset with two more columns, which are needed to count its terms by label.

    Args:
        groups: An integer for each row. Rows with the same one share a fold.
        sources: An integer for each row. Rows with the same one count as one text that has a term.
    """
    for name, values in ((GROUP, groups), (SOURCE, sources)):
        rows = rows.add_column(name, np.asarray(values, np.int64), new_fingerprint=uuid.uuid4().hex)
    return rows


def texts_of(batch: Batch) -> list[Text]:
    """Return a batch's texts, as tuples if they are pairs."""
    return list(zip(batch["text"], batch[PAIR], strict=True)) if PAIR in batch else batch["text"]


def read_rows(rows: Dataset) -> Iterator[tuple[Text, Label]]:
    """Yield the text and the label of each stored row."""
    for batch in rows.iter(ROWS_PER_BATCH):
        yield from zip(texts_of(batch), batch["label"], strict=True)

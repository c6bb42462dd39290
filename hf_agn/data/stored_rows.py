"""Labelled rows on disk: `text`, `label`, and for pairs `text_pair`.

Rows that are to be counted also have a `group`, whose rows share a fold, and a `source`: the text
or group as whose evidence they count that a term is common.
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

PAIR, GROUP, SOURCE = "text_pair", "group", "counted_source"
ROWS_PER_BATCH = 256

# Some rows of a `Dataset`, as a list for each column.
Batch = dict[str, list[Any]]


def store_rows(rows: Iterable[tuple[Text, Label]], path: Path, pairs: bool, kind: Kind) -> Dataset:
    """Stream rows into a memory-mapped dataset. What is mapped from it is cached beside it."""
    label = pyarrow.string() if kind.is_exclusive else pyarrow.list_(pyarrow.string())
    texts = [(name, pyarrow.large_string()) for name in (["text", PAIR] if pairs else ["text"])]
    schema = pyarrow.schema([*texts, ("label", label)])
    cells = ((*halves(text), label) for text, label in rows)
    with pyarrow.OSFile(str(path), "wb") as sink, pyarrow.ipc.new_stream(sink, schema) as writer:
        while batch := list(itertools.islice(cells, ROWS_PER_BATCH)):
            writer.write_batch(pyarrow.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return Dataset.from_file(str(path))


def with_groups(rows: Dataset, groups: ArrayLike, sources: ArrayLike) -> Dataset:
    for name, values in ((GROUP, groups), (SOURCE, sources)):
        rows = rows.add_column(name, np.asarray(values, np.int64), new_fingerprint=uuid.uuid4().hex)
    return rows


def texts_of(batch: Batch) -> list[Text]:
    return list(zip(batch["text"], batch[PAIR], strict=True)) if PAIR in batch else batch["text"]


def read_rows(rows: Dataset) -> Iterator[tuple[Text, Label]]:
    for batch in rows.iter(ROWS_PER_BATCH):
        yield from zip(texts_of(batch), batch["label"], strict=True)

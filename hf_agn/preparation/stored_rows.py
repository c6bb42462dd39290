"""Labelled rows on disk: `text`, `label`, and where the task has them `text_pair` and `group`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow
from datasets import Dataset

from hf_agn.tables.table import Label, Text, halves

PAIR, GROUP = "text_pair", "group"
ROWS_PER_BATCH = 256


def store_rows(
    rows: Iterable[tuple[Text, Label]], path: Path, pairs: bool, multi_label: bool
) -> Dataset:
    """Stream rows into a memory-mapped dataset. What is mapped from it is cached beside it."""
    label = pyarrow.list_(pyarrow.string()) if multi_label else pyarrow.string()
    texts = [(name, pyarrow.large_string()) for name in ["text", *[PAIR] * pairs]]
    schema = pyarrow.schema([*texts, ("label", label)])
    cells = ((*halves(text), label) for text, label in rows)
    with pyarrow.OSFile(str(path), "wb") as sink, pyarrow.ipc.new_stream(sink, schema) as writer:
        while batch := list(itertools.islice(cells, ROWS_PER_BATCH)):
            writer.write_batch(pyarrow.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return Dataset.from_file(str(path))


def texts_of(batch: Mapping[str, list[Any]]) -> list[Text]:
    return list(zip(batch["text"], batch[PAIR], strict=True)) if PAIR in batch else batch["text"]


def read_rows(rows: Dataset) -> Iterator[tuple[Text, Label]]:
    for batch in rows.iter(ROWS_PER_BATCH):
        yield from zip(texts_of(batch), batch["label"], strict=True)

"""Turning lists of token ids into padded tensors of bounded size."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_agn.errors import InputError, listing

ROWS_PER_READ = 1024


def pad_rows(rows: Sequence[Any], dtype: torch.dtype, fill: int = 0) -> Tensor:
    """Stack lists, arrays or tensors of different lengths, padding them on the right."""
    padded = torch.full((len(rows), max(map(len, rows))), fill, dtype=dtype)
    cells = padded.numpy()
    for index, row in enumerate(rows):
        cells[index, : len(row)] = row
    return padded


def pad_texts(texts: Sequence[Any], fill: int = 0) -> tuple[Tensor, Tensor]:
    """Return `input_ids` and `attention_mask` for unpadded texts."""
    input_ids = pad_rows(texts, torch.long, fill)
    lengths = torch.tensor([len(text) for text in texts])
    return input_ids, (torch.arange(input_ids.shape[1]) < lengths[:, None]).long()


def unpadded_texts(batch: dict[str, Any]) -> list[np.ndarray]:
    """Each row's real token ids, whether or not the dataset was padded when it was tokenized."""
    texts = [np.asarray(ids, dtype=np.int64) for ids in batch["input_ids"]]
    if "attention_mask" not in batch:
        return texts
    masks = (np.asarray(mask, dtype=bool) for mask in batch["attention_mask"])
    return [ids[mask] for ids, mask in zip(texts, masks, strict=True)]


def group_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Group row numbers by similar length, so that each padded group has at most `max_tokens`."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * max(lengths[index], 1) > max_tokens:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def token_columns(dataset: Dataset) -> list[str]:
    if "input_ids" not in dataset.column_names:
        raise InputError(
            f"The dataset has no input_ids column. Its columns are: "
            f"{listing(dataset.column_names)}. Tokenize it first, with Dataset.map."
        )
    names = ("input_ids", "attention_mask", "token_type_ids")
    return [name for name in names if name in dataset.column_names]


def labelled_batches(dataset: Dataset, num_labels: int) -> Iterator[tuple[dict[str, Any], Tensor]]:
    """Read a tokenized dataset once, a batch of columns and their checked labels at a time."""
    label = next((name for name in ("label", "labels") if name in dataset.column_names), None)
    if label is None:
        raise InputError(
            f"The dataset has no label column. Its columns are: {listing(dataset.column_names)}. "
            "Rename the right one to label."
        )
    columns = dataset.with_format(None).select_columns([*token_columns(dataset), label])
    for batch in columns.iter(ROWS_PER_READ):
        labels = batch.pop(label)
        for value in labels:
            if not isinstance(value, int) or not 0 <= value < num_labels:
                raise InputError(
                    f"The dataset has the label {value!r}, but the model's labels are the whole "
                    f"numbers from 0 to {num_labels - 1}. Encode the labels, or change num_labels."
                )
        yield batch, torch.tensor(labels, dtype=torch.long)

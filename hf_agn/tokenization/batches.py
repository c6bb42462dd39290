"""Reading a tokenized dataset in batches: its padded inputs, and its checked labels."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_agn.data.stored_rows import Batch
from hf_agn.errors import InputError, listing
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.tokenization.stored_states import STATES, read_states

# These bound memory, and were set by hand.
ROWS_PER_READ = 1024
TOKENS_PER_FORWARD = 2048
TOKENS_PER_BATCH = 262_144  # where terms are only counted

Numbers = Sequence[float] | np.ndarray | Tensor


def pad_rows(rows: Sequence[Numbers], dtype: torch.dtype, fill: int = 0) -> Tensor:
    """Stack lists, arrays or tensors of different lengths, padding them on the right."""
    padded = torch.full((len(rows), max(map(len, rows))), fill, dtype=dtype)
    cells = padded.numpy()
    for index, row in enumerate(rows):
        cells[index, : len(row)] = row
    return padded


def pad_texts(texts: Sequence[Numbers], fill: int = 0) -> tuple[Tensor, Tensor]:
    """Return `input_ids` and `attention_mask` for unpadded texts."""
    input_ids = pad_rows(texts, torch.long, fill)
    lengths = torch.tensor([len(text) for text in texts])
    return input_ids, (torch.arange(input_ids.shape[1]) < lengths[:, None]).long()


def model_inputs(encoded: Batch, rows: Sequence[int], device: torch.device) -> dict[str, Tensor]:
    """Return some rows of a tokenizer's output as a model's keyword arguments.

    Args:
        encoded: Unpadded columns, such as `input_ids`, and any stored states of frozen layers.
        rows: The numbers of the rows to take.
        device: The model's device.
    """
    inputs = {"attention_mask": pad_texts([encoded["input_ids"][row] for row in rows])[1]}
    for name, column in encoded.items():
        values = [column[row] for row in rows]
        inputs[name] = read_states(values) if name == STATES else pad_rows(values, torch.long)
    return {name: tensor.to(device) for name, tensor in inputs.items()}


def unpadded_texts(batch: Batch) -> list[np.ndarray]:
    """Return each row's token ids without padding, whether or not the batch has any."""
    texts = [np.asarray(ids, dtype=np.int64) for ids in batch["input_ids"]]
    if "attention_mask" not in batch:
        return texts
    masks = (np.asarray(mask, dtype=bool) for mask in batch["attention_mask"])
    return [ids[mask] for ids, mask in zip(texts, masks, strict=True)]


def token_columns(dataset: Dataset) -> list[str]:
    """Return the names of the tokenizer's columns. A dataset without `input_ids` is refused."""
    if "input_ids" not in dataset.column_names:
        raise InputError(
            f"The dataset has no input_ids column. Its columns are: "
            f"{listing(dataset.column_names)}. Tokenize it first, with Dataset.map."
        )
    names = ("input_ids", "attention_mask", "token_type_ids")
    return [name for name in names if name in dataset.column_names]


def _checked_labels(labels: list[object], config: BaseConfig) -> Tensor:
    """Return the labels as a tensor, or refuse one that does not fit the model's task."""
    num_labels = len(config.label_names)
    is_exclusive = config.kind.is_exclusive
    for value in labels:
        if not is_exclusive:
            if not (isinstance(value, list) and len(value) == num_labels and set(value) <= {0, 1}):
                raise InputError(
                    f"The dataset has the label {value!r:.60}, but a multi-label model needs a "
                    f"list of {num_labels} zeros and ones, one for each of its labels."
                )
        elif not isinstance(value, int) or not 0 <= value < num_labels:
            raise InputError(
                f"The dataset has the label {value!r:.60}, but the model's labels are the whole "
                f"numbers from 0 to {num_labels - 1}. Encode the labels, or change num_labels."
            )
    return torch.from_numpy(np.array(labels, dtype=np.int64))


def input_columns(dataset: Dataset, group_column: str | None) -> list[str]:
    """Return the names of the tokenizer's columns, such as `input_ids`, and any `group_column`.

    A dataset that lacks `input_ids` or the group column is refused.
    """
    if group_column is not None and group_column not in dataset.column_names:
        raise InputError(
            f'The dataset has no column named "{group_column}". Its columns are: '
            f"{listing(dataset.column_names)}."
        )
    return [*token_columns(dataset), *filter(None, [group_column])]


def label_column(dataset: Dataset) -> str:
    """Return `label` or `labels`, whichever column the dataset has."""
    label = next((name for name in ("label", "labels") if name in dataset.column_names), None)
    if label is None:
        raise InputError(
            f"The dataset has no label column. Its columns are: {listing(dataset.column_names)}. "
            "Rename the right one to label."
        )
    return label


def labelled_batches(
    dataset: Dataset, config: BaseConfig, group_column: str | None = None, more: Sequence[str] = ()
) -> Iterator[tuple[Batch, Tensor]]:
    """Yield a tokenized dataset in order, as batches of columns with their checked labels.

    Args:
        dataset: Tokenized rows with labels.
        config: The config of the model that the labels must fit.
        group_column: A column to read too, which must exist.
        more: Columns to read too, where the dataset has them.
    """
    label = label_column(dataset)
    columns = [*input_columns(dataset, group_column), label]
    columns += [name for name in more if name in dataset.column_names and name not in columns]
    for batch in dataset.with_format(None).select_columns(columns).iter(ROWS_PER_READ):
        yield batch, _checked_labels(batch.pop(label), config)


def labels_of(dataset: Dataset, config: BaseConfig) -> Tensor:
    """Return each row's label id, or for multi-label its zeros and ones."""
    return torch.cat([labels for _, labels in labelled_batches(dataset, config)])


def as_multi_hot(config: BaseConfig, labels: Tensor) -> np.ndarray:
    """Turn label ids, or multi-label rows of zeros and ones, into `[rows, labels]` booleans."""
    return config.kind.multi_hot(labels, len(config.label_names)).numpy()

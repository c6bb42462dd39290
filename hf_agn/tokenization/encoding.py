"""Tokenizing texts and pairs, and rows of them with their labels."""

import threading
import uuid
from collections.abc import Sequence

import numpy as np
import pyarrow
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from hf_agn.data.stored_rows import GROUP, SOURCE, Batch, texts_of
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.task import Text
from hf_agn.tokenization.lengths import parts_to_tokenize, room_in_tokens
from hf_agn.tokenization.token_lines import LINES, TEXT_ID, LineFinder
from hf_agn.utils.progress import map_batches

ROWS_PER_BATCH = 256  # a convention, not tuned
# A call stores its truncation on the tokenizer, where another thread's call would overwrite it.
TOKENIZER_LOCK = threading.Lock()


def encode(
    texts: Sequence[Text], tokenizer: PreTrainedTokenizerBase, config: BaseConfig
) -> dict[str, list[list[int]]]:
    """Tokenize texts or pairs into unpadded `input_ids`, and for pairs any `token_type_ids`.

    A long text is truncated a little past the model's token limit. The model makes the exact cut.
    """
    token_limit = config.token_limit
    cut = [parts_to_tokenize(text, token_limit) for text in texts]
    has_pairs = not all(isinstance(text, str) for text in texts)
    columns: Batch = {}
    for size in set(map(len, cut)):
        rows = [row for row, parts in enumerate(cut) if len(parts) == size]
        sides = ([cut[row][side] for row in rows] for side in range(size))
        longest = room_in_tokens(token_limit, size)
        with TOKENIZER_LOCK:
            found = tokenizer(
                *sides, truncation=True, max_length=longest, return_attention_mask=False
            )
        with_types = has_pairs and "token_type_ids" in found
        for name in ["input_ids", "token_type_ids"] if with_types else ["input_ids"]:
            column = columns.setdefault(name, [None] * len(texts))
            for row, values in zip(rows, found[name], strict=True):
                column[row] = values
    return columns


def tokenize_rows(rows: Dataset, tokenizer: PreTrainedTokenizerBase, config: BaseConfig) -> Dataset:
    """Return a dataset of `input_ids`, `length` and `labels` for labelled rows.

    A label that the model lacks is left out, and in a single-label task so is its row. Rows with a
    group column are training rows, whose terms will be counted. They keep the columns that say
    where they came from, and if rare terms are to be dropped, get hashes of their lines and text.
    """
    finder = LineFinder(tokenizer, config)
    label_ids = {name: index for index, name in enumerate(config.label_names)}

    def tokenize(batch: Batch) -> Batch:
        """Return a batch's token ids, lengths and encoded labels, and any columns for counting."""
        texts = texts_of(batch)
        columns: Batch = dict(encode(texts, tokenizer, config))
        columns["length"] = list(map(len, columns["input_ids"]))
        if GROUP in batch:
            columns[GROUP] = batch[GROUP]
            columns[SOURCE] = batch[SOURCE]
        if GROUP in batch and config.uses_statistics and not config.keep_rare_terms:
            found = map(finder.from_text, texts, columns["input_ids"])
            columns[LINES], columns[TEXT_ID] = map(list, zip(*found, strict=True))
        if not config.kind.is_exclusive:
            multi_hot = np.zeros((len(batch["label"]), len(label_ids)), dtype=np.int8)
            for row, names in enumerate(batch["label"]):
                multi_hot[row, [label_ids[name] for name in names if name in label_ids]] = 1
            return columns | {"labels": list(multi_hot)}
        known = [row for row, label in enumerate(batch["label"]) if label in label_ids]
        columns = {name: [values[row] for row in known] for name, values in columns.items()}
        return columns | {"labels": [label_ids[batch["label"][row]] for row in known]}

    return map_batches(
        rows,
        tokenize,
        "Tokenizing",
        ROWS_PER_BATCH,
        remove_columns=rows.column_names,
        # The rows live in a scratch folder for one run, so hashing the tokenizer would be wasted.
        new_fingerprint=uuid.uuid4().hex,
    )


def for_the_network(tokenized: Dataset) -> Dataset:
    """Return the dataset without the columns that only counting terms needs, such as groups."""
    counted = {GROUP, SOURCE, LINES, TEXT_ID}.intersection(tokenized.column_names)
    return tokenized.remove_columns(sorted(counted))


def lengths_of(tokenized: Dataset) -> np.ndarray:
    """Return the `length` column: each row's number of tokens."""
    lengths: np.ndarray = tokenized.with_format("arrow")["length"][:].to_numpy()
    return lengths


def with_labels(tokenized: Dataset, labels: Sequence[object]) -> Dataset:
    """Return a copy in memory of some tokenized rows, with other values in `labels`."""
    table = tokenized.with_format("arrow")[:]
    place = table.column_names.index("labels")
    field = table.field(place)
    table = table.set_column(place, field, pyarrow.array(labels, field.type))
    return Dataset(table, fingerprint=uuid.uuid4().hex)


def with_targets(columns: Batch, targets: np.ndarray) -> Dataset:
    """Return a tokenized dataset with soft labels, such as a teacher's scores.

    Args:
        columns: Unpadded `input_ids`, and any `token_type_ids`.
        targets: `[rows, labels]`, which becomes the `labels` column.
    """
    labels = pyarrow.FixedSizeListArray.from_arrays(
        targets.astype("float32").ravel(), targets.shape[1]
    )
    lengths = list(map(len, columns["input_ids"]))
    table = pyarrow.table({**columns, "length": lengths, "labels": labels})
    return Dataset(table, fingerprint=uuid.uuid4().hex)

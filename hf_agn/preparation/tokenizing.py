"""Tokenizing rows of text and label."""

import uuid
from collections.abc import Sequence
from typing import Any

from datasets import Dataset
from transformers import PreTrainedTokenizerBase


def tokenize_rows(
    rows: Dataset, tokenizer: PreTrainedTokenizerBase, label_names: Sequence[str]
) -> Dataset:
    """Give `input_ids` and an integer `labels`. Rows with a label not in the list are left out."""
    label_ids = {name: index for index, name in enumerate(label_names)}

    def tokenize(batch: dict[str, list[str]]) -> dict[str, Any]:
        encoded = tokenizer(batch["text"], truncation=True)["input_ids"]
        known = [row for row, label in enumerate(batch["label"]) if label in label_ids]
        return {
            "input_ids": [encoded[row] for row in known],
            "labels": [label_ids[batch["label"][row]] for row in known],
        }

    return rows.map(
        tokenize,
        batched=True,
        remove_columns=rows.column_names,
        # The rows live in a scratch folder for one run, so hashing the tokenizer would be wasted.
        new_fingerprint=uuid.uuid4().hex,
        desc="Tokenizing",
    )

"""Batching tokenized rows together with their attached statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_agn.tokenization.batches import pad_rows, pad_texts
from hf_agn.tokenization.stored_states import STATES, read_states

# The columns that `attach_statistics` adds.
LATENTS = "term_latents"
EVIDENCE = "term_evidence"
PADDED_WITH_ZEROS = {
    "attention_mask": torch.long,
    "token_type_ids": torch.long,
    LATENTS: torch.float32,
    EVIDENCE: torch.float32,
}


@dataclass
class AGNCollator:
    """Pads a batch for this package's models. Rows may or may not have statistics attached.

    Args:
        tokenizer: The model's tokenizer, whose padding token is used.

    Example:
        >>> Trainer(model, args, train_dataset=train, data_collator=hf_agn.AGNCollator(tokenizer))
    """

    tokenizer: PreTrainedTokenizerBase

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Return the rows as padded tensors, by the names of the model's arguments."""
        texts = [row["input_ids"] for row in rows]
        input_ids, attention_mask = pad_texts(texts, self.tokenizer.pad_token_id or 0)
        batch = {"input_ids": input_ids, "attention_mask": attention_mask}
        for name, dtype in PADDED_WITH_ZEROS.items():
            if name in rows[0]:
                batch[name] = pad_rows([row[name] for row in rows], dtype)
        if STATES in rows[0]:
            batch[STATES] = read_states([row[STATES] for row in rows])
        for name in ("label", "labels"):
            if name in rows[0]:
                batch["labels"] = torch.stack([torch.as_tensor(row[name]) for row in rows])
        return batch

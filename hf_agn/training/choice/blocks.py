"""A frozen encoder's features for any window of some long texts, from blocks that are read once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.label_means import pooled_features
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.hardware import cpu_precision

BLOCK_TOKENS = 64  # the shortest window that is tried


class WindowShape(NamedTuple):
    """How many tokens a network reads, and how many of them come from a longer text's end."""

    max_tokens: int
    tail_tokens: int = 0

    def blocks(self, count: int) -> list[int]:
        """Return the numbers of the blocks that the window covers, in a text of `count` blocks."""
        head = (self.max_tokens - self.tail_tokens) // BLOCK_TOKENS
        tail = self.tail_tokens // BLOCK_TOKENS
        return [block for block in range(count) if block < head or block >= count - tail]

    def __str__(self) -> str:
        head = f"the first {self.max_tokens - self.tail_tokens}"
        return (
            f"{head} and the last {self.tail_tokens} tokens"
            if self.tail_tokens
            else f"{head} tokens"
        )


class BlockReader:
    """Cuts each text into even blocks of up to 64 tokens, and encodes each when it is first needed.

    Windows overlap, so this tries five of them for less than half the work of reading each.

    Args:
        model: A frozen encoder with a pooling.
        tokenizer: Its tokenizer.
        texts: The texts.
        recipe: Gives the precision.
    """

    def __init__(
        self,
        model: BaseClassifier,
        tokenizer: PreTrainedTokenizerBase,
        texts: Sequence[str],
        recipe: Recipe,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.recipe = recipe
        marked = tokenizer("a", return_special_tokens_mask=True)
        self.opening = marked["input_ids"][: marked["special_tokens_mask"].index(0)]
        self.closing = marked["input_ids"][len(marked["input_ids"]) - model.config.closing_tokens :]
        rows = tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        self.blocks = [np.array_split(ids, math.ceil(len(ids) / BLOCK_TOKENS) or 1) for ids in rows]
        self.encoded: dict[tuple[int, int], np.ndarray] = {}  # by text and block

    def features(self, window: WindowShape) -> np.ndarray:
        """Return each text's mean feature over the blocks in a window, `[texts, hidden]`."""
        covered = [
            [(row, block) for block in window.blocks(len(own))]
            for row, own in enumerate(self.blocks)
        ]
        if new := [place for places in covered for place in places if place not in self.encoded]:
            ids = [[*self.opening, *self.blocks[r][b].tolist(), *self.closing] for r, b in new]
            with cpu_precision(self.recipe):
                found = pooled_features(self.model, Dataset.from_dict({"input_ids": ids}))
            self.encoded.update(zip(new, found, strict=True))
        return np.array([np.mean([self.encoded[place] for place in own], 0) for own in covered])

"""Batching and cutting texts by their length, without torch."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from hf_agn.data.table import Text, halves

logger = logging.getLogger(__name__)

# Tokenizing takes many times a text's size in memory, so what cannot matter is cut off first.
MAX_CHARACTERS_IN_A_TOKEN = 100


def room_in_characters(token_limit: int) -> int:
    return (token_limit + 1) * MAX_CHARACTERS_IN_A_TOKEN


def room_in_tokens(token_limit: int, texts: int) -> int:
    """Cut to this, a text or a pair gets from the model's own cut what it would have got."""
    return (token_limit + 4) * texts


def parts_to_tokenize(text: Text, token_limit: int) -> list[str]:
    """As in the stock pipeline, a pair whose second text is empty is a single text."""
    room = room_in_characters(token_limit)
    return [half[:room] for index, half in enumerate(halves(text)) if half or index == 0]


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


class CutTexts:
    """Counts the texts that are longer than what a model reads."""

    def __init__(self, window: int, limit: int) -> None:
        self.window, self.limit = window, limit
        self.texts = self.past_window = self.past_limit = 0

    def add(self, lengths: np.ndarray) -> None:
        self.texts += len(lengths)
        self.past_window += int((lengths > self.window).sum())
        self.past_limit += int((lengths > self.limit).sum())

    def report(self, kind: str = "texts") -> None:
        if not self.past_window:
            return
        message = (
            f"{self.past_window:,} of {self.texts:,} {kind} were cut to the network's window of "
            f"{self.window:,} tokens."
        )
        if self.limit > self.window:
            message += f" The statistics read on to {self.limit:,}"
            message += (
                f", which cuts {self.past_limit:,}." if self.past_limit else ", which is all."
            )
        logger.info(message)

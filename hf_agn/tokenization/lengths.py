"""Batching and cutting texts by their length, without torch."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_agn.task import Text, halves

logger = logging.getLogger(__name__)

# Tokenizing takes many times a text's size in memory, so what cannot matter is cut off first.
# Set by hand, far above the length of an ordinary token.
MAX_CHARACTERS_IN_A_TOKEN = 100


def room_in_characters(token_limit: int) -> int:
    """Return how many characters of a text to tokenize, for a model with this token limit."""
    return (token_limit + 1) * MAX_CHARACTERS_IN_A_TOKEN


def room_in_tokens(token_limit: int, texts: int) -> int:
    """Return the `max_length` to tokenize with: a little over the model's limit for each text.

    The model truncates its input itself, and the margin leaves it the same tokens to keep.

    Args:
        token_limit: The most tokens that the model reads.
        texts: 1 for a single text, and 2 for a pair.
    """
    return (token_limit + 4) * texts  # A margin for special tokens, set by hand.


def parts_to_tokenize(text: Text, token_limit: int) -> list[str]:
    """Return a text or a pair as a list of strings, cut to about 100 characters per allowed token.

    The cut saves memory. As in the `transformers` pipeline, a pair whose second text is empty is a
    single text.
    """
    room = room_in_characters(token_limit)
    return [half[:room] for index, half in enumerate(halves(text)) if half or index == 0]


def group_by_length(
    lengths: Sequence[int], max_tokens: int, max_padding: float = math.inf
) -> Iterator[list[int]]:
    """Yield batches of row numbers, with rows of similar length together, shortest first.

    Args:
        lengths: Each row's number of tokens.
        max_tokens: The most tokens in a batch, including padding. A longer row is a batch alone.
        max_padding: The most padding tokens in a batch.
    """
    group: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding = len(group) * lengths[index] - tokens
        is_full = (len(group) + 1) * max(lengths[index], 1) > max_tokens
        if group and (is_full or padding > max_padding):
            yield group
            group = []
            tokens = 0
        group.append(index)
        tokens += lengths[index]
    if group:
        yield group


def share_tokens(lengths: Sequence[int], tokens: int, threads: int) -> Iterator[list[int]]:
    """Yield batches of rows of similar length, so that threads can share the tokens evenly.

    Args:
        lengths: Each row's number of tokens.
        tokens: About the most real tokens in a batch. With padding it has at most twice as many.
        threads: How many threads will run the batches.
    """
    total = max(sum(lengths), 1)
    shares = threads * math.ceil(total / (tokens * threads))
    groups: defaultdict[int, list[int]] = defaultdict(list)
    before = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        middle = before + lengths[index] // 2
        groups[middle * shares // total].append(index)
        before += lengths[index]
    for rows in groups.values():
        for places in group_by_length([lengths[row] for row in rows], 2 * tokens):
            yield [rows[place] for place in places]


class TokenLimits(NamedTuple):
    """How many of a text's tokens the network reads, and how many the statistics do."""

    window: int
    counted: int

    def report(self, lengths: Sequence[int] | Counter[int], kind: str = "texts") -> int:
        """Log how many texts were cut to the window, if any, and return that number.

        Args:
            lengths: Each text's number of tokens, or how many texts have each length.
            kind: What the message calls the texts, such as `training texts`.
        """
        texts = Counter(lengths)
        past_window = sum(count for length, count in texts.items() if length > self.window)
        past_counted = sum(count for length, count in texts.items() if length > self.counted)
        message = (
            f"{past_window:,} of {texts.total():,} {kind} were cut to the network's window of "
            f"{self.window:,} tokens."
        )
        if self.counted > self.window:
            outcome = f"cuts {past_counted:,}" if past_counted else "cuts none"
            message += f" The statistics read on to {self.counted:,}, which {outcome}."
        if past_window:
            logger.info(message)
        return past_window

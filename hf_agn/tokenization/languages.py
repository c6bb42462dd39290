"""Detecting texts in a language that a pretrained vocabulary does not cover."""

import itertools
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # An export is served without it.
    from transformers import PreTrainedTokenizerBase

logger = logging.getLogger(__name__)

# All the numbers in this module were set by hand.
# The sample: how many texts are read, and how much of each.
TEXTS_READ = 1000
CHARACTERS_READ = 1000
WORDS_READ = 50
# Shorter runs of letters are single tokens in nearly every vocabulary, and say nothing.
WORD = re.compile(r"[^\W\d_]{3,}")
# A text with fewer words is not judged, unless that leaves under a tenth of the texts.
MIN_WORDS = 3
# A text is foreign if at most this share of its words are single tokens. In English, with its
# names and typing slips, about nine in ten are.
WHOLE_SHARE = 0.5
# From this share of foreign texts on, an English encoder does not do.
FOREIGN_SHARE = 0.1
# The share of foreign texts above which training with one gets a warning.
WARNING_SHARE = 0.3
# An English vocabulary has other scripts' single letters, but hardly any of their words.
MAX_FOREIGN_LETTERS = 3000
MAX_FOREIGN_WORD_SHARE = 0.02


def _has_foreign_letter(text: str) -> bool:
    """Return whether the text has a letter outside ASCII."""
    return not text.isascii() and any(char.isalpha() and not char.isascii() for char in text)


def is_english_only(tokenizer: "PreTrainedTokenizerBase") -> bool:
    """Return whether a tokenizer's vocabulary seems to have only English words."""
    return has_only_english(tokenizer.batch_decode([[i] for i in tokenizer.get_vocab().values()]))


def has_only_english(pieces: Sequence[str]) -> bool:
    """Return whether few of a vocabulary's decoded tokens have letters outside ASCII."""
    lengths = [len(piece.strip("# ")) for piece in pieces if _has_foreign_letter(piece)]
    letters = lengths.count(1)
    words = len(lengths) - letters
    return letters < MAX_FOREIGN_LETTERS and words < MAX_FOREIGN_WORD_SHARE * len(pieces)


def words_in(text: str) -> list[str]:
    """Return a text's first words in lower case, leaving out addresses, paths and codes."""
    parts = (part for part in text[:CHARACTERS_READ].split() if not re.search(r"[@/_=]", part))
    return [word for part in parts for word in WORD.findall(part.lower())][:WORDS_READ]


def foreign_texts(
    texts: Sequence[str], encode: Callable[[list[str]], list[list[int]]], unknown: int | None
) -> dict[int, bool]:
    """Return, by its number, whether each text that can be judged is foreign to a vocabulary.

    A text is foreign if at most half of its words are single tokens. That needs no accents or other
    script, so it also tells Indonesian from English.

    Args:
        texts: The texts.
        encode: Gives each of some words' token ids.
        unknown: The id of the token for what the vocabulary lacks.
    """
    words_of = {row: words for row, text in enumerate(texts) if (words := words_in(text))}
    words = sorted({word for found in words_of.values() for word in found})
    if not words:
        return {}
    encoded = zip(words, encode([f" {word}" for word in words]), strict=True)
    whole = {word for word, ids in encoded if len(ids) == 1 and ids[0] != unknown}
    # One or two words tell too little, unless no text has more or their letters give them away.
    judged = {
        row: own
        for row, own in words_of.items()
        if len(own) >= MIN_WORDS or _has_foreign_letter("".join(own))
    }
    if len(judged) < len(texts) / 10:
        judged = words_of
    return {
        row: sum(word in whole for word in own) <= WHOLE_SHARE * len(own)
        for row, own in judged.items()
    }


def foreign_share(texts: Iterable[str], tokenizer: "PreTrainedTokenizerBase") -> float:
    """Return the share of the first 1,000 texts of which a tokenizer has few words whole."""
    judged = foreign_texts(
        list(itertools.islice(texts, TEXTS_READ)),
        lambda words: tokenizer(words, add_special_tokens=False)["input_ids"],
        tokenizer.unk_token_id,
    )
    return sum(judged.values()) / max(len(judged), 1)


def warn_if_foreign(
    texts: Iterable[str], tokenizer: "PreTrainedTokenizerBase", source: str
) -> None:
    """Log a warning if the vocabulary is English only and many of the texts are not English.

    Args:
        texts: The training texts, of which only the first are read.
        tokenizer: The pretrained tokenizer.
        source: The name of the model that it belongs to, for the message.
    """
    share = foreign_share(texts, tokenizer)
    if share > WARNING_SHARE and is_english_only(tokenizer):
        logger.warning(
            f"{source} knows only English words, and {share:.0%} of the first texts seem to be in "
            "another language. Give auto in its place to try a multilingual encoder too, which "
            "needs an internet connection."
        )

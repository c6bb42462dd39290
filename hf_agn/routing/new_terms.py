"""The words that are frequent in some texts, and absent or rare in a model's counts."""

import copy
import math
from collections import Counter
from typing import NamedTuple

from hf_agn.evaluation.reporting.telling_words import WordTally
from hf_agn.inference.predictor import TokenCounts

MOST_TERMS = 20
FEWEST_ROWS = 4
SMALLEST_SHARE = 0.005
# A word is new if it is this many times as frequent as in training, and that is no chance.
GROWTH = 5
EVIDENCE = 6.0
# A word that the counts lack may still have had a few texts, too few to be stored.
UNSEEN_COUNT = 1


class NewTerm(NamedTuple):
    word: str
    rows: int


def _evidence(now: int, before: int, weight: float) -> float:
    """The log likelihood ratio of two rates against one. `weight` is the new texts' share."""
    total = now + before
    return now * math.log(now / (total * weight)) + before * math.log(
        before / (total * (1 - weight))
    )


def new_terms(
    words: WordTally, tokens: int, known: TokenCounts, expected: Counter[str]
) -> list[NewTerm]:
    """Return the new words, the most telling first.

    Args:
        words: The tally of the texts.
        tokens: The length of those texts.
        known: The model's counts.
        expected: For each word, in how many of the texts it is no news. The words of a label that
            an update added are rare in the counts, however well the model knows that label.
    """
    fewest = max(FEWEST_ROWS, SMALLEST_SHARE * words.rows)
    common = [
        word
        for word, rows in words.everywhere.items()
        if rows >= fewest and word in words.shared and not word.isdecimal()
    ]
    common = [word for word in common if 2 * expected[word] < words.everywhere[word]]
    if known.tokenizer is None or not (known.counts and common):
        return []
    tokenizer = copy.deepcopy(known.tokenizer)
    tokenizer.no_padding()
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")

    def count_of(word: str) -> int:
        """Under its usual spellings. A word of several pieces is at most as common as each."""
        spellings = [
            space + case for case in {word, word.title(), word.upper()} for space in ("", " ")
        ]
        forms = {tuple(e.ids) for e in tokenizer.encode_batch(spellings, add_special_tokens=False)}
        return sum(
            min(known.counts.get(token, 0) for token in ids)
            for ids in forms
            if ids and unknown not in ids
        )

    old_tokens = sum(known.counts.values())
    evidence = {}
    for word in common:
        now = words.everywhere[word]
        before = max(count_of(word), UNSEEN_COUNT)
        if now / tokens >= GROWTH * before / old_tokens:
            evidence[word] = _evidence(now, before, tokens / (tokens + old_tokens))
    ranked = sorted(evidence, key=lambda word: (-evidence[word], word))[:MOST_TERMS]
    return [NewTerm(w, words.everywhere[w]) for w in ranked if evidence[w] >= EVIDENCE]

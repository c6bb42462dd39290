"""The words that are frequent in some texts, and absent or rare in a model's counts."""

import copy
import math
from collections import Counter
from typing import NamedTuple

from hf_agn.evaluation.reporting.distinctive_words import WordTally
from hf_agn.inference.predictor import TokenCounts

# All the limits here are set by hand. benchmarks/weekly.py measures the alarms of `drift`.
MAX_TERMS = 20
# A word is considered if at least this many texts have it, and this share of them.
MIN_ROWS = 4
MIN_SHARE = 0.005
# It is new if it is this many times as frequent as in training, and significantly so.
MIN_GROWTH = 5
MIN_LOG_LIKELIHOOD_RATIO = 6.0
# A word that the counts lack may still have had a few texts, too few to be stored.
UNSEEN_COUNT = 1


class NewTerm(NamedTuple):
    """A new word, and how many of the counted texts have it."""

    word: str
    rows: int


def _log_likelihood_ratio(now: int, before: int, weight: float) -> float:
    """Return how strongly a word's frequency differs between new texts and training.

    It is the log likelihood ratio of two separate rates against one shared rate, as in a G-test.

    Args:
        now: Its count in the new texts.
        before: Its count in training.
        weight: The new texts' share of all the tokens.
    """
    total = now + before
    return now * math.log(now / (total * weight)) + before * math.log(
        before / (total * (1 - weight))
    )


def new_terms(
    words: WordTally, tokens: int, known: TokenCounts, expected: Counter[str]
) -> list[NewTerm]:
    """Return the words that are far more frequent than in training, the most significant first.

    Args:
        words: The tally of the texts.
        tokens: The number of tokens in those texts.
        known: The model's counts.
        expected: For each word, in how many of the texts it is no news. The words of a label that
            an update added are rare in the counts, however well the model knows that label.
    """
    fewest = max(MIN_ROWS, MIN_SHARE * words.rows)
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
        """Return a word's training count, summed over its usual spellings.

        A word of several tokens is at most as common as the rarest of them.
        """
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
    ratios = {}
    for word in common:
        now = words.everywhere[word]
        before = max(count_of(word), UNSEEN_COUNT)
        if now / tokens >= MIN_GROWTH * before / old_tokens:
            ratios[word] = _log_likelihood_ratio(now, before, tokens / (tokens + old_tokens))
    ranked = sorted(ratios, key=lambda word: (-ratios[word], word))[:MAX_TERMS]
    return [
        NewTerm(w, words.everywhere[w]) for w in ranked if ratios[w] >= MIN_LOG_LIKELIHOOD_RATIO
    ]

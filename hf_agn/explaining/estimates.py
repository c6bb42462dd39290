"""Estimating every word's part in an answer from one pass, to find the few that are worth a trial.

Two clues are used. One is what the classifier makes of the encoder's features at the word, and the
other is how much more often the word was counted under the label than under its rivals.
"""

import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hf_agn.explaining.label_counts import Counts, label_counts
from hf_agn.inference.predictor import Scorer, TokenLogits
from hf_agn.results import Word

# How many words are tried: the best and the worst by the features, and the best others by the
# counts. On film reviews, any split with eight or more of the first found nearly the same top word.
BEST_BY_FEATURES = 10
WORST_BY_FEATURES = 3
TRIALS = 17
PRIOR_COUNT = 2.0  # of each token under an average label. Set by hand

_counts_by_scorer: WeakKeyDictionary[Scorer, tuple[list[Counts], np.ndarray]] = WeakKeyDictionary()


def tokens_of_words(
    spans: Iterable[tuple[int | None, tuple[int, int]]], words: Sequence[Word]
) -> list[list[int]]:
    """Return, for each word, the positions of the tokens that overlap it.

    `spans` has each token's text of a pair, or `None` for a special token, and its start and end.
    """
    ends = [(word.get("part", 0), word["end"]) for word in words]
    found: list[list[int]] = [[] for _ in words]
    for position, (part, (start, end)) in enumerate(spans):
        index = len(words) if part is None else bisect.bisect_right(ends, (part, start))
        while index < len(words) and ends[index][0] == part and words[index]["start"] < end:
            found[index].append(position)
            index += 1
    return found


def _log_frequencies(scorer: Scorer, ids: Sequence[int]) -> np.ndarray:
    """Return the log of each token's smoothed frequency under each label, `[tokens, labels]`."""
    if scorer not in _counts_by_scorer:
        by_name = label_counts(scorer)
        counts = [by_name.get(name, {}) for name in scorer.task.labels]
        _counts_by_scorer[scorer] = counts, np.array([sum(own.values()) + 1 for own in counts])
    counts, totals = _counts_by_scorer[scorer]
    found = np.array([[own.get(token, 0) for own in counts] for token in ids])
    return np.asarray(np.log(found / totals + PRIOR_COUNT / totals.mean()))


class Clues(NamedTuple):
    """Two signs of how much each word speaks for a label, on scales of their own."""

    features: np.ndarray  # 0 for a word outside the network's window
    counts: np.ndarray

    def worth_trying(self) -> np.ndarray:
        """Return the numbers of the words that are likeliest to matter."""
        ranked = np.argsort(-self.features, kind="stable").tolist()
        chosen = [*ranked[:BEST_BY_FEATURES], *ranked[-WORST_BY_FEATURES:]]
        chosen += np.argsort(-self.counts, kind="stable").tolist()
        return np.array(list(dict.fromkeys(chosen))[:TRIALS])

    def estimates(self, tried: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return each word's contribution, given the `effects` of the words that were `tried`.

        The others' come from a regression on the clues. None exceeds the largest that was measured.
        """
        clues = np.column_stack(self)
        found = clues @ np.linalg.lstsq(clues[tried], effects)[0].clip(min=0)
        found = found.clip(-abs(effects).max(), effects.max().clip(min=0))
        found[tried] = effects
        return np.asarray(found)


def find_clues(
    scorer: Scorer, tokens: TokenLogits, words: Sequence[Word], label: int, scores: np.ndarray
) -> Clues:
    """Return the clues for some words of a text.

    Args:
        scorer: The model.
        tokens: The text's tokens, from one pass of it.
        words: The words, with their positions in that text.
        label: The id of the label to explain.
        scores: The text's score for each label, by which its rivals are weighed.
    """
    is_exclusive = scorer.task.kind.is_exclusive
    rivals = scores.astype(float) + 1e-9 if is_exclusive else np.ones(len(scores))
    rivals[label] = 0
    contrast = -rivals / max(rivals.sum(), 1e-30)
    contrast[label] = 1
    by_features = tokens.logits @ contrast if is_exclusive else tokens.logits[:, label]
    is_read = tokens.logits.any(1)
    by_features = (by_features - np.median(by_features[is_read])) * is_read
    by_counts = _log_frequencies(scorer, tokens.ids) @ contrast
    places = tokens_of_words(tokens.spans, words)
    return Clues(
        *(np.array([clue[at].sum() for at in places]) for clue in (by_features, by_counts))
    )

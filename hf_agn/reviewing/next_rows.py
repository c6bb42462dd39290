"""Active learning: choosing the unlabelled texts that are most worth labelling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hf_agn.statistics.word_rule import word_features
from hf_agn.task import Label, Text, shown
from hf_agn.task.baseline import UNFAMILIAR

# These four numbers are set by hand. benchmarks/weekly.py compares the choice with a random one.
CANDIDATES_PER_ROW = 10
# The cosine similarity of two texts' words from which they are near duplicates.
NEAR_DUPLICATE = 0.7
# The penalty for similarity to a chosen text, where that for the lowest rank is 1.
DIVERSITY_WEIGHT = 1.0
# A new topic may get confident answers, so this share of the ranks goes to unfamiliar texts.
OUTLIER_SHARE = 0.25


class Guesses(NamedTuple):
    """The predictions for some texts, by a model or a rule on words, and how close each was."""

    answers: list[Label]
    runners_up: list[str]  # the label that came closest to changing the answer
    margins: np.ndarray  # how far it was from that
    familiarity: np.ndarray  # NaN if unknown


def guesses_from(
    names: Sequence[str], scores: np.ndarray, familiarity: np.ndarray, thresholds: Sequence[float]
) -> Guesses:
    """Turn scores into each text's predicted labels, runner-up label and margin.

    The margin is the top score's lead over the second. For multi-label, the runner-up is the label
    nearest to its threshold, and the margin is that distance.

    Args:
        names: The labels.
        scores: `[texts, labels]`.
        familiarity: Each text's familiarity, or NaN.
        thresholds: Each label's threshold in a multi-label task, and otherwise empty.
    """
    if thresholds:
        distances = abs(scores - thresholds)
        answers: list[Label] = [
            [names[i] for i in np.flatnonzero(r).tolist()] for r in scores >= thresholds
        ]
        return Guesses(
            answers, [names[i] for i in distances.argmin(1)], distances.min(1), familiarity
        )
    order = np.argsort(-scores, axis=1)[:, [0, min(1, len(names) - 1)]]
    best, second = np.take_along_axis(scores, order, 1).T
    answers = [names[label] for label in order[:, 0]]
    return Guesses(answers, [names[label] for label in order[:, 1]], best - second, familiarity)


def _reason(guesses: Guesses, row: int) -> str:
    """Return a sentence for the sheet on why the unlabelled text at `row` is worth labelling."""
    answer = guesses.answers[row]
    runner_up = shown(guesses.runners_up[row])
    if guesses.familiarity[row] < UNFAMILIAR:
        return "New text, unlike the training rows. It may need a new label."
    if isinstance(answer, str):
        return f"New text. It could also be {runner_up}."
    return f"New text. It is unclear whether {runner_up} applies."


def choose_next(texts: Sequence[Text], guesses: Guesses, count: int) -> list[tuple[int, str]]:
    """Choose texts to label: those with small margins or low familiarity, and unlike each other.

    Args:
        texts: The unlabelled texts.
        guesses: The predictions for them.
        count: The most texts to choose.

    Returns:
        Each chosen text's index with the reason, the most useful first.
    """
    rank = np.argsort(np.argsort(guesses.margins, kind="stable")).astype(float)
    outliers = np.flatnonzero(guesses.familiarity < UNFAMILIAR)
    ranked = outliers[np.argsort(guesses.familiarity[outliers], kind="stable")]
    rank[ranked] = np.minimum(rank[ranked], np.arange(len(ranked)) / OUTLIER_SHARE)
    candidates = np.argsort(rank, kind="stable")[: CANDIDATES_PER_ROW * count]
    features = word_features([texts[row] for row in candidates])
    by_word = features.T.tocsr()
    rank_penalty = np.linspace(0, 1, len(candidates))

    similarity = np.zeros(len(candidates))
    chosen = list[int]()
    while len(chosen) < count and similarity.min() < NEAR_DUPLICATE:
        best = int(
            np.where(
                similarity < NEAR_DUPLICATE, rank_penalty + DIVERSITY_WEIGHT * similarity, np.inf
            ).argmin()
        )
        chosen.append(int(candidates[best]))
        similarity = np.maximum(similarity, (features[best] @ by_word).toarray()[0])
        similarity[best] = 1
    return [(row, _reason(guesses, row)) for row in chosen]

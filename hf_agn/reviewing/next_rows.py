"""Choosing the unlabelled texts that would teach a model the most."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hf_agn.statistics.word_rule import word_features
from hf_agn.task import Label, Text, shown
from hf_agn.task.baseline import UNFAMILIAR

CANDIDATES_FOR_A_ROW = 10
# The cosine of two texts' words from which they are near copies.
NEAR_COPY = 0.7
# How far being like a chosen text sets a candidate back, where the worst candidate is 1 behind.
VARIETY = 1.0
# A new topic may get sure answers, so this share of the places goes to the strangest texts.
SHARE_FOR_STRANGERS = 0.25


class Guesses(NamedTuple):
    """What a model, or a rule on words, makes of each text."""

    answers: list[Label]
    rivals: list[str]  # the label that came closest to changing the answer
    margins: np.ndarray  # how far it was from that
    familiarity: np.ndarray  # NaN if unknown


def guesses_from(
    names: Sequence[str], scores: np.ndarray, familiarity: np.ndarray, thresholds: Sequence[float]
) -> Guesses:
    """`thresholds` are for several labels to a row."""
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
    answer = guesses.answers[row]
    rival = shown(guesses.rivals[row])
    if guesses.familiarity[row] < UNFAMILIAR:
        return "New text, unlike the training rows. It may need a new label."
    if isinstance(answer, str):
        return f"New text. It could also be {rival}."
    return f"New text. It is unclear whether {rival} applies."


def choose_next(texts: Sequence[Text], guesses: Guesses, count: int) -> list[tuple[int, str]]:
    """Each chosen text's index with the reason, the most useful first."""
    place = np.argsort(np.argsort(guesses.margins, kind="stable")).astype(float)
    strangers = np.flatnonzero(guesses.familiarity < UNFAMILIAR)
    ranked = strangers[np.argsort(guesses.familiarity[strangers], kind="stable")]
    place[ranked] = np.minimum(place[ranked], np.arange(len(ranked)) / SHARE_FOR_STRANGERS)
    candidates = np.argsort(place, kind="stable")[: CANDIDATES_FOR_A_ROW * count]
    features = word_features([texts[row] for row in candidates])
    by_word = features.T.tocsr()
    behind = np.linspace(0, 1, len(candidates))

    likeness = np.zeros(len(candidates))
    chosen = list[int]()
    while len(chosen) < count and likeness.min() < NEAR_COPY:
        best = int(np.where(likeness < NEAR_COPY, behind + VARIETY * likeness, np.inf).argmin())
        chosen.append(int(candidates[best]))
        likeness = np.maximum(likeness, (features[best] @ by_word).toarray()[0])
        likeness[best] = 1
    return [(row, _reason(guesses, row)) for row in chosen]

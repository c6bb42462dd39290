"""What can be said of a model that has had no labelled row: which texts it gives each label."""

from collections.abc import Sequence

import numpy as np

from hf_agn.evaluation.reporting.distinctive_words import WordTally
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.results import InboxSummary
from hf_agn.task import Text
from hf_agn.training.guessing.guesser import Guesser

WORDS_SHOWN = 6
MOST_PAIRS = 10
# A label seems to have no texts if the nearest of its own are under this share as near to its name
# as is usual. On five public sets, that found about half of the labels whose texts were taken out.
LEAST_NEARNESS = 0.55
# Two labels are not told apart if this share of the smaller one's scores is on texts that the other
# has as much. On those sets, such pairs were near synonyms.
MOST_OVERLAP = 0.75


def _without_texts(guesser: Guesser, scores: np.ndarray) -> np.ndarray:
    """Return which labels get under three texts, or only texts that are far from their names."""
    guesses = scores.argmax(1)
    nearness = np.zeros(len(guesser.names))
    for label, name in enumerate(guesser.names):
        if len(own := guesser.texts[guesses == label] @ name) >= MIN_TEXTS:
            nearness[label] = np.sort(own)[-MIN_TEXTS:].mean()
    return np.asarray(nearness <= LEAST_NEARNESS * max(np.median(nearness), 0))


def _confusable(scores: np.ndarray, labels: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of `labels` whose scores lie on much the same texts, the closest first."""
    totals = scores.sum(0)
    overlaps = {}
    for place, first in enumerate(labels.tolist()):
        others = labels[place + 1 :]
        shared = np.minimum(scores[:, [first]], scores[:, others]).sum(0)
        shares = shared / np.minimum(totals[first], totals[others])
        for second in np.flatnonzero(shares >= MOST_OVERLAP):
            overlaps[first, int(others[second])] = shares[second]
    return sorted(overlaps, key=lambda pair: -overlaps[pair])[:MOST_PAIRS]


def summarise_inbox(
    labels: Sequence[str],
    texts: Sequence[Text],
    sources: Sequence[int],
    answers: np.ndarray,
    guesser: Guesser,
    scores: np.ndarray,
) -> InboxSummary:
    """Return each label's share of the inbox and telling words, and the labels that need a look.

    Args:
        labels: The labels' names.
        texts: The unlabelled texts, cleaned.
        sources: The hash of each text's group, or of itself. A word is shown only if three have it.
        answers: The finished model's label id for each text.
        guesser: The texts and the names as vectors.
        scores: The guesses that the model learnt from, `[texts, labels]`.
    """
    words = WordTally(labels)
    for text, source, answer in zip(texts, sources, answers.tolist(), strict=True):
        words.add(text, source, [labels[answer]])
    shares = np.bincount(answers, minlength=len(labels)) / len(answers)
    is_absent = _without_texts(guesser, scores)
    return {
        "texts": len(texts),
        "labels": {
            name: {"share": share, "words": words.distinctive(name, WORDS_SHOWN)}
            for name, share in zip(labels, shares.tolist(), strict=True)
        },
        "without_texts": [labels[label] for label in np.flatnonzero(is_absent).tolist()],
        "confusable": [
            [labels[first], labels[second]]
            for first, second in _confusable(scores, np.flatnonzero(~is_absent))
        ],
    }

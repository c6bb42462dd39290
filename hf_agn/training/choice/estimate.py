"""Estimating a linear probe's accuracy on a sample of the rows, by leave-one-out."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from hf_agn.data.identity import text_identity
from hf_agn.data.sampling import sample_rows
from hf_agn.data.scripts import count_words
from hf_agn.data.stored_rows import read_rows
from hf_agn.statistics.probes import Scaling, leave_one_out_ridge_scores
from hf_agn.statistics.word_rule import score_by_words
from hf_agn.task import Label, Text, from_halves, halves, names_in, without_cells
from hf_agn.training.corpus import Corpus

# These bound the time of trying a candidate, and were set by hand.
ROWS_READ = 20_000
SAMPLE_ROWS = 512
FEWEST_OF_A_LABEL = 8
MOST_LABELS = 100
CHARACTERS_KEPT = 2000
CHARACTERS_REACHED = 20_000
# Texts count as long if this share of them have more words than this, which is about 128 tokens.
# Both were set by hand.
LONG_SHARE = 0.25
LONG_WORDS = 100
ROWS_FOR_WORDS = 1536  # A classifier on words needs more rows than a probe, and costs far less.
MOST_SHARPNESS = 50.0  # a bound on the factor of the scores, far above any that was fitted
# The weight of so large a constant feature is a bias that the penalty hardly touches.
CONSTANT_FEATURE = 10.0


class Sample(NamedTuple):
    """The texts that each candidate is tried on, and their labels."""

    texts: list[Text]
    targets: np.ndarray  # [rows, labels], zeros and ones
    labels: Sequence[str] = ()
    unlabelled: Sequence[str] = ()  # other texts that the model must be able to read

    @property
    def is_long(self) -> bool:
        """Whether a quarter or more of the texts, or pairs, have over 100 words."""
        words = [sum(map(count_words, halves(text))) for text in self.texts]
        return bool(words) and float(np.mean(np.array(words) > LONG_WORDS)) >= LONG_SHARE


def _ends_of(text: str) -> str:
    """Return a text, or of a long one the 2,000 characters at its start and those at its end.

    The end is taken about where a model stops reading.
    """
    if len(text) <= 2 * CHARACTERS_KEPT:
        return text
    return f"{text[:CHARACTERS_KEPT]}\n{text[:CHARACTERS_REACHED][-CHARACTERS_KEPT:]}"


def balanced_sample(corpus: Corpus, seed: int, size: int = SAMPLE_ROWS) -> Sample:
    """Sample up to an equal number of distinct training texts of each label, to try candidates on.

    The texts are cut short, and come with a matrix of zeros and ones for their labels. Of more than
    100 labels, the commonest are kept. A sample of a larger `size` holds a smaller one's texts.
    """
    order = sample_rows(len(corpus.train), seed, ROWS_READ)
    each = max(size // len(corpus.task.labels), FEWEST_OF_A_LABEL)
    by_label: dict[str, dict[int, tuple[Text, Label]]] = defaultdict(dict)
    for text, label in read_rows(corpus.train.select(order, keep_in_memory=True)):
        for name in names_in(label):
            if len(by_label[name]) < each:
                by_label[name][text_identity(text)] = (
                    from_halves(list(map(_ends_of, halves(without_cells(text))))),
                    label,
                )
    names = sorted(by_label, key=lambda name: -len(by_label[name]))[:MOST_LABELS]
    rows = {identity: row for name in names for identity, row in by_label[name].items()}.values()
    targets = [[name in names_in(label) for name in names] for _, label in rows]
    return Sample([text for text, _ in rows], np.array(targets, dtype=float), names)


def leave_one_out_scores(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each row's scores from a ridge regression, with a bias, on the other rows."""
    features = features.astype(float)
    constant = np.full(len(features), CONSTANT_FEATURE)
    scaled = np.column_stack([Scaling.of(features).apply(features), constant])
    return leave_one_out_ridge_scores(scaled, targets)


def _fair_scores(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return leave-one-out ridge scores, without the bias against each row's own label.

    Leaving a row out makes its label the rarest, which among few rows would count against it.
    """
    return np.asarray(leave_one_out_scores(features, targets) + targets / max(len(targets) - 1, 1))


def estimate_accuracy(features: np.ndarray, targets: np.ndarray) -> float:
    """Return the leave-one-out accuracy of a ridge classifier on these features.

    `targets` is `[rows, labels]`, zeros and ones. A row is correct if its top-scoring label has a
    1.
    """
    return float(targets[np.arange(len(targets)), _fair_scores(features, targets).argmax(1)].mean())


def word_scores(corpus: Corpus, sample: Sample, seed: int) -> np.ndarray:
    """Return a classifier on words' scores for a sample's texts, each by leave-one-out.

    They stand for what a model's statistics will know. `seed` is the one that drew the sample.
    """
    larger = balanced_sample(corpus, seed, ROWS_FOR_WORDS)
    rows: dict[Text, list[str]] = {}
    for part in (sample, larger):
        for text, targets in zip(part.texts, part.targets, strict=True):
            rows.setdefault(text, list(itertools.compress(part.labels, targets)))
    names, scores = score_by_words(list(rows.items()), [])
    places = {text: place for place, text in enumerate(rows)}
    return scores[np.ix_([places[t] for t in sample.texts], list(map(names.index, sample.labels)))]


def estimate_likelihood(features: np.ndarray, targets: np.ndarray, others: np.ndarray) -> float:
    """Return the mean calibrated probability that a ridge classifier gives a row's true labels.

    Each row is scored by leave-one-out. The figure varies less by chance than an accuracy does.

    Args:
        features: `[rows, features]`.
        targets: `[rows, labels]`, zeros and ones.
        others: Another classifier's scores of that shape, which are mixed in as far as they help.
    """
    scores = np.stack([_fair_scores(features, targets), others], axis=-1)

    def likelihoods(factors: np.ndarray) -> np.ndarray:
        """Return each row's probability of its true labels, with the two scores times `factors`."""
        return np.asarray((softmax(scores @ factors, axis=1) * targets).sum(1))

    bounds = [(0, MOST_SHARPNESS)] * 2
    best = minimize(lambda x: -np.log(likelihoods(x)).mean(), np.ones(2), bounds=bounds)
    return float(likelihoods(best.x).mean())

"""Estimating a linear probe's accuracy on a sample of the rows, by leave-one-out."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hf_agn.data.identity import text_identity
from hf_agn.data.sampling import sample_rows
from hf_agn.data.stored_rows import read_rows
from hf_agn.statistics.probes import Scaling, leave_one_out_ridge_scores
from hf_agn.task import Label, Text, names_in
from hf_agn.training.corpus import Corpus

# These bound the time of trying a candidate, and were set by hand.
ROWS_READ = 20_000
SAMPLE_ROWS = 512
FEWEST_OF_A_LABEL = 8
MOST_LABELS = 100
CHARACTERS_KEPT = 2000
# The weight of so large a constant feature is a bias that the penalty hardly touches.
CONSTANT_FEATURE = 10.0


class Sample(NamedTuple):
    """The texts that each candidate is tried on, and their labels."""

    texts: list[Text]
    targets: np.ndarray  # [rows, labels], zeros and ones


def _start_of(text: Text) -> Text:
    """Return the first 2,000 characters of a text, or of each text of a pair."""
    if isinstance(text, str):
        return text[:CHARACTERS_KEPT]
    return text[0][:CHARACTERS_KEPT], text[1][:CHARACTERS_KEPT]


def balanced_sample(corpus: Corpus, seed: int) -> Sample:
    """Sample up to an equal number of distinct training texts of each label, to try candidates on.

    The texts are cut short, and come with a matrix of zeros and ones for their labels. Of more than
    100 labels, the commonest are kept.
    """
    order = sample_rows(len(corpus.train), seed, ROWS_READ)
    each = max(SAMPLE_ROWS // len(corpus.task.labels), FEWEST_OF_A_LABEL)
    by_label: dict[str, dict[int, tuple[Text, Label]]] = defaultdict(dict)
    for text, label in read_rows(corpus.train.select(order, keep_in_memory=True)):
        for name in names_in(label):
            if len(by_label[name]) < each:
                by_label[name][text_identity(text)] = _start_of(text), label
    names = sorted(by_label, key=lambda name: -len(by_label[name]))[:MOST_LABELS]
    rows = {identity: row for name in names for identity, row in by_label[name].items()}.values()
    targets = [[name in names_in(label) for name in names] for _, label in rows]
    return Sample([text for text, _ in rows], np.array(targets, dtype=float))


def leave_one_out_scores(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each row's scores from a ridge regression, with a bias, on the other rows."""
    features = features.astype(float)
    constant = np.full(len(features), CONSTANT_FEATURE)
    scaled = np.column_stack([Scaling.of(features).apply(features), constant])
    return leave_one_out_ridge_scores(scaled, targets)


def estimate_accuracy(features: np.ndarray, targets: np.ndarray) -> float:
    """Return the leave-one-out accuracy of a ridge classifier on these features.

    `targets` is `[rows, labels]`, zeros and ones. A row is correct if its top-scoring label has a
    1.
    """
    # Leaving a row out makes its label the rarest, which among few rows would count against it.
    scores = leave_one_out_scores(features, targets) + targets / max(len(targets) - 1, 1)
    return float(targets[np.arange(len(targets)), scores.argmax(1)].mean())

"""A ridge classifier on the TF-IDF of words and word pairs, for checks that need no network."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from hf_agn.data.scripts import UNSPACED_RANGES
from hf_agn.statistics.probes import leave_one_out_ridge_scores, ridge_scores
from hf_agn.task import Label, Text, halves, names_in

# These bounds on time and memory were set by hand.
MAX_CHARACTERS = 10_000
# The time grows with the cube of the rows.
MOST_ROWS = 3000
MOST_LABELS = 500


def word_features(texts: Sequence[Text]) -> csr_matrix:
    """Return the TF-IDF of each text's words and word pairs, with rows of unit length."""
    terms = HashingVectorizer(
        ngram_range=(1, 2),
        token_pattern=rf"[^\W{UNSPACED_RANGES}]+|\S",
        alternate_sign=False,
        norm=None,
    )
    counts = terms.transform(
        " \x00 ".join(half[:MAX_CHARACTERS] for half in halves(t)) for t in texts
    )
    used = counts.getnnz(0) > 0
    used[0] = True  # Even texts without any word need a column.
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, used])


class WordScores(NamedTuple):
    """The labels that `score_by_words` fitted, and each text's score for them."""

    names: list[str]
    scores: np.ndarray  # [texts, names], near 1 for a text's own labels and near 0 for the others


def score_by_words(rows: Sequence[tuple[Text, Label]], others: Sequence[Text]) -> WordScores:
    """Fit a ridge regression on words to labelled rows, and score texts with it.

    It returns the fitted labels' names, and `[texts, labels]` scores that are near 1 for a match.

    Args:
        rows: Texts with their labels. Give at most 3,000, since the time grows with their cube.
            Only the 500 commonest labels are fitted.
        others: The texts to score. If there are none, each of the rows is scored by leave-one-out.
    """
    counts = Counter(name for _, label in rows for name in names_in(label))
    names = [name for name, _ in counts.most_common(MOST_LABELS)]
    targets = np.array([[name in names_in(label) for name in names] for _, label in rows], float)
    features = word_features([*(text for text, _ in rows), *others])
    known = features[: len(rows)]
    shares = targets.mean(0)
    if others:
        scores = ridge_scores(known, targets - shares, features[len(rows) :])
    else:
        scores = leave_one_out_ridge_scores(known, targets - shares)
    return WordScores(names, scores + shares)

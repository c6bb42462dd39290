"""Choosing the first texts to label, before there is a model: typical ones, and varied."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from hf_agn.data.label_list import DescribedLabel
from hf_agn.task import Text
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.guessing.guesser import Trust, make_guesser, require_guesser
from hf_agn.training.guessing.inbox import MOST_ROWS, MOST_TEXTS


def typical_rows(vectors: np.ndarray, labelled: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Return up to `count` texts that each stand for a cluster, with its size, the largest first.

    Each is the nearest to a centre of k-means. Clusters that hold a labelled row come last.

    Args:
        vectors: The unlabelled texts, as unit vectors.
        labelled: The rows that have a label already. There may be none.
        count: How many texts to choose.
    """
    clusters = min(count + min(len(labelled), 2 * count), len(vectors))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # at equal vectors
        means = KMeans(clusters, n_init=1, random_state=0).fit(vectors)
    distances = means.transform(vectors)
    sizes = np.bincount(means.labels_, minlength=clusters)
    known = np.bincount(means.predict(labelled) if len(labelled) else [], minlength=clusters)
    chosen = []
    for cluster in np.lexsort((-sizes, known)):
        if len(members := np.flatnonzero(means.labels_ == cluster)):
            chosen.append((int(members[distances[members, cluster].argmin()]), len(members)))
    return chosen[:count]


def first_texts(
    labels: Sequence[DescribedLabel],
    labelled: Sequence[tuple[Text, str]],
    texts: Sequence[Text],
    count: int,
    device: str,
) -> list[tuple[int, str, str]]:
    """Choose typical, varied texts, and return each one's index, suggested label and reason.

    Args:
        labels: All the labels.
        labelled: Any rows that have a label already.
        texts: The unlabelled texts, in a random order. Only the first few thousand are read.
        count: The most texts to choose.
        device: Where the encoders run.
    """
    texts = texts[:MOST_TEXTS]
    recipe = load_recipe("default", {}, device)
    guesser = require_guesser(make_guesser(labels, labelled[:MOST_ROWS], texts, recipe))
    guesses = guesser.scores(np.arange(len(guesser.rows)), None, Trust()).argmax(1)
    return [
        (row, labels[guesses[row]].name, f"New text, typical of {size / len(texts):.1%} of them.")
        for row, size in typical_rows(guesser.texts, guesser.rows, count)
    ]

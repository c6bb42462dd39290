"""Guessing the labels of many texts from their encoder features, a few names and a few rows.

It is spherical k-means in which each label's centre is tied to its name and its rows, with label
propagation (Zhu and Ghahramani, 2002) between the rounds. A centre has unit length however many
texts it has, so no label's share is assumed, and no large label draws in the others' texts.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

# These were chosen on the training rows of six public sets, where halving or doubling any of them
# moved the mean accuracy by under a point.
ROUNDS = 5
NEIGHBOURS = 10
NEIGHBOURS_SHARE = 0.8  # of a text's scores that comes from its neighbours'
PROPAGATION_STEPS = 4
SHARPNESS = 3.0  # the standard deviation of the logits
ROWS_PER_BLOCK = 1024  # bounds the memory of finding neighbours


class Space(NamedTuple):
    """The mean of each encoder's features over some texts, around which all are compared."""

    centres: list[np.ndarray]

    @classmethod
    def of(cls, features: Sequence[np.ndarray]) -> Self:
        """Measure the centres from each encoder's `[texts, hidden]` features."""
        return cls([normalize(own).mean(0) for own in features])

    def vectors(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """Centre each encoder's features, and join them at equal weight into unit vectors."""
        pairs = zip(features, self.centres, strict=True)
        joined = np.hstack([normalize(normalize(own) - centre) for own, centre in pairs])
        return np.asarray(normalize(joined), np.float32)


def nearest(queries: np.ndarray, vectors: np.ndarray, skip: int = 0) -> sparse.csr_matrix:
    """Return `[queries, vectors]` ones for each query's ten nearest vectors, after `skip`.

    A `skip` of 1 leaves out the query itself, where it is among the vectors.
    """
    count = min(NEIGHBOURS + skip, len(vectors))
    found = []
    for start in range(0, len(queries), ROWS_PER_BLOCK):
        distances = -queries[start : start + ROWS_PER_BLOCK] @ vectors.T
        found.append(np.argpartition(distances, [0, count - 1])[:, skip:count])
    columns = np.concatenate(found)
    rows = np.repeat(np.arange(len(queries)), columns.shape[1])
    ones = np.ones(columns.size, np.float32)
    return sparse.csr_matrix((ones, (rows, columns.ravel())), (len(queries), len(vectors)))


class Neighbourhood:
    """Labelled rows and unlabelled texts as unit vectors, each linked to its nearest others.

    Args:
        rows: The labelled rows' vectors. There may be none.
        targets: Their labels, `[rows, labels]` zeros and ones.
        texts: The unlabelled texts' vectors.
    """

    def __init__(self, rows: np.ndarray, targets: np.ndarray, texts: np.ndarray) -> None:
        self.targets = targets
        self.vectors = np.vstack([rows, texts])
        links = nearest(self.vectors, self.vectors, skip=1)
        self.links = normalize(links + links.T, "l1")

    def propagate(self, scores: np.ndarray) -> np.ndarray:
        """Return the rows' labels and then the texts' scores, each moved towards its neighbours'.

        `scores` are the unlabelled texts' probabilities, `[texts, labels]`.
        """
        own = mixed = np.vstack([self.targets, scores])
        for _ in range(PROPAGATION_STEPS):
            mixed = (1 - NEIGHBOURS_SHARE) * own + NEIGHBOURS_SHARE * (self.links @ mixed)
            mixed[: len(self.targets)] = self.targets
        return mixed

    @property
    def texts(self) -> np.ndarray:
        """The unlabelled texts' vectors."""
        return self.vectors[len(self.targets) :]

    def centroids(self, names: np.ndarray, name_weight: float) -> np.ndarray:
        """Return a weight vector for each label, whose product with a text's vector is its logit.

        Args:
            names: Each label's unit vector from its name, description and examples.
            name_weight: The say of a name beside its label's rows. A label without rows has only
                its name, which then counts in full.
        """
        counts = self.targets.sum(0)[:, None]
        sums = self.targets.T @ self.vectors[: len(self.targets)]
        anchors = np.where(counts > 0, name_weight, 1.0) * names + sums / np.sqrt(
            counts.clip(min=1)
        )
        weights = self._sharpened(anchors)
        for _ in range(ROUNDS):
            scores = self.propagate(softmax(self.texts @ weights.T, axis=1))
            weights = self._sharpened(anchors + normalize(scores.T @ self.vectors))
        return weights

    def _sharpened(self, centres: np.ndarray) -> np.ndarray:
        """Scale the labels' centres to one length, at which the logits have a fixed spread."""
        directions = normalize(centres)
        logits = self.vectors @ directions.T
        spread = (logits - logits.mean(1, keepdims=True)).std()
        return np.asarray(directions * SHARPNESS / max(spread, 1e-6), np.float32)

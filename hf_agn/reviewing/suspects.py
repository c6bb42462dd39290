"""Finding rows that may be mislabelled, with a cross-validated classifier on words."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.preprocessing import MultiLabelBinarizer

from hf_agn.data.sampling import sample_rows
from hf_agn.data.splits import assign_folds
from hf_agn.statistics.probes import cosine_centroids, fit_svm
from hf_agn.statistics.word_rule import word_features
from hf_agn.task import Kind, Text

# These numbers were all set by hand. benchmarks/explaining.py measures how many wrong labels they
# find, and benchmarks/large_inputs.py the time.
FOLDS = 5
# The SVM's `C`. It is low, so that the SVM cannot fit the wrong labels that it is to find.
COST = 0.3
MAX_ROWS_FITTED = 50_000
# An SVM for each label finds wrong labels better, but its time grows with their number.
MOST_LABELS_FOR_SVM = 200
CELLS_AT_ONCE = 4_000_000


def _svm_scores(
    features: csr_matrix, has_label: csr_matrix, folds: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield, for each label in turn, every row's score from an SVM on the other folds.

    Args:
        features: `[rows, terms]`.
        has_label: Booleans, `[labels, rows]`.
        folds: Each row's fold.
    """
    random = np.random.default_rng(0)
    others = (np.flatnonzero(folds != fold) for fold in range(FOLDS))
    samples = (sample_rows(rows, random, MAX_ROWS_FITTED) for rows in others)
    fitted = [(rows, features[rows]) for rows in samples]
    held_out = [features[folds == fold] for fold in range(FOLDS)]
    for label in range(has_label.shape[0]):
        inside = has_label[label].toarray()[0]
        scores = np.zeros(len(folds))
        for fold, (rows, known) in enumerate(fitted):
            weights, bias = fit_svm(known, inside[rows], COST)
            scores[folds == fold] = held_out[fold] @ weights + bias
        yield scores


def _centroid_scores(
    features: csr_matrix, has_label: csr_matrix, folds: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield, for each label in turn, every row's cosine with its centroid in the other folds.

    `features` are `[rows, terms]`, `has_label` is `[labels, rows]`, and `folds` has each row's.
    """
    held_out = [features[folds == fold].T.tocsr() for fold in range(FOLDS)]
    centroids = [
        cosine_centroids(has_label[:, folds != fold] @ features[folds != fold])
        for fold in range(FOLDS)
    ]
    step = max(CELLS_AT_ONCE // len(folds), 1)
    for start in range(0, has_label.shape[0], step):
        block = has_label[start : start + step]
        scores = np.zeros(block.shape)
        for fold in range(FOLDS):
            scores[:, folds == fold] = (
                centroids[fold][start : start + step] @ held_out[fold]
            ).toarray()
        yield from scores


def _label_matrix(labels: list[list[str]], names: list[str]) -> csr_matrix:
    """Return which rows have each label, as sparse `[labels, rows]` booleans."""
    return (
        MultiLabelBinarizer(classes=names, sparse_output=True).fit_transform(labels).T.tocsr() > 0
    )


def rank_suspects(
    texts: list[Text],
    labels: list[list[str]],
    units: np.ndarray,
    kind: Kind,
    from_a_model: Mapping[str, np.ndarray] | None = None,
) -> list[tuple[int, list[str], float]]:
    """Return the rows whose labels a cross-validated classifier disagrees with, worst first.

    Args:
        texts: The rows' texts.
        labels: Each row's label names.
        units: An id for each row. Rows that share one, such as copies, share a fold.
        kind: Single-label or multi-label.
        from_a_model: A model's scores for the rows by label name, added to the classifier's.

    Returns:
        For each such row its index, the likelier labels, and the margin by which they lead.
    """
    names = sorted({name for row in labels for name in row})
    folds = assign_folds(units, labels, FOLDS)
    own = np.full(len(texts), -np.inf)
    best_other = np.full(len(texts), -np.inf)
    best_other_label = np.zeros(len(texts), dtype=int)
    has_label = _label_matrix(labels, names)
    by_svm = len(names) <= MOST_LABELS_FOR_SVM
    scorer = _svm_scores if by_svm else _centroid_scores
    for index, scores in enumerate(scorer(word_features(texts), has_label, folds)):
        inside = has_label[index].toarray()[0]
        if not (kind.is_exclusive or by_svm):  # As many rows answer yes as have the label.
            scores = scores - np.partition(scores, -inside.sum())[-inside.sum()]
        if from_a_model is not None:
            scores = scores + from_a_model[names[index]]
        if kind.is_exclusive:
            against = np.where(inside, -np.inf, scores)
            own = np.where(inside, scores, own)
        else:  # Each label is a question of its own, and the worst answer counts.
            against = np.where(inside, -scores, scores)
            own = np.zeros(len(texts))
        best_other_label = np.where(against > best_other, index, best_other_label)
        best_other = np.maximum(best_other, against)
    margins = best_other - own
    found = []
    for row in np.argsort(-margins, kind="stable")[: (margins > 0).sum()].tolist():
        likelier = {names[best_other_label[row]]} ^ set(() if kind.is_exclusive else labels[row])
        found.append((row, sorted(likelier), float(margins[row])))
    return found

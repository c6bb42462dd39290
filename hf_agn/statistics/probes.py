"""Linear probes: quick linear classifiers on fixed features. Importing this loads no torch."""

import warnings
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

Features: TypeAlias = np.ndarray | csr_matrix  # [rows, features], each row about 1 long

RIDGE_PENALTY = 1.0  # scikit-learn's default
# Both were set by hand.
LOGISTIC_COST = 30.0  # scikit-learn's `C`
BIAS_WITHOUT_ROWS = -10.0  # A `ClassLabel` may name a label that no training row has.


class Scaling(NamedTuple):
    """The shift and the one scale that make dense features centred, and about 1 long."""

    centre: np.ndarray
    spread: float  # the mean distance from the centre

    @classmethod
    def of(cls, features: np.ndarray) -> "Scaling":
        """Return the mean of `[rows, features]`, and the rows' mean distance from it."""
        centre = features.mean(0)
        return cls(centre, max(np.linalg.norm(features - centre, axis=1).mean(), 1e-6))

    def apply(self, features: np.ndarray) -> np.ndarray:
        """Return the features, centred and scaled."""
        return np.asarray((features - self.centre) / self.spread)


def ridge_scores(features: Features, targets: np.ndarray, others: Features) -> np.ndarray:
    """Fit a ridge regression without a bias, and return its scores for other rows.

    Args:
        features: The rows to fit.
        targets: `[rows, labels]`. Centre them, or add a constant feature, in place of a bias.
        others: The rows to score.
    """
    shape = others.shape[0], targets.shape[1]
    if targets.size == 0 or others.shape[0] == 0:
        return np.zeros(shape)
    ridge = Ridge(RIDGE_PENALTY, fit_intercept=False, solver="cholesky").fit(features, targets)
    return np.asarray(ridge.predict(others)).reshape(shape)


def leave_one_out_ridge_scores(features: Features, targets: np.ndarray) -> np.ndarray:
    """Return each row's scores from a ridge regression fitted to all the other rows.

    `targets` and the result are `[rows, labels]`. It has no bias, and is solved in closed form.
    """
    if len(targets) < 2 or targets.size == 0:
        return np.zeros(targets.shape)
    if not isinstance(features, np.ndarray):
        # RidgeCV gives the same, but took three times as long on 3,000 sparse rows.
        inverse = np.linalg.inv(
            (features @ features.T).toarray() + RIDGE_PENALTY * np.eye(len(targets))
        )
        return np.asarray(targets - inverse @ targets / inverse.diagonal()[:, None])
    # With any `scoring`, the stored results are the predictions and not their errors.
    ridge = RidgeCV(
        [RIDGE_PENALTY],
        fit_intercept=False,
        scoring="neg_mean_squared_error",
        store_cv_results=True,
    )
    return np.asarray(ridge.fit(features, targets).cv_results_).reshape(targets.shape)


def fit_logistic(
    features: np.ndarray, labels: np.ndarray, num_labels: int, row_weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a logistic regression, and return its `[labels, features]` weights and its biases.

    Args:
        features: Dense rows, centred and about 1 long.
        labels: Each row's label id. At least two ids must occur.
        num_labels: How many labels there are, including those without rows.
        row_weights: How much each row counts. By default it is 1.
    """
    # Heavier rows mean a lighter penalty, whose own argument differs between scikit-learn versions.
    heavier = LOGISTIC_COST * (np.ones(len(labels)) if row_weights is None else row_weights)
    with warnings.catch_warnings():  # With a row or two a label, it takes the labels for numbers.
        warnings.filterwarnings("ignore", "The number of unique classes")
        probe = LogisticRegression(tol=1e-3, max_iter=500).fit(features, labels, heavier)
    found = probe.coef_
    offsets = probe.intercept_
    if len(found) == 1:  # For two labels, scikit-learn gives only their difference.
        found = np.vstack([-found, found]) / 2
        offsets = np.append(-offsets, offsets) / 2
    weights = np.zeros((num_labels, features.shape[1]))
    weights[probe.classes_] = found
    bias = np.full(num_labels, BIAS_WITHOUT_ROWS)
    bias[probe.classes_] = offsets
    return weights, bias


def fit_svm(
    rows: csr_matrix, has_label: np.ndarray, cost: float, balanced: bool = False
) -> tuple[np.ndarray, float]:
    """Fit a linear SVM for one label against the rest, and return its weights and bias.

    Args:
        rows: Sparse features, each row about 1 long.
        has_label: A boolean for each row.
        cost: scikit-learn's `C`. A lower one regularises more.
        balanced: Give both sides the same total weight.
    """
    if has_label.all() or not has_label.any():
        return np.zeros(rows.shape[1]), 1.0 if has_label.any() else -1.0
    balance = "balanced" if balanced else None
    machine = LinearSVC(C=cost, dual=True, tol=0.1, class_weight=balance, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine.fit(rows, has_label)
    return machine.coef_[0], float(machine.intercept_[0])


def cosine_centroids(sums: Features) -> Features:
    """Return the weights of the nearest-centroid rule by cosine, `[labels, features]`.

    Args:
        sums: Each label's summed rows, dense or sparse. A label without rows keeps its zeros.
    """
    return normalize(sums) if min(sums.shape) else sums


def mahalanobis_centroids(centres: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Return the weights of the nearest-centroid rule by Mahalanobis distance.

    A label's score is minus the squared distance to its mean, plus a term that all labels share.

    Args:
        centres: Each label's mean feature, times `whitening`.
        whitening: The matrix after which Mahalanobis distances are Euclidean.

    Returns:
        `[labels, features + 1]`. The last column is the bias.
    """
    return np.column_stack([2 * centres @ whitening.T, -np.square(centres).sum(1)])

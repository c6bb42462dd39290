"""A linear rule that tells one label's rows from the rest."""

import warnings

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC


def fit_svm(
    rows: csr_matrix, inside: np.ndarray, cost: float, balanced: bool = False
) -> tuple[np.ndarray, float]:
    """An SVM's weights and bias, for sparse rows of about unit length."""
    if inside.all() or not inside.any():
        return np.zeros(rows.shape[1]), 1.0 if inside.any() else -1.0
    balance = "balanced" if balanced else None
    machine = LinearSVC(C=cost, dual=True, tol=0.1, class_weight=balance, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine.fit(rows, inside)
    return machine.coef_[0], float(machine.intercept_[0])

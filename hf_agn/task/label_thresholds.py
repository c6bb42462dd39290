"""Choosing, on validation rows, the score from which a multi-label model gives each label."""

import numpy as np

# With fewer rows than this, a label's own best threshold is mostly noise.
ROWS_FOR_OWN_THRESHOLD = 50


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The cut with the best F1, halfway between two scores so that rounding cannot flip a row."""
    order = np.argsort(-scores, axis=None, kind="stable")
    ranked, hits = scores.ravel()[order], truth.ravel()[order].cumsum()
    if hits[-1] == 0:
        return 0.5
    below = np.append(ranked[1:], 0)
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    best = np.where(ranked > below, f1, -1).argmax()
    return float(ranked[best] + below[best]) / 2


def choose_thresholds(scores: np.ndarray, truth: np.ndarray) -> list[float]:
    """One threshold, the best for micro F1, serves every label that is too rare for its own."""
    shared = best_threshold(scores, truth)
    return [
        best_threshold(column, present) if present.sum() >= ROWS_FOR_OWN_THRESHOLD else shared
        for column, present in zip(scores.T, truth.T, strict=True)
    ]

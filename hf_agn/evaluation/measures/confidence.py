"""Calibration, and the trade of coverage against accuracy when unsure rows go unanswered."""

from collections.abc import Sequence

import numpy as np

from hf_agn.evaluation.bounds import lowest_safe_confidence, rows_needed
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import CoveragePoint, Metrics

# The usual number for the expected calibration error. A convention, not tuned.
BINS = 15
# The coverages and accuracies that the metrics report. Round numbers, set by hand.
SHARES_ANSWERED = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.25)
TARGET_ACCURACIES = (0.95, 0.99)


def bins_of(confidence: np.ndarray, bins: int = BINS) -> np.ndarray:
    """Return the number of each confidence's bin, among `bins` of equal width from 0 to 1."""
    return np.asarray(np.minimum((confidence * bins).astype(int), bins - 1))


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy."""
    return float(
        abs(np.bincount(bins_of(confidence), correct - confidence)).sum() / len(confidence)
    )


def _coverage_at(
    confidence: np.ndarray, correct: np.ndarray, answerable: np.ndarray, min_confidence: float
) -> CoveragePoint:
    """Return the share of rows that a confidence threshold answers, and their accuracy.

    Args:
        confidence: Each row's confidence.
        correct: Whether each row's prediction is correct.
        answerable: False for the rows that are turned away at any threshold.
        min_confidence: The threshold.
    """
    answered = answerable & (confidence >= min_confidence)
    return {
        "min_confidence": min_confidence,
        "answered": float(answered.mean()),
        "accuracy": float(correct[answered].mean()),
    }


def coverage(predictions: Predictions, shares: Sequence[float]) -> list[CoveragePoint]:
    """Return a confidence threshold for each share, with the rows it answers and their accuracy.

    A share of 0.8 gives the threshold that keeps about the most confident 80% of the rows that the
    model does not judge out of scope. Shares with the same threshold give one point.
    """
    confidence = np.array(predictions.confidence)
    correct = predictions.correct
    answerable = predictions.answerable
    ranked = np.sort(confidence[answerable])[::-1]
    if len(ranked) == 0:
        return []
    places = np.ceil(np.array(shares) * len(ranked)).astype(int) - 1
    cuts = dict.fromkeys(ranked[places].tolist())
    return [_coverage_at(confidence, correct, answerable, cut) for cut in cuts]


def without_thresholds() -> Metrics:
    """Return metrics that flag the rows as trained on, and set each advised threshold to `None`.

    They overwrite the measured ones, since such rows cannot show a safe confidence threshold.
    """
    return {"trained_on": True, "for_accuracy": dict.fromkeys(map(str, TARGET_ACCURACIES))}


def measure(predictions: Predictions) -> Metrics:
    """Return the calibration error, the coverage curve and a threshold for each target accuracy."""
    confidence = np.array(predictions.confidence)
    correct = predictions.correct
    answerable = predictions.answerable
    evidence = predictions.evidence()
    safe = {str(target): lowest_safe_confidence(*evidence, target) for target in TARGET_ACCURACIES}
    return {
        "calibration_error": calibration_error(confidence, correct),
        "coverage": coverage(predictions, SHARES_ANSWERED),
        "for_accuracy": {
            target: None if cut is None else _coverage_at(confidence, correct, answerable, cut)
            for target, cut in safe.items()
        },
        "rows_needed": {str(target): rows_needed(1 - target) for target in TARGET_ACCURACIES},
    }

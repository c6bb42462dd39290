"""Whether a model's confidence means what it says, and what is gained by trusting it."""

from collections.abc import Sequence

import numpy as np

from hf_agn.evaluation.bounds import lowest_safe_confidence, rows_needed
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import CoveragePoint, Metrics

BINS = 15
SHARES_ANSWERED = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.25)
TARGET_ACCURACIES = (0.95, 0.99)


def bins_of(confidence: np.ndarray, bins: int = BINS) -> np.ndarray:
    return np.asarray(np.minimum((confidence * bins).astype(int), bins - 1))


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error: the gap between confidence and accuracy, in equal bins."""
    return float(
        abs(np.bincount(bins_of(confidence), correct - confidence)).sum() / len(confidence)
    )


def _coverage_at(
    confidence: np.ndarray, correct: np.ndarray, answerable: np.ndarray, min_confidence: float
) -> CoveragePoint:
    """What `--min-confidence` would answer, and how many of those rightly."""
    answered = answerable & (confidence >= min_confidence)
    return {
        "min_confidence": min_confidence,
        "answered": float(answered.mean()),
        "accuracy": float(correct[answered].mean()),
    }


def coverage(predictions: Predictions, shares: Sequence[float]) -> list[CoveragePoint]:
    """The points at which about these shares of the answerable rows are answered."""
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
    """The metrics that replace the thresholds, for rows that the model was trained on."""
    return {"trained_on": True, "for_accuracy": dict.fromkeys(map(str, TARGET_ACCURACIES))}


def measure(predictions: Predictions) -> Metrics:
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

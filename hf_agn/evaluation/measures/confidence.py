"""Whether a model's confidence means what it says, and what is gained by trusting it."""

from collections.abc import Sequence

import numpy as np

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


def confidence_metrics(
    confidence: np.ndarray, correct: np.ndarray, shares: Sequence[float] = SHARES_ANSWERED
) -> Metrics:
    """Each point says what `--min-confidence` would answer, and how many of those rightly."""
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    last_of_ties = np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True))
    answered = (last_of_ties + 1) / len(ranked)
    accuracy = correct[order].cumsum()[last_of_ties] / (last_of_ties + 1)

    def point(index: int) -> CoveragePoint:
        return {
            "min_confidence": float(ranked[last_of_ties[index]]),
            "answered": float(answered[index]),
            "accuracy": float(accuracy[index]),
        }

    reaching = {target: np.flatnonzero(accuracy >= target) for target in TARGET_ACCURACIES}
    shown = dict.fromkeys(np.searchsorted(answered, shares).tolist())
    return {
        "calibration_error": calibration_error(confidence, correct),
        "coverage": list(map(point, shown)),
        "for_accuracy": {
            str(k): point(found[-1]) if len(found) else None for k, found in reaching.items()
        },
    }


def measure(predictions: Predictions) -> Metrics:
    return confidence_metrics(np.array(predictions.confidence), predictions.correct)

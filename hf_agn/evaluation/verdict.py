"""What the figures mean, for someone who knows none of their names."""

from collections import Counter

from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import Metrics
from hf_agn.task import shown

# An interval wider than this says little.
WIDE_INTERVAL = 0.2
FEWEST_ROWS_OF_A_LABEL = 5
WEAK_RECALL = 0.8


def _of_100(share: float) -> int:
    """Only none is 0, and only all are 100."""
    return round(100 * share) if share in (0, 1) else min(max(round(100 * share), 1), 99)


def _judgement(metrics: Metrics, guessing: float) -> str:
    low, high = metrics["accuracy_interval"]
    if metrics.get("overlap"):
        return "The model has learnt from these very texts, so it will do worse on new ones."
    if high - low > WIDE_INTERVAL:
        return "These texts are too few to tell how good the model is."
    if low <= guessing:
        return "The model is not shown to be better than always giving the commonest answer."
    if low >= 0.9:
        return "The model is right nearly every time."
    if metrics["accuracy"] >= 0.75:
        return "The model is right most of the time, but its mistakes are not rare."
    return "The model is better than guessing, but it is often wrong."


def verdict(predictions: Predictions, metrics: Metrics) -> list[str]:
    """A judgement, and then the sentences that bear it out."""
    guessing = max(Counter(predictions.references).values()) / metrics["rows"]
    low, high = map(_of_100, metrics["accuracy_interval"])
    answer = "exactly the right labels" if predictions.multi_label else "the right label"
    found = [
        _judgement(metrics, guessing),
        f"It gave {answer} to {_of_100(metrics['accuracy'])} of every 100 texts here. On more "
        f"texts like these, expect {low} to {high}. Always giving the commonest answer would get "
        f"{_of_100(guessing)} right.",
    ]
    labels = metrics["per_label"]
    measured = [name for name in labels if labels[name]["rows"] >= FEWEST_ROWS_OF_A_LABEL]
    weakest = min(measured, key=lambda name: labels[name]["recall"], default=None)
    if weakest is not None and labels[weakest]["recall"] < WEAK_RECALL:
        rows = labels[weakest]["rows"]
        found.append(
            f'It is weakest on "{shown(weakest)}", where it found '
            f"{round(labels[weakest]['recall'] * rows):,} of {rows:,} texts."
        )
    point = metrics["for_accuracy"]["0.95"]
    if metrics.get("answered", 1) < 1 and (right := metrics["answered_accuracy"]) is not None:
        found.append(
            f"It passes {_of_100(1 - metrics['answered'])} of every 100 texts to a person. Of "
            f"every 100 that it answers itself, {_of_100(right)} are right."
        )
    elif point is not None and point["answered"] < 1:
        found.append(
            f"If a person took the {_of_100(1 - point['answered'])} in 100 that it is least sure "
            "of, at least 95 of every 100 other answers would be right."
        )
    return found

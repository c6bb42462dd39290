"""The report's opening verdict: what the metrics mean, for a reader who knows none of them."""

from collections import Counter
from collections.abc import Sequence

from hf_agn.errors import listing
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import Metrics
from hf_agn.task import shown

# With fewer different rows, a 95% interval can be wider than 20 points.
MIN_ROWS = 100
# The accuracies from which the model is right "nearly every time" and "most of the time". These and
# the limits below choose only the wording, and are set by hand.
NEARLY_ALWAYS = 0.9
MOSTLY = 0.75
# Mistakes are called "not rare" only where the whole interval has more than one in twenty.
RARE_MISTAKES = 0.05
# The weakest label is named if it has this many rows, and a recall below this.
MIN_ROWS_PER_LABEL = 5
WEAK_RECALL = 0.8


def _of_100(share: float) -> int:
    """Round a share to a whole percentage, which is 0 or 100 only if it is exactly so."""
    return round(100 * share) if share in (0, 1) else min(max(round(100 * share), 1), 99)


def _judgement(metrics: Metrics, distinct: Predictions) -> str:
    """Return one plain sentence on how good the model is, to open the report.

    An example is "The model is right most of the time." `distinct` is the predictions without
    duplicate rows.
    """
    low, high = metrics["accuracy_interval"]
    if metrics.get("trained_on"):
        return "The model has learnt from these very texts, so it will do worse on new ones."
    if len(distinct.references) < MIN_ROWS:
        return "These texts are too few to tell how good the model is."
    if low <= _majority_accuracy(distinct):
        return "The model is not shown to be better than always giving the commonest answer."
    if low >= NEARLY_ALWAYS:
        return "The model is right nearly every time."
    if distinct.correct.mean() < MOSTLY:
        return "The model is better than guessing, but it is often wrong."
    if high < 1 - RARE_MISTAKES:
        return "The model is right most of the time, but its mistakes are not rare."
    return "The model is right most of the time."


def _majority_accuracy(predictions: Predictions) -> float:
    """Return the accuracy of always predicting the most common label."""
    return max(Counter(predictions.references).values()) / len(predictions.references)


def _about_labels(metrics: Metrics, known: Sequence[str]) -> list[str]:
    """Return sentences on the label with the lowest recall, if it is low, and on unknown labels.

    `known` is the model's labels. An unknown label is one that the rows have and the model lacks.
    """
    found = []
    labels = metrics["per_label"]
    measured = [
        name for name in labels if name in known and labels[name]["rows"] >= MIN_ROWS_PER_LABEL
    ]
    weakest = min(measured, key=lambda name: labels[name]["recall"], default=None)
    if weakest is not None and labels[weakest]["recall"] < WEAK_RECALL:
        rows = labels[weakest]["rows"]
        found.append(
            f'It is weakest on "{shown(weakest)}", where it found '
            f"{round(labels[weakest]['recall'] * rows):,} of {rows:,} texts."
        )
    if unknown := [shown(name) for name in labels if name not in known]:
        found.append(f"It lacks these labels, so their texts count as wrong: {listing(unknown)}.")
    return found


def _about_routing(metrics: Metrics) -> list[str]:
    """Return a sentence on what passing the unsure texts to a person gains, or would gain."""
    point = metrics["for_accuracy"]["0.95"]
    if metrics.get("answered", 1) < 1 and (right := metrics["answered_accuracy"]) is not None:
        return [
            f"It passes {_of_100(1 - metrics['answered'])} of every 100 texts to a person. Of "
            f"every 100 that it answers itself, {_of_100(right)} are right."
        ]
    if point is not None and point["answered"] < 1:
        return [
            f"If a person took the {_of_100(1 - point['answered'])} in 100 that it is least sure "
            "of, at least 95 of every 100 other answers would be right."
        ]
    return []


def verdict(predictions: Predictions, metrics: Metrics) -> list[str]:
    """Return the report's opening: a plain judgement of the model, then sentences of figures."""
    judgement = _judgement(metrics, predictions.deduplicated())
    answer = predictions.task.kind.right_answer
    here = f"It gave {answer} to {_of_100(metrics['accuracy'])} of every 100 texts here."
    if metrics.get("trained_on"):
        return [judgement, f"{here} To learn how good it is, give it texts that it has not seen."]
    low, high = map(_of_100, metrics["accuracy_interval"])
    return [
        judgement,
        f"{here} On more texts like these, expect {low} to {high}. Always giving the commonest "
        f"answer would get {_of_100(_majority_accuracy(predictions))} right.",
        *_about_labels(metrics, predictions.task.labels),
        *_about_routing(metrics),
    ]

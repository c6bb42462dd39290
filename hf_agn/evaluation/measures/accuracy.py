"""Accuracy and F1 from label ids. NumPy alone, so that an export is scored where it is served."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import LabelMetrics, Metrics, PartMetrics
from hf_agn.task import SINGLE_LABEL, Kind

Z = 1.959964  # the standard normal quantile for a two-sided 95% interval


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% score interval for a proportion.

    Unlike a bootstrap interval, it still has a width when every trial is a success.
    """
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half_width = Z * (successes * (trials - successes) / trials + Z**2 / 4) ** 0.5 / (trials + Z**2)
    low = centre - half_width if successes else 0.0
    high = centre + half_width if successes < trials else 1.0
    return low, high


def _share(part: float, whole: float) -> float:
    """Divide, and give 0 where `whole` is 0."""
    return part / whole if whole else 0.0


def label_metrics(
    predictions: Sequence[Sequence[int]],
    references: Sequence[Sequence[int]],
    label_names: Sequence[str] | None,
    kind: Kind,
) -> Metrics:
    """Return exact-match accuracy, F1, and each label's precision and recall.

    Macro F1 averages over the labels that occur among the predictions or the references.

    Args:
        predictions: Each row's predicted label ids.
        references: Each row's true label ids.
        label_names: The keys of `per_label`, by id. Without them, the ids are the keys.
        kind: The kind of task, which decides whether micro F1 is included.
    """
    predicted = Counter[int]()
    expected = Counter[int]()
    hits = Counter[int]()
    exact = 0
    cases = Counter(zip(map(frozenset, predictions), map(frozenset, references), strict=True))
    for (answer, truth), rows in cases.items():
        for tally, labels in ((predicted, answer), (expected, truth), (hits, answer & truth)):
            tally.update(dict.fromkeys(labels, rows))
        if answer == truth:
            exact += rows
    per_label: dict[str, LabelMetrics] = {
        label_names[label] if label_names else str(label): {
            "precision": _share(hits[label], predicted[label]),
            "recall": _share(hits[label], expected[label]),
            "f1": _share(2 * hits[label], predicted[label] + expected[label]),
            "rows": expected[label],
        }
        for label in sorted(predicted | expected) or [0]
    }
    found: Metrics = {"rows": len(references), "accuracy": _share(exact, len(references))}
    if "micro_f1" in kind.f1_metrics:
        found["micro_f1"] = _share(2 * hits.total(), predicted.total() + expected.total())
    macro_f1 = float(np.mean([scores["f1"] for scores in per_label.values()]))
    return {**found, "macro_f1": macro_f1, "per_label": per_label}


def accuracy_interval(predictions: Predictions) -> tuple[float, float]:
    """Return Wilson's 95% interval for the accuracy, counting duplicate rows once."""
    correct = predictions.deduplicated().correct
    return wilson(int(correct.sum()), len(correct))


def part_metrics(predictions: Predictions) -> PartMetrics:
    """Return only the number of rows, the accuracy with its 95% interval, and macro F1."""
    found = label_metrics(predictions.predicted, predictions.references, None, SINGLE_LABEL)
    return {
        "rows": found["rows"],
        "accuracy": found["accuracy"],
        "accuracy_interval": list(accuracy_interval(predictions)),
        "macro_f1": found["macro_f1"],
    }


def measure(predictions: Predictions) -> Metrics:
    """Return accuracy and F1, the number of duplicate rows, and the labels that no row has."""
    names = predictions.label_names
    measured = set(itertools.chain.from_iterable(predictions.references))
    distinct = predictions.deduplicated()
    task = predictions.task
    found = label_metrics(predictions.predicted, predictions.references, names, task.kind)
    per_label = found["per_label"]
    return {
        **found,
        "per_label": {name: per_label[name] for name in task.levels.sorted(list(per_label))},
        "accuracy_interval": list(accuracy_interval(distinct)),
        "copies": len(predictions.references) - len(distinct.references),
        "unmeasured_labels": [name for label, name in enumerate(names) if label not in measured],
    }

"""Accuracy and F1 from label ids. NumPy alone, so that an export is scored where it is served."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import LabelMetrics, Metrics, PartMetrics
from hf_agn.task import SINGLE_LABEL, Kind

Z = 1.959964  # for 95%


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """A 95% interval. Unlike resampling, it still shows doubt when every answer is right."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    reach = Z * (successes * (trials - successes) / trials + Z**2 / 4) ** 0.5 / (trials + Z**2)
    return centre - reach if successes else 0.0, centre + reach if successes < trials else 1.0


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def label_metrics(
    predictions: Sequence[Sequence[int]],
    references: Sequence[Sequence[int]],
    label_names: Sequence[str] | None,
    kind: Kind,
) -> Metrics:
    """Each row is a list of ids. Macro F1 averages over the labels that occur on either side."""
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
    """Wilson's 95% interval, in which copies count once."""
    correct = predictions.without_copies().correct
    return wilson(int(correct.sum()), len(correct))


def part_metrics(predictions: Predictions) -> PartMetrics:
    found = label_metrics(predictions.predicted, predictions.references, None, SINGLE_LABEL)
    return {
        "rows": found["rows"],
        "accuracy": found["accuracy"],
        "accuracy_interval": list(accuracy_interval(predictions)),
        "macro_f1": found["macro_f1"],
    }


def measure(predictions: Predictions) -> Metrics:
    names = predictions.label_names
    measured = set(itertools.chain.from_iterable(predictions.references))
    distinct = predictions.without_copies()
    return {
        **label_metrics(
            predictions.predicted, predictions.references, names, predictions.task.kind
        ),
        "accuracy_interval": list(accuracy_interval(distinct)),
        "copies": len(predictions.references) - len(distinct.references),
        "unmeasured_labels": [name for label, name in enumerate(names) if label not in measured],
    }

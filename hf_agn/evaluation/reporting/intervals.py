"""Confidence intervals for the report's headline metrics."""

from collections import Counter

import numpy as np

from hf_agn.evaluation.measures.accuracy import accuracy_interval
from hf_agn.evaluation.predictions import Predictions

RESAMPLES = 1000  # a convention, not tuned


def intervals(predictions: Predictions) -> dict[str, tuple[float, float]]:
    """Return 95% intervals by metric: Wilson's for accuracy, and the percentile bootstrap for F1.

    Duplicate rows count once.
    """
    predictions = predictions.deduplicated()
    cases = Counter(zip(predictions.predicted, predictions.references, strict=True))
    rows = cases.total()
    labels = len(predictions.label_names)
    # Pairs of a case and a label: its true positives, and its predicted and true labels together.
    hits, mentions = (
        np.array(
            [(index, label) for index, case in enumerate(cases) for label in side(*case)], dtype=int
        ).reshape(-1, 2)
        for side in (lambda a, b: set(a) & set(b), lambda a, b: a + b)
    )
    shares = np.array(list(cases.values())) / rows
    random = np.random.default_rng(0)
    drawn: dict[str, list[float]] = {"macro_f1": [], "micro_f1": []}
    for _ in range(RESAMPLES):
        times = random.multinomial(rows, shares)
        right, total = (np.bincount(t[:, 1], times[t[:, 0]], labels) for t in (hits, mentions))
        occurs = total > 0
        drawn["macro_f1"].append((2 * right[occurs] / total[occurs]).sum() / max(occurs.sum(), 1))
        drawn["micro_f1"].append(2 * right.sum() / max(total.sum(), 1))
    found = {"accuracy": accuracy_interval(predictions)}
    for name in predictions.task.kind.f1_metrics:
        low, high = np.quantile(drawn[name], [0.025, 0.975]).tolist()
        found[name] = low, high
    return found

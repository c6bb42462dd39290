"""Metrics for ordered labels, which tell a near miss from a far one."""

from collections import Counter

import numpy as np

from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import Metrics
from hf_agn.task.levels import Levels


def ordinal_metrics(levels: Levels, pairs: Counter[tuple[str, str]]) -> Metrics:
    """Return the mean absolute error, the share within one level, and the quadratic-weighted kappa.

    Args:
        levels: The order.
        pairs: The number of rows with each true and predicted label. Those with a label outside
            the order are left out, and if that is all of them the result is empty.
    """
    confusion = np.zeros((len(levels.values),) * 2)
    for (truth, answer), rows in pairs.items():
        if truth in levels.places and answer in levels.places:
            confusion[levels.places[truth], levels.places[answer]] += rows
    if not confusion.any():
        return {}
    shares = confusion / confusion.sum()
    places = np.arange(len(shares))
    distances = abs(places[:, None] - places)
    by_chance = (np.outer(shares.sum(1), shares.sum(0)) * distances**2).sum()
    return {
        "mean_error": float((shares * abs(levels.values[:, None] - levels.values)).sum()),
        "within_one": float(confusion[distances <= 1].sum() / confusion.sum()),
        "kappa": float(1 - (shares * distances**2).sum() / by_chance) if by_chance else None,
    }


def measure(predictions: Predictions) -> Metrics:
    """Return the mean error, the share within one level and the kappa of ordered labels."""
    if not predictions.task.label_order:
        return {}
    names = predictions.label_names
    rows = zip(predictions.references, predictions.predicted, strict=True)
    pairs = Counter((names[truth], names[answer]) for (truth,), (answer,) in rows)
    return ordinal_metrics(predictions.task.levels, pairs)

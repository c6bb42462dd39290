"""Metrics of a model's policy: which rows it answers, and which it marks as unsure."""

import numpy as np

from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import Metrics, RecallMetrics
from hf_agn.task import BLANK


def _none_rows(predictions: Predictions) -> np.ndarray:
    """Return a mask of the out-of-scope rows, whose true label is the none label."""
    names = predictions.label_names
    none_label = predictions.task.none_label
    if none_label in names:
        return predictions.has_label(none_label)
    return np.array([none_label == BLANK and not truth for truth in predictions.references])


def flag_metrics(predictions: Predictions) -> Metrics:
    """Return the share of rows that are flagged, and the recall of each label that is flagged."""
    task = predictions.task
    if task.policy is None or not task.flag_from:
        return {}
    flags = {name: predictions.flagged(name) for name in task.flag_from}
    by_label: dict[str, RecallMetrics] = {}
    for name, flagged in flags.items():
        has_label = predictions.has_label(name)
        by_label[name] = {
            "min_score": task.flag_from[name],
            "promised": (task.policy.recall or {}).get(name),
            "rows": int(has_label.sum()),
            "recall": float(flagged[has_label].mean()) if has_label.any() else None,
            "flagged": float(flagged.mean()),
        }
    return {"recall": by_label, "flagged": float(np.any(list(flags.values()), axis=0).mean())}


def measure(predictions: Predictions) -> Metrics:
    """Return the share of rows that are not marked `unsure`, and the accuracy on those.

    If some rows have the none label, it adds their number and the share of them marked `unsure`.
    The result is empty for a model that never abstains.
    """
    if not predictions.task.may_be_unsure:
        return {}
    answered = ~np.array(predictions.unsure)
    found: Metrics = {
        "answered": float(answered.mean()),
        "answered_accuracy": float(predictions.correct[answered].mean())
        if answered.any()
        else None,
    }
    if (none_rows := _none_rows(predictions)).any():
        found["none_rows"] = int(none_rows.sum())
        found["none_turned_away"] = float((~answered[none_rows]).mean())
    return found | flag_metrics(predictions)

"""Metrics for nested (hierarchical) labels: at each level, and where only a parent is given."""

from dataclasses import replace

from hf_agn.evaluation.measures.accuracy import part_metrics
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import Metrics, PartMetrics
from hf_agn.task.nesting import at_level, path_of


def _metrics_at_level(level: int, predictions: Predictions) -> PartMetrics:
    """Return the metrics with each label replaced by its ancestor at `level` (1 is the top)."""
    ids: dict[str, int] = {}
    ancestors = [
        ids.setdefault(at_level(name, level), len(ids)) for name in predictions.label_names
    ]
    predicted, references = (
        [tuple(sorted({ancestors[label] for label in row})) for row in side]
        for side in (predictions.predicted, predictions.references)
    )
    return part_metrics(replace(predictions, predicted=predicted, references=references))


def measure(predictions: Predictions) -> Metrics:
    """Return each level's metrics, and how often and how well unsure rows get a parent label."""
    task = predictions.task
    if task.nesting.depth == 1:
        return {}
    found: Metrics = {
        "levels": [_metrics_at_level(n + 1, predictions) for n in range(task.nesting.depth)]
    }
    if task.gives_parents:
        right = [
            at_level(predictions.label_names[truth[0]], len(path_of(parent))) == parent
            for parent, truth in zip(predictions.parents, predictions.references, strict=True)
            if parent is not None
        ]
        found["parent_answered"] = len(right) / len(predictions.parents)
        found["parent_accuracy"] = sum(right) / len(right) if right else None
    return found

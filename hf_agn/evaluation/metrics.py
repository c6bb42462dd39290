"""Classification metrics, as `evaluate` modules that need no download."""

import uuid
from collections.abc import Sequence

import datasets
import evaluate

from hf_agn.evaluation.measures.accuracy import label_metrics
from hf_agn.results import Metrics
from hf_agn.task import MULTI_LABEL, SINGLE_LABEL


class OfflineMetric(evaluate.Metric):
    """The base of the metrics here: an `evaluate.Metric` that keeps its rows in memory."""

    prediction_type: object  # the `datasets` feature of one row

    def __init__(self, **options: object) -> None:
        # Its own id and no cache file, so that runs at the same time cannot collide.
        super().__init__(**{"keep_in_memory": True, "experiment_id": uuid.uuid4().hex, **options})

    def _info(self) -> evaluate.MetricInfo:
        """Return the metric's description and input types, which the `evaluate` library needs."""
        return evaluate.MetricInfo(
            description="Accuracy, macro F1, and precision, recall and F1 for each label.",
            citation="",
            features=datasets.Features(
                {"predictions": self.prediction_type, "references": self.prediction_type}
            ),
        )


class ClassificationMetrics(OfflineMetric):
    """Accuracy, macro F1, and precision, recall and F1 for each label.

    Macro F1 averages over the labels that occur among the references or the predictions.

    Args:
        predictions: For `compute`, each row's predicted label id.
        references: For `compute`, each row's true label id.
        label_names: For `compute`, the names under which `per_label` lists the labels.

    Example:
        >>> metrics = hf_agn.ClassificationMetrics()
        >>> metrics.compute(predictions=[0, 1, 1], references=[0, 1, 0], label_names=["no", "yes"])
    """

    prediction_type = datasets.Value("int32")

    def _compute(
        self,
        predictions: Sequence[int],
        references: Sequence[int],
        label_names: Sequence[str] | None = None,
    ) -> Metrics:
        """Return accuracy, macro F1 and per-label metrics from predicted and true label ids."""
        predicted, expected = ([[label] for label in side] for side in (predictions, references))
        return label_metrics(predicted, expected, label_names, SINGLE_LABEL)


class MultiLabelMetrics(OfflineMetric):
    """The same for a list of label ids in each row, and micro F1. Accuracy wants the exact set.

    Args:
        predictions: For `compute`, each row's predicted label ids.
        references: For `compute`, each row's true label ids.
        label_names: For `compute`, the names under which `per_label` lists the labels.

    Example:
        >>> hf_agn.MultiLabelMetrics().compute(predictions=[[0, 2], []], references=[[0], []])
    """

    prediction_type = datasets.List(datasets.Value("int32"))

    def _compute(
        self,
        predictions: Sequence[Sequence[int]],
        references: Sequence[Sequence[int]],
        label_names: Sequence[str] | None = None,
    ) -> Metrics:
        """Return exact-match accuracy, micro and macro F1, and per-label metrics.

        `predictions` and `references` have each row's predicted and true label ids.
        """
        return label_metrics(predictions, references, label_names, MULTI_LABEL)

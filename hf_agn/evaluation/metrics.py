"""Classification metrics, as an `evaluate` module that needs no download."""

import uuid
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from sklearn.metrics import precision_recall_fscore_support


class ClassificationMetrics(evaluate.Metric):
    """Accuracy, macro F1, and precision, recall and F1 for each label.

    Macro F1 averages over the labels that occur among the references or the predictions.

    Example:
        >>> metrics = hf_agn.ClassificationMetrics()
        >>> metrics.compute(predictions=[0, 1, 1], references=[0, 1, 0], label_names=["no", "yes"])
    """

    def __init__(self, **options: Any) -> None:
        # Its own id and no cache file, so that runs at the same time cannot collide.
        super().__init__(**{"keep_in_memory": True, "experiment_id": uuid.uuid4().hex, **options})

    def _info(self) -> evaluate.MetricInfo:
        label_id = datasets.Value("int32")
        return evaluate.MetricInfo(
            description="Accuracy, macro F1, and precision, recall and F1 for each label.",
            citation="",
            features=datasets.Features({"predictions": label_id, "references": label_id}),
        )

    def _compute(
        self,
        predictions: Sequence[int],
        references: Sequence[int],
        label_names: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        predicted, expected = np.asarray(predictions), np.asarray(references)
        labels = np.union1d(predicted, expected)
        precision, recall, f1, rows = precision_recall_fscore_support(
            expected, predicted, labels=labels, zero_division=0.0
        )
        per_label = {
            label_names[label] if label_names else str(label): {
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
                "rows": int(rows[index]),
            }
            for index, label in enumerate(labels)
        }
        return {
            "rows": len(expected),
            "accuracy": float((predicted == expected).mean()),
            "macro_f1": float(f1.mean()),
            "per_label": per_label,
        }

"""Classification metrics, as `evaluate` modules that need no download."""

import uuid
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer


def _by_label(
    expected: Any, predicted: Any, labels: np.ndarray, names: Sequence[str] | None
) -> dict[str, Any]:
    precision, recall, f1, rows = precision_recall_fscore_support(
        expected, predicted, labels=labels, zero_division=0.0
    )
    per_label = {
        names[label] if names else str(label): {
            "precision": float(precision[index]),
            "recall": float(recall[index]),
            "f1": float(f1[index]),
            "rows": int(rows[index]),
        }
        for index, label in enumerate(labels)
    }
    return {"macro_f1": float(f1.mean()), "per_label": per_label}


class OfflineMetric(evaluate.Metric):
    answer: Any  # the type of one prediction

    def __init__(self, **options: Any) -> None:
        # Its own id and no cache file, so that runs at the same time cannot collide.
        super().__init__(**{"keep_in_memory": True, "experiment_id": uuid.uuid4().hex, **options})

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Accuracy, macro F1, and precision, recall and F1 for each label.",
            citation="",
            features=datasets.Features({"predictions": self.answer, "references": self.answer}),
        )


class ClassificationMetrics(OfflineMetric):
    """Accuracy, macro F1, and precision, recall and F1 for each label.

    Macro F1 averages over the labels that occur among the references or the predictions.

    Example:
        >>> metrics = hf_agn.ClassificationMetrics()
        >>> metrics.compute(predictions=[0, 1, 1], references=[0, 1, 0], label_names=["no", "yes"])
    """

    answer = datasets.Value("int32")

    def _compute(
        self,
        predictions: Sequence[int],
        references: Sequence[int],
        label_names: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        predicted, expected = np.asarray(predictions), np.asarray(references)
        return {
            "rows": len(expected),
            "accuracy": float((predicted == expected).mean()),
            **_by_label(expected, predicted, np.union1d(predicted, expected), label_names),
        }


class MultiLabelMetrics(OfflineMetric):
    """The same for a list of label ids in each row, and micro F1. Accuracy wants the exact set.

    Example:
        >>> hf_agn.MultiLabelMetrics().compute(predictions=[[0, 2], []], references=[[0], []])
    """

    answer = datasets.List(datasets.Value("int32"))

    def _compute(
        self,
        predictions: Sequence[Sequence[int]],
        references: Sequence[Sequence[int]],
        label_names: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        labels = np.array(sorted(set().union(*predictions, *references)) or [0])
        # With a single column, scikit-learn would take the rows for a binary problem.
        binarizer = MultiLabelBinarizer(classes=range(labels[-1] + 2), sparse_output=True)
        predicted, expected = map(binarizer.fit_transform, (predictions, references))
        exact = [set(a) == set(b) for a, b in zip(predictions, references, strict=True)]
        return {
            "rows": len(exact),
            "accuracy": float(np.mean(exact)),
            "micro_f1": float(f1_score(expected, predicted, average="micro", zero_division=0.0)),
            **_by_label(expected, predicted, labels, label_names),
        }

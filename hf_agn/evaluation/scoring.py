"""Scoring a predictor on labelled rows."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from hf_agn.errors import listing
from hf_agn.evaluation.confidence import confidence_metrics
from hf_agn.evaluation.metrics import ClassificationMetrics, MultiLabelMetrics
from hf_agn.serving.predictor import TEXTS_PER_CHUNK, Predictor
from hf_agn.tables.labels import LabelSet, names_in
from hf_agn.tables.table import Label, Text

logger = logging.getLogger(__name__)


def score_rows(predictor: Predictor, rows: Iterable[tuple[Text, Label]]) -> dict[str, Any]:
    """Metrics for rows of text and label. A label that the model lacks counts as wrong."""
    labels = LabelSet(predictor.label_names)
    ids = {name: index for index, name in enumerate(labels.names)}
    predictions: list[Any] = []
    references: list[Any] = []
    confidence = []
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
        scores = predictor.scores([text for text, _ in chunk])
        confidence.append(predictor.confidence(scores))
        named = (names_in(labels.named(label)) for _, label in chunk)
        expected = [sorted(ids.setdefault(name, len(ids)) for name in names) for names in named]
        if predictor.multi_label:
            predictions += (np.flatnonzero(row).tolist() for row in scores >= predictor.thresholds)
            references += expected
        else:
            predictions += scores.argmax(1).tolist()
            references += (only for [only] in expected)
    if unknown := list(ids)[len(labels.names) :]:
        logger.warning(
            f"The model was not trained on these labels, so their rows count as wrong: "
            f"{listing(unknown)}."
        )
    measure = MultiLabelMetrics() if predictor.multi_label else ClassificationMetrics()
    metrics: dict[str, Any] = measure.compute(
        predictions=predictions, references=references, label_names=list(ids)
    )
    correct = np.array([a == b for a, b in zip(predictions, references, strict=True)])
    return metrics | confidence_metrics(np.concatenate(confidence).astype(float), correct)

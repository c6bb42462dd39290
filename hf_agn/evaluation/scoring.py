"""Scoring a predictor on labelled rows."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any

from hf_agn.errors import listing
from hf_agn.evaluation.metrics import ClassificationMetrics
from hf_agn.serving.predictor import TEXTS_PER_CHUNK, Predictor
from hf_agn.tables.labels import LabelSet

logger = logging.getLogger(__name__)


def score_rows(predictor: Predictor, rows: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Metrics for pairs of text and label. A label that the model lacks counts as wrong."""
    labels = LabelSet(predictor.label_names)
    ids = {name: index for index, name in enumerate(labels.names)}
    predictions, references = [], []
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
        results = predictor.predict(text for text, _ in chunk)
        predictions += [ids[result["label"]] for result in results]
        references += [ids.setdefault(labels.name_of(label), len(ids)) for _, label in chunk]
    if unknown := list(ids)[len(labels.names) :]:
        logger.warning(
            f"The model was not trained on these labels, so their rows count as wrong: "
            f"{listing(unknown)}."
        )
    metrics: dict[str, Any] = ClassificationMetrics().compute(
        predictions=predictions, references=references, label_names=list(ids)
    )
    return metrics

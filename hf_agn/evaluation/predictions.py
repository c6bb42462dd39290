"""Scoring a predictor on labelled rows."""

import heapq
import itertools
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hf_agn.data.data_sets import find_data_set
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet, names_in
from hf_agn.data.table import Label, Text
from hf_agn.errors import listing
from hf_agn.evaluation.measures.accuracy import measure, wilson
from hf_agn.evaluation.measures.confidence import confidence_metrics
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Predictor

logger = logging.getLogger(__name__)

MISTAKES_KEPT = 10


@dataclass
class Graded:
    """Each row's answer and truth, as ids into `label_names`. Only a few texts are kept."""

    multi_label: bool
    label_names: list[str] = field(default_factory=list)
    predictions: list[tuple[int, ...]] = field(default_factory=list)
    references: list[tuple[int, ...]] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    surest_mistakes: list[tuple[int, Text]] = field(default_factory=list)  # with their rows

    @property
    def correct(self) -> np.ndarray:
        return np.array([a == b for a, b in zip(self.predictions, self.references, strict=True)])

    def metrics(self) -> dict[str, Any]:
        found = measure(self.predictions, self.references, self.label_names, self.multi_label)
        correct = self.correct
        measured = set(itertools.chain.from_iterable(self.references))
        found["accuracy_interval"] = list(wilson(int(correct.sum()), len(correct)))
        found["unmeasured_labels"] = [
            name for label, name in enumerate(self.label_names) if label not in measured
        ]
        return found | confidence_metrics(np.array(self.confidence), correct)


def grade_rows(
    predictor: Predictor, rows: Iterable[tuple[Text, Label]], warn: bool = True
) -> Graded:
    """A label that the model lacks counts as wrong."""
    labels, graded = LabelSet(predictor.label_names), Graded(predictor.multi_label)
    ids = {name: index for index, name in enumerate(labels.names)}
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
        answers = predictor.answers([text for text, _ in chunk])
        graded.confidence += answers.confidence.tolist()
        mistakes = graded.surest_mistakes
        for (text, label), given in zip(chunk, answers.given, strict=True):
            names = names_in(labels.named(label))
            graded.references.append(tuple(sorted(ids.setdefault(n, len(ids)) for n in names)))
            graded.predictions.append(tuple(given.nonzero()[0].tolist()))
            if graded.predictions[-1] != graded.references[-1]:
                mistakes.append((len(graded.references) - 1, text))
        mistakes[:] = heapq.nlargest(MISTAKES_KEPT, mistakes, lambda m: graded.confidence[m[0]])
    graded.label_names = list(ids)
    if warn and (unknown := graded.label_names[len(labels.names) :]):
        logger.warning(
            f"The model was not trained on these labels, so their rows count as wrong: "
            f"{listing(unknown)}."
        )
    return graded


def score_rows(predictor: Predictor, rows: Iterable[tuple[Text, Label]]) -> dict[str, Any]:
    return grade_rows(predictor, rows).metrics()


def caveats_of(predictor: Predictor, rows: LabelledRows) -> dict[str, int | None]:
    """Of rows that have been read, how many were left out, and how many the model trained on.

    A model knows only its whole data sets again, so for any other rows the overlap is `None`.
    """
    known = find_data_set(predictor.data_sets, rows.digest())
    overlap = None if known is None else min(known["training_rows"], len(rows))
    return {"left_out": rows.left_out.total(), "overlap": overlap}

"""A model's answers to labelled rows, from which every metric is worked out."""

import heapq
import itertools
import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from hf_agn.data.labels import LabelSet
from hf_agn.errors import listing
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Predictor, Scorer
from hf_agn.task import Label, Text, names_in

logger = logging.getLogger(__name__)

MISTAKES_KEPT = 10


@dataclass
class Predictions:
    """Each row's answer and truth, as ids into `label_names`. Only a few texts are kept."""

    multi_label: bool
    label_names: list[str] = field(default_factory=list)  # the model's, and then any that it lacks
    predicted: list[tuple[int, ...]] = field(default_factory=list)
    references: list[tuple[int, ...]] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    surest_mistakes: list[tuple[int, Text]] = field(default_factory=list)  # with their rows
    lengths: Counter[int] = field(default_factory=Counter)  # the rows by their number of tokens

    @property
    def correct(self) -> np.ndarray:
        return np.array([a == b for a, b in zip(self.predicted, self.references, strict=True)])


def predict_rows(
    scorer: Scorer, rows: Iterable[tuple[Text, Label]], warn: bool = True
) -> Predictions:
    """Answer labelled rows. A label that the model lacks counts as wrong."""
    predictor = Predictor(scorer)
    labels = LabelSet(scorer.task.labels)
    found = Predictions(scorer.task.multi_label)
    ids = {name: index for index, name in enumerate(labels.names)}
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
        answers = predictor.answers([text for text, _ in chunk])
        found.confidence += answers.confidence.tolist()
        found.lengths.update(answers.lengths.tolist())
        mistakes = found.surest_mistakes
        for (text, label), predicted in zip(chunk, answers.predicted, strict=True):
            names = names_in(labels.named(label))
            found.references.append(tuple(sorted(ids.setdefault(n, len(ids)) for n in names)))
            found.predicted.append(tuple(predicted.nonzero()[0].tolist()))
            if found.predicted[-1] != found.references[-1]:
                mistakes.append((len(found.references) - 1, text))
        mistakes[:] = heapq.nlargest(MISTAKES_KEPT, mistakes, lambda m: found.confidence[m[0]])
    found.label_names = list(ids)
    if warn and (unknown := found.label_names[len(labels.names) :]):
        logger.warning(
            f"The model was not trained on these labels, so their rows count as wrong: "
            f"{listing(unknown)}."
        )
    return found

"""A model's answers to labelled rows, from which every metric is worked out."""

import heapq
import itertools
import logging
import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from hf_agn.data.labels import LabelSet
from hf_agn.errors import listing
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.task import Answers, Label, Task, Text, names_in

logger = logging.getLogger(__name__)

MISTAKES_KEPT = 10


@dataclass
class Predictions:
    """Each row's answer and truth, as ids into `label_names`. Only a few texts are kept."""

    task: Task  # with the policy that applies
    label_names: list[str]  # the model's, and then any that it lacks
    predicted: list[tuple[int, ...]] = field(default_factory=list)
    references: list[tuple[int, ...]] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    unsure: list[bool] = field(default_factory=list)
    fit_no_label: list[bool] = field(default_factory=list)
    parents: list[str | None] = field(default_factory=list)
    surest_mistakes: list[tuple[int, Text]] = field(default_factory=list)  # with their rows
    lengths: Counter[int] = field(default_factory=Counter)  # the rows by their number of tokens

    @property
    def multi_label(self) -> bool:
        return self.task.multi_label

    @property
    def correct(self) -> np.ndarray:
        return np.fromiter(map(operator.eq, self.predicted, self.references), bool)

    @property
    def answerable(self) -> np.ndarray:
        """The rows that some confidence would have answered."""
        return ~np.array(self.fit_no_label)

    def add(self, answers: Answers, labels: Iterable[Label]) -> None:
        """Record some more rows. Their labels must be spelled as the model's are."""
        self.confidence += answers.confidence.tolist()
        self.unsure += self.task.unsure(answers).tolist()
        self.fit_no_label += self.task.fit_no_label(answers).tolist()
        self.parents += self.task.parents(answers)
        self.lengths.update(answers.lengths.tolist())
        ids = {name: index for index, name in enumerate(self.label_names)}
        for label, predicted in zip(labels, answers.predicted, strict=True):
            truth = (ids.setdefault(name, len(ids)) for name in names_in(label))
            self.references.append(tuple(sorted(truth)))
            self.predicted.append(tuple(predicted.nonzero()[0].tolist()))
        self.label_names = list(ids)


def predict_rows(
    scorer: Scorer, rows: Iterable[tuple[Text, Label]], task: Task | None = None, warn: bool = True
) -> Predictions:
    """Answer labelled rows. A label that the model lacks counts as wrong.

    `task` is the scorer's own, with another policy or none label.
    """
    task = task or scorer.task
    found = Predictions(task, list(task.labels))
    labels = LabelSet([*task.labels, *filter(None, [task.none_label])])
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
        texts, first = [text for text, _ in chunk], len(found.references)
        found.add(scorer.answer(texts), (labels.named(label) for _, label in chunk))
        mistakes = found.surest_mistakes + [
            (row, text)
            for row, text in enumerate(texts, first)
            if found.predicted[row] != found.references[row]
        ]
        found.surest_mistakes = heapq.nlargest(
            MISTAKES_KEPT, mistakes, lambda mistake: found.confidence[mistake[0]]
        )
    unknown = [name for name in found.label_names[len(task.labels) :] if name != task.none_label]
    if warn and unknown:
        logger.warning(
            f"The model was not trained on these labels, so their rows count as wrong: "
            f"{listing(unknown)}."
        )
    return found

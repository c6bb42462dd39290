"""A model's answers to labelled rows, from which every metric is worked out."""

import heapq
import itertools
import logging
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from hf_agn.data.identity import identity_with_cells
from hf_agn.data.labels import LabelSet
from hf_agn.errors import listing
from hf_agn.evaluation.overlap.row_sample import RowSample
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.task import Answers, Label, Task, Text, names_in
from hf_agn.task.policy import Policy

logger = logging.getLogger(__name__)

# How many of the most confident mistakes the report explains. Set by hand for display.
MISTAKES_KEPT = 10

Value = TypeVar("Value")


def first_of_copies(rows: Iterable[Hashable]) -> list[int]:
    """Return the numbers of the rows that repeat no earlier one.

    Args:
        rows: Each row's text identity and label. A text under two labels counts under each, so
            that the order of a file cannot hide that one of them is answered wrongly.
    """
    first: dict[Hashable, int] = {}
    for number, row in enumerate(rows):
        first.setdefault(row, number)
    return list(first.values())


@dataclass
class Predictions:
    """Each row's predicted and true labels, as ids into `label_names`, with its confidence.

    To bound the memory, texts are kept only in `sample` and for the most confident mistakes.
    """

    task: Task  # with the policy that applies
    label_names: list[str]  # the model's, and then any that it lacks
    predicted: list[tuple[int, ...]] = field(default_factory=list)
    references: list[tuple[int, ...]] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    unsure: list[bool] = field(default_factory=list)  # by the policy
    turned_away: list[bool] = field(default_factory=list)  # whatever their confidence
    # Each row's score for each label that the policy flags.
    watched_scores: dict[str, list[float]] = field(default_factory=dict)
    parents: list[str | None] = field(default_factory=list)
    surest_mistakes: list[tuple[int, Text]] = field(default_factory=list)  # with their rows
    lengths: Counter[int] = field(default_factory=Counter)  # the rows by their number of tokens
    identities: list[int] = field(default_factory=list)  # of the texts; copies share one
    sample: RowSample = field(default_factory=RowSample)

    @property
    def correct(self) -> np.ndarray:
        """A mask of the rows whose predicted labels are exactly the true ones."""
        return np.fromiter(map(operator.eq, self.predicted, self.references), bool)

    @property
    def answerable(self) -> np.ndarray:
        """A mask of the rows that a high confidence gets answered: in scope, and not flagged."""
        return ~np.array(self.turned_away, bool)

    def has_label(self, name: str, answered: bool = False) -> np.ndarray:
        """Return a mask of the rows that truly have a label, or with `answered` were given it."""
        label = self.label_names.index(name)
        return np.array([label in own for own in (self.predicted if answered else self.references)])

    def flagged(self, name: str) -> np.ndarray:
        """Return a mask of the rows that the policy flags for a label that must not be missed."""
        reaches = np.array(self.watched_scores[name]) >= self.task.flag_from[name]
        return np.asarray(reaches | self.has_label(name, answered=True))

    def with_policy(self, policy: Policy) -> Self:
        """Return the predictions under a policy that flags more, which turns more rows away."""
        found = replace(self, task=replace(self.task, policy=policy))
        turned_away = ~self.answerable
        for name in found.task.flag_from:
            turned_away |= found.flagged(name) & ~self.has_label(name, answered=True)
        return replace(found, turned_away=turned_away.tolist())

    def select(self, rows: Sequence[int]) -> Self:
        """Return the predictions for the rows with these numbers, without their texts."""

        def picked(values: list[Value]) -> list[Value]:
            """Return the items of a per-row list at the chosen rows. An empty list stays empty."""
            return [values[row] for row in rows] if values else []

        return replace(
            self,
            predicted=picked(self.predicted),
            references=picked(self.references),
            confidence=picked(self.confidence),
            unsure=picked(self.unsure),
            turned_away=picked(self.turned_away),
            watched_scores={name: picked(own) for name, own in self.watched_scores.items()},
            parents=picked(self.parents),
            identities=picked(self.identities),
            surest_mistakes=[],
        )

    def deduplicated(self) -> Self:
        """Return the predictions without duplicate rows, which must not narrow an interval."""
        if len(set(self.identities)) == len(self.identities):
            return self
        return self.select(first_of_copies(zip(self.identities, self.references, strict=True)))

    def evidence(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's confidence and whether it is correct, for testing a threshold.

        Duplicates, and rows that are turned away at any confidence, are left out.
        """
        distinct = self.deduplicated()
        answerable = distinct.answerable
        return np.array(distinct.confidence)[answerable], distinct.correct[answerable]

    def add(self, answers: Answers, rows: Iterable[tuple[Text, Label]]) -> None:
        """Append a batch of the model's answers, with the texts and true labels that they are for.

        The true labels must be spelled as the model's are. One that it lacks gets a new id.
        """
        self.confidence += answers.confidence.tolist()
        self.unsure += self.task.unsure(answers).tolist()
        self.turned_away += self.task.turned_away(answers).tolist()
        for name in self.task.flag_from:
            scores = answers.scores[:, self.task.labels.index(name)]
            self.watched_scores.setdefault(name, []).extend(scores.tolist())
        self.parents += self.task.parents(answers)
        self.lengths.update(answers.lengths.tolist())
        ids = {name: index for index, name in enumerate(self.label_names)}
        for (text, label), predicted in zip(rows, answers.predicted, strict=True):
            self.identities.append(identity_with_cells(self.sample.add(text, label), text))
            truth = (ids.setdefault(name, len(ids)) for name in names_in(label))
            self.references.append(tuple(sorted(truth)))
            self.predicted.append(tuple(predicted.nonzero()[0].tolist()))
        self.label_names = list(ids)


def predict_rows(
    scorer: Scorer, rows: Iterable[tuple[Text, Label]], task: Task | None = None, warn: bool = True
) -> Predictions:
    """Run a model over labelled rows. A label that the model lacks counts as wrong.

    Args:
        scorer: The model.
        rows: Texts with their labels.
        task: The scorer's task with another policy or none label, if its own should not apply.
        warn: Whether to warn of labels that the model lacks.
    """
    task = task or scorer.task
    found = Predictions(task, list(task.labels))
    labels = LabelSet([*task.labels, *filter(None, [task.none_label])])
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
        texts = [text for text, _ in chunk]
        first = len(found.references)
        found.add(scorer.answer(texts), ((text, labels.named(label)) for text, label in chunk))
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

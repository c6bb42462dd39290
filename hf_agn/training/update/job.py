"""The inputs of one update, and what follows from them."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from datasets import Dataset

from hf_agn.data.label_list import DescribedLabel
from hf_agn.data.stored_rows import read_rows
from hf_agn.evaluation.predictions import Predictions, predict_rows
from hf_agn.explaining.label_counts import is_pair, label_counts
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.configuration_base import ALL_ROWS
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.task import Task, Text, names_in
from hf_agn.training.corpus import ENOUGH_VALIDATION_ROWS, Corpus
from hf_agn.training.update.label_changes import LabelChanges, Renamed
from hf_agn.training.update.relabelling import relabelled

# These numbers were all set by hand. Rows cover the old labels if the labels that they have made up
# this share of the old rows.
COVERED_SHARE = 0.9
# A label is missing from rows in which it has less than this part of its old share.
FAIR_PART = 0.2
FEWEST_VALIDATION_ROWS = 20
TEXTS_FOR_A_LIKENESS = 32
# A new label borrows as many counts as this many rows have, from this many old labels.
BORROWED_ROWS = 20
LENDERS = 5
USUAL_LENGTH = 20  # in tokens


def old_rows_by_label(source: TorchScorer) -> np.ndarray:
    """Return how many rows of each label a model has learnt.

    A model without label means does not record that, so it is estimated from the counts.
    """
    model = source.model
    if model.label_means is not None:
        return np.asarray(model.label_means.rows.cpu())
    counts = label_counts(source)
    tokens = [counts.get(name, {}) for name in source.task.labels]
    if model.config.closing_tokens:  # Each row ends in one.
        closing = source.tokenizer("a")["input_ids"][-1]
        return np.array([own.get(closing, 0) for own in tokens])
    sizes = [sum(count for term, count in own.items() if not is_pair(term)) for own in tokens]
    return np.array([math.ceil(size / USUAL_LENGTH) for size in sizes])


def _rows_by_label(rows: Dataset) -> Counter[str]:
    """Count the rows that have each label."""
    return Counter(name for _, label in read_rows(rows) for name in names_in(label))


@dataclass(frozen=True)
class UpdateJob:
    """A source model, the changes to its labels, and the rows.

    The corpus has the kept labels first, and then the new ones.
    """

    source: TorchScorer
    changes: LabelChanges
    corpus: Corpus

    @property
    def kept(self) -> int:
        """The number of old labels that remain after any merges."""
        return len(self.changes.kept)

    @property
    def new_names(self) -> tuple[str, ...]:
        """The labels that the update adds."""
        return self.corpus.task.labels[self.kept :]

    @cached_property
    def old_rows(self) -> np.ndarray:
        """How many rows of each kept label the source has learnt."""
        return self.changes.combined(old_rows_by_label(self.source))

    @property
    def changes_labels(self) -> bool:
        """Whether the update adds or merges labels."""
        return bool(self.new_names) or self.changes.merges

    @property
    def renamed_source(self) -> Renamed:
        """The source as a scorer that answers under the new names."""
        return Renamed(self.source, self.changes)

    @cached_property
    def _given_rows(self) -> Counter[str]:
        """How many of the rows to learn from have each label."""
        return _rows_by_label(self.corpus.train)

    def _covers_old_labels(self, rows: Counter[str]) -> bool:
        """Return whether some rows, given as their number by label, represent the old labels.

        They do if the labels that have over a fifth of their old share made up 90% of the old rows.
        """
        found = np.array([rows[name] for name in self.changes.kept])
        old = self.old_rows if self.old_rows.any() else np.ones(self.kept)
        shares = old / old.sum()
        return bool(shares[found > FAIR_PART * shares * found.sum()].sum() >= COVERED_SHARE)

    @property
    def is_mixed(self) -> bool:
        """Whether the rows to learn from include a fair share of nearly all the old labels."""
        return self._covers_old_labels(self._given_rows)

    @cached_property
    def is_validated(self) -> bool:
        """Whether the validation rows are enough, and varied enough, to judge the old labels by.

        Nearly all old labels need a fair share of them. Fewer rows are enough if the same holds for
        the rows to learn from.
        """
        validation = self.corpus.validation
        fewest = FEWEST_VALIDATION_ROWS if self.is_mixed else ENOUGH_VALIDATION_ROWS
        return len(validation) >= fewest and self._covers_old_labels(_rows_by_label(validation))

    @property
    def validates_added_labels(self) -> bool:
        """Whether each label added since the drift baseline was taken has validation rows.

        If not, a baseline from those rows would make `drift` report that label's texts as a change.
        """
        baseline = self.task.baseline
        known = self.task.labels if baseline is None else baseline.answers
        return set(self.task.labels) <= {*known, *_rows_by_label(self.corpus.validation)}

    @property
    def labels_without_rows(self) -> list[str]:
        """The new labels that have too few rows for a network to learn them from."""
        return [name for name in self.new_names if self._given_rows[name] < MIN_TEXTS]

    @cached_property
    def before(self) -> Predictions:
        """The source's answers to the validation rows, under the new names."""
        return predict_rows(self.renamed_source, read_rows(self.corpus.validation), warn=False)

    @cached_property
    def task(self) -> Task:
        """The updated model's task: the source's, with the new labels and this update's data set.

        The source's column names stay, if it has any.
        """
        old = self.changes.applied_to(self.source.task)
        read = self.corpus.task
        return replace(
            old,
            labels=read.labels,
            thresholds=old.thresholds + old.kind.default_thresholds(len(self.new_names)),
            columns=old.columns if old.columns.text else read.columns,
            data_sets=read.data_sets,
            none_label=read.none_label,
            label_order=read.label_order,
        )

    @cached_property
    def wordings(self) -> list[list[str]]:
        """Each new label's name and description, as texts."""
        described = self.changes.descriptions
        return [DescribedLabel(name, described.get(name, "")).wordings for name in self.new_names]

    @cached_property
    def likenesses(self) -> np.ndarray:
        """How much each new label resembles each old one, `[new labels, source's labels]`.

        It is the source's mean scores for the label's name, description and first rows. For
        multi-label it is uniform.
        """
        labels = len(self.source.task.labels)
        if not (self.task.kind.is_exclusive and self.new_names):  # The labels do not compete.
            return np.full((len(self.new_names), labels), 1 / labels)
        named = zip(self.new_names, self.wordings, strict=True)
        texts: dict[str, list[Text]] = {name: list(own) for name, own in named}
        for text, label in read_rows(self.corpus.train):
            if (
                isinstance(label, str)
                and label in texts
                and len(texts[label]) < TEXTS_FOR_A_LIKENESS
            ):
                texts[label].append(text)
        return np.array([self.source.answer(own).scores.mean(0) for own in texts.values()])

    def _loans(self, likeness: np.ndarray) -> dict[str, float]:
        """Return the share of each old label's counts that a new label borrows, by old name.

        A new label has few counts, so it borrows about 20 rows' worth from the five labels that it
        resembles most, or for multi-label from all rows together.

        Args:
            likeness: The source's mean scores for the new label's texts, `[kept labels]`.
        """
        rows = self.old_rows.clip(min=BORROWED_ROWS)
        if not self.task.kind.is_exclusive:
            return {ALL_ROWS: BORROWED_ROWS / float(rows.sum())}
        lenders = np.argsort(-likeness * (self.old_rows > 0))[:LENDERS]
        parts = BORROWED_ROWS * likeness[lenders] / likeness[lenders].sum() / rows[lenders]
        names = (self.changes.kept[label] for label in lenders)
        return dict(zip(names, parts.round(8).tolist(), strict=True))

    def starting_model(self) -> BaseClassifier:
        """Return a copy of the source with its labels changed, before it learns the new rows."""
        model = relabelled(self.source.model, self.changes, self.task, self.likenesses)
        if self.new_names and model.term_statistics is not None:
            likenesses = zip(self.new_names, self.changes.combined(self.likenesses), strict=True)
            loans = {name: self._loans(likeness) for name, likeness in likenesses}
            model.config.borrowed_counts = (model.config.borrowed_counts or {}) | loans
        return model

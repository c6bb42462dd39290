"""What one update has to work with."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from datasets import Dataset

from hf_agn.data.stored_rows import read_rows
from hf_agn.evaluation.predictions import Predictions, predict_rows
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.configuration_base import ALL_ROWS
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.statistics.adding import drop_rare_terms
from hf_agn.task import USUAL_THRESHOLD, Task, Text, names_in
from hf_agn.training.corpus import ENOUGH_VALIDATION_ROWS, Corpus
from hf_agn.training.frozen_layers import working_copy
from hf_agn.training.update.label_changes import LabelChanges, Renamed
from hf_agn.training.update.made_up_rows import old_rows_by_label
from hf_agn.training.update.new_labels import NewLabel, new_label
from hf_agn.training.update.relabelling import relabelled

# Rows cover the old labels if those that they have made up this share of the old rows.
COVERED_SHARE = 0.9
# A label is missing from rows in which it has less than this part of its old share.
FAIR_PART = 0.2
FAST_GROWTH = 0.1
FEWEST_VALIDATION_ROWS = 20
TEXTS_FOR_A_LIKENESS = 32
# A new label borrows as many counts as this many rows have, from this many old labels.
BORROWED_ROWS, LENDERS = 20, 5


def _rows_by_label(rows: Dataset) -> Counter[str]:
    return Counter(name for _, label in read_rows(rows) for name in names_in(label))


@dataclass(frozen=True)
class UpdateJob:
    """The corpus has the kept labels first, and then the new ones."""

    source: TorchScorer
    changes: LabelChanges
    corpus: Corpus

    @property
    def kept(self) -> int:
        return len(self.changes.kept)

    @property
    def new_names(self) -> tuple[str, ...]:
        return self.corpus.task.labels[self.kept :]

    @cached_property
    def old_rows(self) -> np.ndarray:
        """For each kept label."""
        return self.changes.combined(old_rows_by_label(self.source.model, self.source.tokenizer))

    @property
    def is_new(self) -> np.ndarray:
        return np.arange(len(self.corpus.task.labels)) >= self.kept

    @cached_property
    def _given_rows(self) -> Counter[str]:
        return _rows_by_label(self.corpus.train)

    def _of_kept_labels(self, rows: Counter[str]) -> np.ndarray:
        return np.array([rows[name] for name in self.changes.kept])

    @cached_property
    def grown_labels(self) -> np.ndarray:
        """A mask of the kept labels that get far more than their share of the new rows."""
        found, old = self._of_kept_labels(self._given_rows), self.old_rows.clip(min=1)
        grown = found / old > FAST_GROWTH + 2 * found.sum() / old.sum()
        return np.asarray(grown & (found >= MIN_TEXTS))

    def _covers_old_labels(self, rows: Counter[str]) -> bool:
        found = self._of_kept_labels(rows)
        old = self.old_rows if self.old_rows.any() else np.ones(self.kept)
        shares = old / old.sum()
        return bool(shares[found > FAIR_PART * shares * found.sum()].sum() >= COVERED_SHARE)

    @property
    def is_mixed(self) -> bool:
        """Whether the rows to learn from cover the old labels."""
        return self._covers_old_labels(self._given_rows)

    @property
    def pruned_source(self) -> TorchScorer:
        """An older model loses its rare terms in any update. It knows made-up rows by them."""
        if not self.source.model.config.has_rare_terms:
            return self.source
        model = working_copy(self.source.model)
        drop_rare_terms(model)
        return TorchScorer(model, self.source.tokenizer)

    @cached_property
    def is_validated(self) -> bool:
        """Whether the validation rows speak for the old labels. A few do only after mixed rows."""
        validation = self.corpus.validation
        fewest = FEWEST_VALIDATION_ROWS if self.is_mixed else ENOUGH_VALIDATION_ROWS
        return len(validation) >= fewest and self._covers_old_labels(_rows_by_label(validation))

    @property
    def rows_of_new_labels(self) -> dict[str, int]:
        return {name: self._given_rows[name] for name in self.new_names}

    @property
    def labels_without_rows(self) -> list[str]:
        """The new labels that have too few rows for a network to learn them from."""
        return [name for name, rows in self.rows_of_new_labels.items() if rows < MIN_TEXTS]

    @cached_property
    def before(self) -> Predictions:
        """The source's answers to the validation rows, under the new names."""
        rows = read_rows(self.corpus.validation)
        return predict_rows(Renamed(self.source, self.changes), rows, warn=False)

    @cached_property
    def task(self) -> Task:
        """That of the updated model. It keeps the columns that the source remembers."""
        old, read = self.changes.applied_to(self.source.task), self.corpus.task
        thresholds = old.thresholds
        if old.multi_label:
            thresholds += (USUAL_THRESHOLD,) * len(self.new_names)
        return replace(
            old,
            labels=read.labels,
            thresholds=thresholds,
            columns=old.columns if old.columns.text else read.columns,
            data_sets=read.data_sets,
            none_label=read.none_label,
        )

    @cached_property
    def new_labels(self) -> list[NewLabel]:
        texts: dict[str, list[Text]] = {name: [] for name in self.new_names}
        for text, label in read_rows(self.corpus.train) if texts else ():
            for name in texts.keys() & names_in(label):
                if len(texts[name]) < TEXTS_FOR_A_LIKENESS:
                    texts[name].append(text)
        return [
            new_label(self.source, place, name, self.changes.descriptions.get(name, ""), own)
            for place, (name, own) in enumerate(texts.items(), start=self.kept)
        ]

    @property
    def likenesses(self) -> np.ndarray:
        """`[new labels, the source's labels]`."""
        found = [label.likeness for label in self.new_labels]
        return np.array(found).reshape(len(found), len(self.source.task.labels))

    def _loans(self, likeness: np.ndarray) -> dict[str, float]:
        """The part of each old label's counts that a new one borrows."""
        rows = self.old_rows.clip(min=BORROWED_ROWS)
        if self.source.task.multi_label:
            return {ALL_ROWS: BORROWED_ROWS / float(rows.sum())}
        lenders = np.argsort(-likeness * (self.old_rows > 0))[:LENDERS]
        parts = BORROWED_ROWS * likeness[lenders] / likeness[lenders].sum() / rows[lenders]
        names = (self.changes.kept[label] for label in lenders)
        return dict(zip(names, parts.round(8).tolist(), strict=True))

    def starting_model(self) -> BaseClassifier:
        """A copy of the source with the new labels, which has learnt nothing yet."""
        model = relabelled(self.source.model, self.changes, self.task, self.likenesses)
        if self.new_names and model.term_statistics is not None:
            likenesses = zip(self.new_names, self.changes.combined(self.likenesses), strict=True)
            loans = {name: self._loans(likeness) for name, likeness in likenesses}
            model.config.borrowed_counts = (model.config.borrowed_counts or {}) | loans
        return model

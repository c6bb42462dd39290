"""What a model is for: its labels, its columns, and how its scores become an answer."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from hf_agn.errors import InputError
from hf_agn.results import Prediction
from hf_agn.task.baseline import Baseline
from hf_agn.task.features import Feature
from hf_agn.task.kinds import SINGLE_LABEL, Kind
from hf_agn.task.levels import Levels
from hf_agn.task.nesting import LabelHierarchy
from hf_agn.task.policy import Policy, check_share
from hf_agn.task.rows import BLANK, Label, Text, is_empty
from hf_agn.task.stored import DataSet, StoredTask, invalid_field, parse_field, to_json_value


@dataclass(frozen=True)
class Columns:
    """The columns that a model's training rows were read from, as far as they are known."""

    text: tuple[str, ...] = ()
    pair: str | None = None
    label: str | None = None
    group: str | None = None
    html_to_text: bool = False  # Models from 0.2.0 and earlier were trained on the markup itself.
    features: tuple[Feature, ...] = ()

    @property
    def feature_names(self) -> list[str]:
        """The names of the feature columns."""
        return [feature.name for feature in self.features]

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], group: str | None = None) -> Self:
        """Read the columns from a config's or a manifest's fields, and add the group column.

        The code in a folder that an older version saved lacks the later fields.
        """
        features = stored.get("feature_columns") or []
        return cls(
            text=tuple(stored["text_columns"] or ()),
            pair=stored["text_pair_column"],
            label=stored["label_column"],
            group=group,
            html_to_text=stored.get("html_to_text", False),
            features=parse_field("feature_columns", features, tuple[Feature, ...]),
        )


class Answers(NamedTuple):
    """A model's answers for some texts, as arrays with a row for each text."""

    scores: np.ndarray  # [texts, labels]
    predicted: np.ndarray  # [texts, labels], True for each label of the answer
    confidence: np.ndarray  # [texts]: how likely the answer is to be right
    lengths: np.ndarray  # [texts], in tokens
    familiarity: np.ndarray  # [texts], NaN from a model that cannot tell

    def with_empty_texts_unfamiliar(self, texts: Sequence[Text]) -> Self:
        """Set each empty text's familiarity to 0, in place, and return these answers.

        Having no unknown word, an empty text could otherwise seem perfectly familiar.
        """
        for row in itertools.compress(itertools.count(), map(is_empty, texts)):
            self.familiarity[row] *= 0  # NaN stays.
        return self


@dataclass(frozen=True)
class Task:
    """A model's labels, what it was trained on, and the rules that turn scores into answers.

    Attributes:
        labels: The label names, in the order of their ids.
        kind: Single-label or multi-label.
        thresholds: The score that each label of a multi-label task needs.
        columns: The columns of the training rows.
        data_sets: A record of each set of rows that the model was trained on.
        none_label: The label that means "none of these", for out-of-scope texts.
        policy: Which answers are marked `unsure`.
        strangeness_quantiles: The validation rows' outlier scores at evenly spaced quantiles, in
            ascending order. They turn an outlier score into a familiarity.
        baseline: A summary of the validation answers, for `drift`.
        label_order: For ordered labels, their names from the lowest level to the highest.
    """

    labels: tuple[str, ...]
    kind: Kind = SINGLE_LABEL
    thresholds: tuple[float, ...] = ()
    columns: Columns = Columns()
    data_sets: tuple[DataSet, ...] = ()
    none_label: str | None = None
    policy: Policy | None = None
    strangeness_quantiles: tuple[float, ...] = ()
    baseline: Baseline | None = None
    label_order: tuple[str, ...] = ()

    @classmethod
    def from_stored(
        cls,
        labels: Sequence[str],
        kind: Kind,
        thresholds: Sequence[float] | None,
        stored: Mapping[str, Any],
    ) -> Self:
        """Build a task from saved fields. Raise a `ValueError` if one of them is invalid.

        Args:
            labels: The label names, in the order of their ids.
            kind: Single-label or multi-label.
            thresholds: One for each label of a multi-label task, or `None` for the defaults.
            stored: A config's or a manifest's fields, which include those of `StoredTask`.
        """
        fields = {
            name: parse_field(name, stored[name], annotation)
            for name, annotation in SHARED_FIELDS.items()
            if stored[name] is not None
        }
        groups = [data_set["group_column"] for data_set in fields.get("data_sets", ())]
        columns = Columns.from_stored(stored, next(filter(None, reversed(groups)), None))
        thresholds = tuple(thresholds or kind.default_thresholds(len(labels)))
        task = cls(tuple(labels), kind, thresholds, columns, **fields)
        if task.label_order and not (kind.is_exclusive and set(task.label_order) & set(labels)):
            raise invalid_field("label_order")
        if not task.flag_from.keys() <= set(labels):
            raise invalid_field("policy")
        return task

    def stored(self) -> dict[str, Any]:
        """Return the task as JSON values for `config.json` or `export.json`.

        They hold its columns, data sets, policy and so on, but not its labels and thresholds.
        """
        values = {name: getattr(self, name) for name in SHARED_FIELDS}
        stored = StoredTask(
            text_columns=list(self.columns.text) or None,
            text_pair_column=self.columns.pair,
            label_column=self.columns.label,
            html_to_text=self.columns.html_to_text,
            feature_columns=to_json_value(self.columns.features) or None,
            **{name: to_json_value(value) for name, value in values.items() if value != ()},
        )
        return vars(stored)

    def with_thresholds(self, min_confidence: float | None, min_familiarity: float | None) -> Self:
        """Return the task with these thresholds in its policy. `None` keeps the policy's own.

        Giving either drops the policy's promised accuracy.
        """
        if min_confidence is None and min_familiarity is None:
            return self
        check_share(min_confidence, "--min-confidence")
        check_share(min_familiarity, "--min-familiarity")
        if min_familiarity and not self.strangeness_quantiles:
            raise InputError(
                "This model gives no familiarity, so --min-familiarity cannot apply. Leave it out, "
                "or train the model again."
            )
        policy = replace(self.policy or Policy(), accuracy=None)
        if min_confidence is not None:
            policy = replace(policy, min_confidence=min_confidence, per_label=None)
        if min_familiarity is not None:
            policy = replace(policy, min_familiarity=min_familiarity)
        return replace(self, policy=policy)

    def without_promise(self) -> Self:
        """Return the task without its policy's promised accuracy, for a model that changed."""
        return self if self.policy is None else replace(self, policy=self.policy.without_promise())

    @property
    def multi_label(self) -> bool:
        """Whether the task is multi-label, for options and JSON results."""
        return not self.kind.is_exclusive

    @property
    def may_be_unsure(self) -> bool:
        """Whether predictions say if they are `unsure`, which takes a policy or a none label."""
        return self.policy is not None or self.none_label is not None

    @property
    def has_pairs(self) -> bool:
        """Whether the model was trained on pairs of texts."""
        return self.columns.pair is not None

    def data_set(self, digest: str | None) -> DataSet | None:
        """Return the model's record of training on the data set with this digest, or `None`.

        Of several records, it is the one with most training rows.
        """
        found = (data_set for data_set in self.data_sets if data_set["digest"] == digest)
        return max(found, key=lambda data_set: data_set["training_rows"], default=None)

    @functools.cached_property
    def _familiarity_scale(self) -> tuple[np.ndarray, np.ndarray]:
        """The outlier score's quantiles, and the familiarity at each, which falls from 1 to 0."""
        quantiles = np.array(self.strangeness_quantiles, dtype=float)
        return quantiles, np.linspace(1, 0, len(quantiles))

    def _familiarity(self, outlier_scores: np.ndarray | None, texts: int) -> np.ndarray:
        """Turn outlier scores into familiarities, by their rank among the validation rows'.

        A model that gives no familiarity gets an array of `texts` NaNs.
        """
        if outlier_scores is None or not self.strangeness_quantiles:
            return np.full(texts, np.nan)
        familiarity: np.ndarray = np.interp(outlier_scores, *self._familiarity_scale)
        return familiarity

    def answers(
        self, scores: np.ndarray, lengths: np.ndarray, outlier_scores: np.ndarray | None = None
    ) -> Answers:
        """Decide each text's labels, confidence and familiarity.

        Args:
            scores: `[texts, labels]` calibrated scores.
            lengths: Each text's length in tokens.
            outlier_scores: Each text's outlier score, if the model gives one.
        """
        familiarity = self._familiarity(outlier_scores, len(scores))
        predicted, confidence = self.kind.decide(scores, self.thresholds)
        return Answers(scores, predicted, confidence, lengths, familiarity)

    def out_of_scope(self, answers: Answers) -> np.ndarray:
        """Return which texts are out of scope: too unfamiliar, or given the none label."""
        found = answers.familiarity < (self.policy or Policy()).min_familiarity
        if self.none_label in self.labels:
            found |= answers.predicted[:, self.labels.index(self.none_label)]
        elif self.none_label == BLANK:
            found |= ~answers.predicted.any(1)
        return np.asarray(found)

    @property
    def flag_from(self) -> dict[str, float]:
        """The score from which a text is flagged, for each label that must not be missed."""
        return (self.policy and self.policy.flag_from) or {}

    def flagged(self, answers: Answers) -> np.ndarray:
        """Return `[texts, labels]` booleans: which must-not-miss labels each text may have.

        That is so where the label's score reaches its threshold, and where it is the answer.
        """
        needed = np.array([self.flag_from.get(label, np.nan) for label in self.labels])
        return np.asarray((answers.scores >= needed) | (answers.predicted & ~np.isnan(needed)))

    def turned_away(self, answers: Answers) -> np.ndarray:
        """Return which texts go to a person however confident the answer is.

        They are out of scope, or flagged for a label that is not in their answer.
        """
        found = self.out_of_scope(answers)
        if self.flag_from:
            found |= (self.flagged(answers) & ~answers.predicted).any(1)
        return found

    def unsure(self, answers: Answers) -> np.ndarray:
        """Return which texts should go to a person: turned away, or with too low a confidence."""
        policy = self.policy or Policy()
        needed = np.array(policy.min_confidence)
        if policy.per_label is not None:
            by_label = np.array([policy.per_label.get(label, np.inf) for label in self.labels])
            needed = by_label[answers.predicted.argmax(1)]
        return np.asarray(self.turned_away(answers) | (answers.confidence.astype(float) < needed))

    @functools.cached_property
    def levels(self) -> Levels:
        """The place and the value of each ordered label. It is empty if they have no order."""
        return Levels(self.label_order)

    @functools.cached_property
    def nesting(self) -> LabelHierarchy:
        """The hierarchy of nested labels. Its depth is 1 if none are nested."""
        return LabelHierarchy(self.labels)

    @property
    def gives_parents(self) -> bool:
        """Whether an unsure answer may fall back on a broader label, as `a > b` does on `a`."""
        return self.policy is not None and self.kind.is_exclusive and self.nesting.depth > 1

    def parents(self, answers: Answers) -> list[str | None]:
        """Return a broader label for each unsure answer, as `a` for `a > b`, and else `None`.

        It is the narrowest parent whose labels' summed scores reach both the policy's confidence
        and its promised accuracy. Sure answers and out-of-scope texts get none.
        """
        found: list[str | None] = [None] * len(answers.scores)
        if self.policy is not None and self.gives_parents:
            rows = np.flatnonzero(self.unsure(answers) & ~self.turned_away(answers))
            needed = max(self.policy.min_confidence, self.policy.accuracy or 0)
            for row, name in zip(
                rows, self.nesting.confident_ancestors(answers.scores[rows], needed), strict=True
            ):
                found[row] = name
        return found

    def label_of(self, predicted: np.ndarray) -> Label:
        """Turn one text's booleans by label into the label's name, or for multi-label a list."""
        names = [self.labels[label] for label in np.flatnonzero(predicted)]
        return self.kind.label(names)

    def prediction_keys(self, top_k: int | None, all_scores: bool = False) -> list[str]:
        """Return the keys that this model's predictions have, in order.

        `top_k` adds `top`, and `all_scores` adds `label_scores`.
        """
        is_there = {
            "top": top_k is not None,
            "unsure": self.may_be_unsure,
            "familiarity": True,
            "parent": self.gives_parents,
            "expected": bool(self.label_order),
            "flagged": bool(self.flag_from),
            "label_scores": all_scores,
        }
        return [*self.kind.answer_keys, *filter(is_there.__getitem__, is_there)]

    def predictions(
        self, answers: Answers, top_k: int | None = None, all_scores: bool = False
    ) -> list[Prediction]:
        """Turn arrays of answers into the dicts that `predict` returns, one for each text.

        `top_k` adds that many of the best labels, and `all_scores` every label's score.
        """
        scores = answers.scores
        found = self.kind.predictions(self.labels, scores, answers.predicted)
        if top_k is not None:
            ranked = np.argsort(-scores, axis=1, kind="stable")[:, :top_k].tolist()
            for prediction, row, top in zip(found, scores, ranked, strict=True):
                prediction["top"] = [{"label": self.labels[i], "score": float(row[i])} for i in top]
        if self.may_be_unsure:
            for prediction, unsure in zip(found, self.unsure(answers).tolist(), strict=True):
                prediction["unsure"] = unsure
        familiarities = answers.familiarity.tolist()
        for prediction, familiarity in zip(found, familiarities, strict=True):
            prediction["familiarity"] = familiarity if self.strangeness_quantiles else None
        if self.gives_parents:
            for prediction, parent in zip(found, self.parents(answers), strict=True):
                prediction["parent"] = parent
        if self.label_order:
            expected = self.levels.expected(self.labels, scores).tolist()
            for prediction, level in zip(found, expected, strict=True):
                prediction["expected"] = level
        if self.flag_from:
            for prediction, flags in zip(found, self.flagged(answers).tolist(), strict=True):
                prediction["flagged"] = list(itertools.compress(self.labels, flags))
        if all_scores:
            names = self.levels.sorted(self.labels)
            rows = scores[:, list(map(self.labels.index, names))].tolist()
            for prediction, row in zip(found, rows, strict=True):
                prediction["label_scores"] = dict(zip(names, row, strict=True))
        return found


# The types of the fields that `Task` and `StoredTask` have under one name.
SHARED_FIELDS = {
    name: annotation
    for name, annotation in Task.__annotations__.items()
    if name in StoredTask.__annotations__
}

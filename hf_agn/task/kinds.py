"""The kinds of task, single-label and multi-label. Each turns scores into answers.

`task.kind` is one of these objects. `hf_agn/models/kinds.py` has their torch counterparts, which
turn logits into the loss and the scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hf_agn.results import Prediction
from hf_agn.task.rows import Label

DEFAULT_THRESHOLD = 0.5  # where a label is as likely as not
# With fewer rows than this, a label's own best threshold is mostly noise. It was not tuned.
ROWS_FOR_OWN_THRESHOLD = 50


@dataclass(frozen=True)
class SingleLabel:
    """Single-label classification: a text gets the label with the highest score."""

    problem_type = None  # as a `transformers` config has it
    is_exclusive = True  # whether one label rules the others out
    answer_keys = ("label", "score")
    right_answer = "the right label"
    headline_metric = "accuracy"
    f1_metrics = ("macro_f1",)
    merge_scores = np.add  # gives the score of merged labels

    def label(self, names: Sequence[str]) -> Label:
        """Return a row's label, which is the first of `names`."""
        return names[0]

    def targets(self, multi_hot: np.ndarray) -> np.ndarray:
        """Turn `[rows, labels]` booleans into each row's label id, for the `labels` column."""
        return np.asarray(multi_hot.argmax(1))

    def default_thresholds(self, labels: int) -> tuple[float, ...]:
        """Return no thresholds, since the highest score wins."""
        return ()

    def choose_thresholds(
        self, scores: np.ndarray, truth: np.ndarray, each_label: bool = True
    ) -> tuple[float, ...]:
        """Return no thresholds, whatever the validation rows say."""
        return ()

    def decide(
        self, scores: np.ndarray, thresholds: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the answers as `[texts, labels]` booleans, and the chance that each is right."""
        predicted = np.zeros(scores.shape, bool)
        best = np.arange(len(scores)), scores.argmax(1)
        predicted[best] = True
        return predicted, scores[best]

    def predictions(
        self, labels: Sequence[str], scores: np.ndarray, predicted: np.ndarray
    ) -> list[Prediction]:
        """Return `{"label": name, "score": probability}` for each text's top label."""
        best = zip(scores.argmax(1).tolist(), scores.max(1, initial=0).tolist(), strict=True)
        return [{"label": labels[label], "score": score} for label, score in best]

    def log_odds(self, scores: np.ndarray, label: int) -> np.ndarray:
        """Return each text's log odds of one label, from `[texts, labels]` probabilities.

        Unlike a probability, they still show small changes near 1.
        """
        scores = scores.astype(float)
        against = np.delete(scores, label, axis=1).sum(1).clip(min=1e-30)
        return np.asarray(np.log(scores[:, label].clip(min=1e-30)) - np.log(against))

    def soften(self, scores: np.ndarray, temperature: float) -> np.ndarray:
        """Return probabilities flattened by a distillation temperature, to show the runners-up."""
        logits = np.log(scores.clip(min=1e-30)) / temperature
        weights = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(weights / weights.sum(1, keepdims=True))


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """Return the threshold with the best F1 for some scores and their true booleans.

    It lies halfway between two scores, so that no rounding flips an answer.
    """
    order = np.argsort(-scores, axis=None, kind="stable")
    ranked = scores.ravel()[order]
    hits = truth.ravel()[order].cumsum()
    if hits[-1] == 0:
        return DEFAULT_THRESHOLD
    below = np.append(ranked[1:], 0)
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    best = np.where(ranked > below, f1, -1).argmax()
    return float(ranked[best] + below[best]) / 2


@dataclass(frozen=True)
class MultiLabel:
    """Multi-label classification: a text gets each label whose score reaches its threshold."""

    problem_type = "multi_label_classification"
    is_exclusive = False
    answer_keys = ("labels", "scores")
    right_answer = "exactly the right labels"
    headline_metric = "micro_f1"
    f1_metrics = ("micro_f1", "macro_f1")
    merge_scores = np.maximum

    def label(self, names: Sequence[str]) -> Label:
        """Return a row's label, which for multi-label is the list of all its `names`."""
        return list(names)

    def targets(self, multi_hot: np.ndarray) -> np.ndarray:
        """Turn `[rows, labels]` booleans into zeros and ones, for the `labels` column."""
        return multi_hot.astype(np.int8)

    def default_thresholds(self, labels: int) -> tuple[float, ...]:
        """Return a threshold of 0.5 for each of so many labels, for use before calibration."""
        return (DEFAULT_THRESHOLD,) * labels

    def choose_thresholds(
        self, scores: np.ndarray, truth: np.ndarray, each_label: bool = True
    ) -> tuple[float, ...]:
        """Return each label's threshold with the best F1 on some validation rows.

        One shared threshold, the best for micro F1, serves the labels too rare for their own.

        Args:
            scores: `[rows, labels]` scores.
            truth: `[rows, labels]` booleans.
            each_label: If false, every label gets the shared threshold.
        """
        shared = best_threshold(scores, truth)
        has_own = each_label & (truth.sum(0) >= ROWS_FOR_OWN_THRESHOLD)
        return tuple(
            best_threshold(scores[:, label], truth[:, label]) if has_own[label] else shared
            for label in range(scores.shape[1])
        )

    def decide(
        self, scores: np.ndarray, thresholds: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the answers as `[texts, labels]` booleans, and the chance that each is right."""
        predicted = scores >= np.array(thresholds)
        return predicted, np.where(predicted, scores, 1 - scores).prod(1)

    def predictions(
        self, labels: Sequence[str], scores: np.ndarray, predicted: np.ndarray
    ) -> list[Prediction]:
        """Return `{"labels": names, "scores": probabilities}` for each text's predicted labels.

        The likeliest comes first.
        """
        found: list[Prediction] = []
        for own_scores, own in zip(scores, predicted, strict=True):
            ids = sorted(np.flatnonzero(own).tolist(), key=own_scores.__getitem__, reverse=True)
            found.append({"labels": [labels[i] for i in ids], "scores": own_scores[ids].tolist()})
        return found

    def log_odds(self, scores: np.ndarray, label: int) -> np.ndarray:
        """Return each text's log odds of one label, from `[texts, labels]` probabilities.

        Unlike a probability, they still show small changes near 1.
        """
        own = scores[:, label].astype(float)
        return np.asarray(np.log(own.clip(min=1e-30)) - np.log((1 - own).clip(min=1e-7)))

    def soften(self, scores: np.ndarray, temperature: float) -> np.ndarray:
        """Return the scores as they are. A temperature would let the absent labels dominate."""
        return scores


Kind = SingleLabel | MultiLabel
SINGLE_LABEL = SingleLabel()
MULTI_LABEL = MultiLabel()


def kind_for(multi_label: bool) -> Kind:
    """Return the multi-label kind of task if `multi_label`, and else the single-label one."""
    return MULTI_LABEL if multi_label else SINGLE_LABEL

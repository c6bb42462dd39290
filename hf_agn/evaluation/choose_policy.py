"""Choosing, on labelled rows, the policy that answers the most and keeps an accuracy."""

import logging
from dataclasses import replace

import numpy as np

from hf_agn.errors import InputError, listing
from hf_agn.evaluation.bounds import lowest_safe_confidence, rows_needed
from hf_agn.evaluation.predictions import Predictions
from hf_agn.policy import Policy
from hf_agn.task import shown

logger = logging.getLogger(__name__)


def _refusal(correct: np.ndarray, accuracy: float, per_label: bool) -> InputError:
    """`correct` is of the rows that could be answered, or of the label with most such rows."""
    needed = rows_needed(1 - accuracy)
    each = " of each label" if per_label else ""
    if len(correct) < needed:
        cause = (
            f"It takes at least {needed:,} answered rows{each}, and more if any is wrong. Here "
            f"{'at most ' if per_label else ''}{len(correct):,} could be answered"
        )
    else:
        cause = (
            f"Even the surest answers are too often wrong. It takes {needed:,} right "
            f"answers{each} with no mistake among them, and more for each mistake"
        )
    return InputError(
        f"These rows cannot show an accuracy of {100 * accuracy:g}%, so nothing was written. "
        f"{cause}. Give more rows, or a lower --accuracy."
    )


def rows_by_answer(predictions: Predictions) -> dict[str, np.ndarray]:
    """For a model with one label to a row. The none label is never answered, and is left out."""
    task, answers = predictions.task, np.array(predictions.predicted)[:, 0]
    return {
        name: np.flatnonzero(answers == label)
        for label, name in enumerate(task.labels)
        if name != task.none_label
    }


def _for_each_label(predictions: Predictions, accuracy: float) -> dict[str, float]:
    confidence, correct = np.array(predictions.confidence), predictions.correct
    answerable = predictions.answerable
    by_answer = {name: rows[answerable[rows]] for name, rows in rows_by_answer(predictions).items()}
    cuts = {
        name: lowest_safe_confidence(confidence[rows], correct[rows], accuracy)
        for name, rows in by_answer.items()
    }
    found = {name: cut for name, cut in cuts.items() if cut is not None}
    if not found:
        raise _refusal(correct[max(by_answer.values(), key=len)], accuracy, per_label=True)
    if unproved := [shown(name) for name in cuts if name not in found]:
        logger.warning(
            f"These labels will always be unsure, since the rows cannot show that accuracy for "
            f"them: {listing(unproved)}. Each needs at least {rows_needed(1 - accuracy):,} "
            "answered rows, and more if any is wrong."
        )
    return found


def choose_policy(predictions: Predictions, accuracy: float, per_label: bool) -> Policy:
    """Add confidences to the policy under which the rows were predicted."""
    policy = replace(predictions.task.policy or Policy(), accuracy=accuracy)
    if per_label:
        cuts = _for_each_label(predictions, accuracy)
        return replace(policy, min_confidence=min(cuts.values()), per_label=cuts)
    answerable = predictions.answerable
    correct = predictions.correct[answerable]
    cut = lowest_safe_confidence(np.array(predictions.confidence)[answerable], correct, accuracy)
    if cut is None:
        raise _refusal(correct, accuracy, per_label=False)
    return replace(policy, min_confidence=cut, per_label=None)

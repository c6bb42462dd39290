"""Choosing, on labelled rows, the thresholds that answer the most texts at a given accuracy."""

import logging
from dataclasses import replace

import numpy as np

from hf_agn.errors import InputError, listing
from hf_agn.evaluation.bounds import highest_safe_accuracy, lowest_safe_confidence, rows_needed
from hf_agn.evaluation.predictions import Predictions
from hf_agn.task import shown
from hf_agn.task.policy import Policy

logger = logging.getLogger(__name__)


def _refusal(groups: list[Predictions], accuracy: float, per_label: bool) -> InputError:
    """Return an error that says why no threshold passes, and for which accuracy one would.

    Args:
        groups: With `per_label`, the rows of each predicted label. Otherwise one group of all.
        accuracy: The accuracy that was asked for.
        per_label: Whether each label had to reach that accuracy on its own.
    """
    evidence = [group.evidence() for group in groups]
    rows = max(len(correct) for _, correct in evidence)
    needed = rows_needed(1 - accuracy)
    if rows < needed:
        each = " of each label" if per_label else ""
        at_most = "at most " if per_label else ""
        cause = (
            f"It takes at least {needed:,} answered rows{each}, and more if any is wrong. Here "
            f"{at_most}{rows:,} could be answered"
        )
    else:
        cause = "Even the most confident answers are too often wrong for so few rows to show it"
    if any(group.deduplicated() is not group for group in groups):
        cause += ", as copies of a row count once"
    best = max(highest_safe_accuracy(*group, below=accuracy) for group in evidence)
    if best == 0:
        way_out = "They can show no accuracy at all. Give more rows, and check their labels."
    else:
        way_out = (
            f"They can promise {100 * best:g}%{' for some label' if per_label else ''}: pass "
            f"--accuracy {best:g}, or give more rows."
        )
    return InputError(
        f"These rows cannot show an accuracy of {100 * accuracy:g}%, so nothing was written. "
        f"{cause}. {way_out}"
    )


def rows_by_answer(predictions: Predictions) -> dict[str, np.ndarray]:
    """Return the numbers of the rows that a single-label model assigns to each label.

    The none label is never answered, and is left out.
    """
    task = predictions.task
    answers = np.array(predictions.predicted)[:, 0]
    return {
        name: np.flatnonzero(answers == label)
        for label, name in enumerate(task.labels)
        if name != task.none_label
    }


def _for_each_label(predictions: Predictions, accuracy: float) -> dict[str, float]:
    """Return, by predicted label, the lowest confidence threshold shown to keep `accuracy`.

    Labels without one are left out, with a warning. If none has one, it raises an `InputError`.
    """
    by_answer = {
        name: predictions.select(rows.tolist())
        for name, rows in rows_by_answer(predictions).items()
    }
    cuts = {
        name: lowest_safe_confidence(*rows.evidence(), accuracy) for name, rows in by_answer.items()
    }
    found = {name: cut for name, cut in cuts.items() if cut is not None}
    if not found:
        raise _refusal(list(by_answer.values()), accuracy, per_label=True)
    if without_promise := [shown(name) for name in cuts if name not in found]:
        logger.warning(
            f"These labels will always be unsure, since the rows cannot show that accuracy for "
            f"them: {listing(without_promise)}. Each needs at least {rows_needed(1 - accuracy):,} "
            "answered rows, and more if any is wrong."
        )
    return found


def choose_policy(predictions: Predictions, accuracy: float, per_label: bool) -> Policy:
    """Return a policy with the lowest confidence thresholds that are shown to keep `accuracy`.

    Its other settings are those under which the predictions were made.

    It raises an `InputError` if the rows support no threshold.

    Args:
        predictions: The model's answers to rows that it was not trained on.
        accuracy: The accuracy that the answered rows must keep.
        per_label: Whether each label gets its own threshold, and must keep the accuracy alone.
    """
    policy = replace(predictions.task.policy or Policy(), accuracy=accuracy)
    if per_label:
        cuts = _for_each_label(predictions, accuracy)
        return replace(policy, min_confidence=min(cuts.values()), per_label=cuts)
    cut = lowest_safe_confidence(*predictions.evidence(), accuracy)
    if cut is None:
        raise _refusal([predictions], accuracy, per_label=False)
    return replace(policy, min_confidence=cut, per_label=None)

"""Choosing, on validation rows, the confidence below which a cascade asks its teacher."""

import logging

import numpy as np

from hf_agn.evaluation.bounds import most_errors, ranking, rows_needed
from hf_agn.evaluation.measures.accuracy import wilson
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import CascadeResult

logger = logging.getLogger(__name__)

ALWAYS_FALL_BACK = 2.0  # No confidence reaches it.


def _lowest_confidence(student: Predictions, teacher: Predictions, max_loss: float) -> float:
    """Return a cascade's threshold: the lowest confidence at which its student may answer.

    The share of all rows that the student answers wrongly, and the teacher would get right, must be
    within `max_loss` by a statistical bound. Rows that only the student gets right do not offset
    those, so the loss only grows as the threshold falls, and one test will do. The result is 0 if
    the student may answer every row, and 2 if it may answer none.
    """
    order, sizes = ranking(np.array(student.confidence))
    ranked = np.array(student.confidence)[order]
    rows = len(order)
    is_lost = (teacher.correct & ~student.correct)[order]
    allowed_losses = most_errors(rows, max_loss)
    if max_loss == 1:
        kept = rows
    elif allowed_losses is None:
        kept = 0
        more_rows = f"{rows_needed(max_loss):,} rows or more, or " if max_loss else ""
        logger.warning(
            f"{rows:,} different validation rows cannot show that the loss stays within "
            f"{max_loss:g}, so the fallback answers every text. That takes {more_rows}a larger "
            "--max-loss."
        )
    else:
        kept = int(sizes[is_lost.cumsum()[sizes - 1] <= allowed_losses].max(initial=0))
    if kept == 0:
        return ALWAYS_FALL_BACK
    return 0.0 if kept == rows else float(ranked[kept - 1 : kept + 1].mean())


def choose_fallback(student: Predictions, teacher: Predictions, max_loss: float) -> CascadeResult:
    """Choose the cascade's threshold, and return it with the cascade's metrics.

    The student answers as many rows as it can, the most confident first. The threshold and the
    interval count duplicate rows once.

    Args:
        student: The small model's predictions for the validation rows.
        teacher: The fallback's predictions for the same rows.
        max_loss: The share of accuracy that the cascade may lose against the fallback alone.
    """
    distinct = student.deduplicated(), teacher.deduplicated()
    below = _lowest_confidence(*distinct, max_loss)

    def is_right(first: Predictions, second: Predictions) -> np.ndarray:
        """Return whether the cascade's answer is correct for each row.

        It is the student's (`first`) if confident enough, and otherwise the teacher's (`second`).
        """
        return np.where(np.array(first.confidence) >= below, first.correct, second.correct)

    distinct_right = is_right(*distinct)
    return {
        "fall_back_below": below,
        "student_share": float((np.array(student.confidence) >= below).mean()),
        "accuracy": float(is_right(student, teacher).mean()),
        "accuracy_interval": list(wilson(int(distinct_right.sum()), len(distinct_right))),
        "student_accuracy": float(student.correct.mean()),
        "teacher_accuracy": float(teacher.correct.mean()),
        "rows": len(student.correct),
    }

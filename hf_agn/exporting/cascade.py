"""Choosing, on validation rows, the confidence below which a cascade asks its teacher."""

import logging

import numpy as np

from hf_agn.evaluation.bounds import most_errors, ranking, rows_needed
from hf_agn.evaluation.measures.accuracy import wilson
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import CascadeResult

logger = logging.getLogger(__name__)

ALWAYS = 2.0  # No confidence reaches it.


def choose_fallback(student: Predictions, teacher: Predictions, max_loss: float) -> CascadeResult:
    """Let the student answer as many rows as it can, surest first, within `max_loss`.

    A row is lost if the student gets it wrong and the teacher right. The rows that the student
    wins are not set against those, so losses only grow as it answers more, and one test will do.
    """
    order, sizes = ranking(np.array(student.confidence))
    ranked, rows = np.array(student.confidence)[order], len(order)
    lost = (teacher.correct.astype(int) - student.correct)[order]
    bearable = most_errors(rows, max_loss)
    if max_loss == 1:
        kept = rows
    elif bearable is None:
        kept = 0
        needed = f"{rows_needed(max_loss):,} rows or more" if max_loss else "endless rows"
        logger.warning(
            f"{rows:,} validation rows cannot show that the loss stays within {max_loss:g}, so the "
            f"fallback answers every text. That takes {needed}, or a larger --max-loss."
        )
    else:
        kept = int(sizes[(lost > 0).cumsum()[sizes - 1] <= bearable].max(initial=0))
    below = ALWAYS if kept == 0 else 0.0 if kept == rows else ranked[kept - 1 : kept + 1].mean()
    right = int(teacher.correct.sum() - lost[:kept].sum())
    return {
        "fall_back_below": float(below),
        "student_share": kept / rows,
        "accuracy": right / rows,
        "accuracy_interval": list(wilson(right, rows)),
        "student_accuracy": float(student.correct.mean()),
        "teacher_accuracy": float(teacher.correct.mean()),
        "rows": rows,
    }

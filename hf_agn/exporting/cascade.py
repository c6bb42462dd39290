"""Choosing, on validation rows, the confidence below which a cascade asks its teacher."""

import numpy as np

from hf_agn.evaluation.measures.accuracy import wilson
from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import CascadeResult

ALWAYS = 2.0  # No confidence reaches it.


def choose_fallback(student: Predictions, teacher: Predictions, max_loss: float) -> CascadeResult:
    """Let the student answer as many rows as it can, surest first, within `max_loss`.

    The teacher's lead on the kept rows is judged with one standard error added, since the best
    of many thresholds on the same rows would otherwise look better than it is.
    """
    confidence = np.array(student.confidence)
    order = np.argsort(-confidence, kind="stable")
    ranked, rows = confidence[order], len(order)
    lost = (teacher.correct.astype(int) - student.correct)[order]
    feared = (lost.cumsum() + np.sqrt(abs(lost).cumsum())) / rows
    is_cut = np.append(ranked[1:] < ranked[:-1], True)
    allowed = np.flatnonzero(is_cut & (feared <= max_loss + 1e-12))
    kept = int(allowed[-1]) + 1 if len(allowed) else 0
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

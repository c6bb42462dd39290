"""A paired test of two models' accuracy, from the rows that only one of them gets right."""

import bisect
import math
from typing import Literal

import numpy as np

from hf_agn.evaluation.bounds import p_value
from hf_agn.evaluation.measures.accuracy import Z
from hf_agn.results import Difference

TAIL = 0.025  # each tail of a 95% interval
STEPS = 2**20  # The bisection finds a proportion to about one in a million.


def _clopper_pearson_upper(successes: int, trials: int) -> float:
    """Return the upper end of the exact 95% interval for a proportion."""
    shares = range(STEPS + 1)
    return (
        bisect.bisect(shares, -TAIL, hi=STEPS, key=lambda n: -p_value(successes, trials, n / STEPS))
        / STEPS
    )


def _interval(fixed: int, broken: int, rows: int) -> tuple[float, float]:
    """Return a 95% interval for the change in accuracy between two models on the same rows.

    Each end is the wider of those of an exact interval and an approximate one.

    The exact one holds 0 just when McNemar's exact test finds nothing, but takes the number of
    flipped rows as given. Agresti and Min's (2005) allows for the sampling error in that number.

    Args:
        fixed: The rows that only the new model gets right.
        broken: The rows that only the old model gets right.
        rows: All the rows.
    """
    flipped = fixed + broken
    padded = rows + 2
    centre = (fixed - broken) / padded
    half_width = Z * math.sqrt(flipped + 1 - (fixed - broken) ** 2 / padded) / padded
    low = (1 - 2 * _clopper_pearson_upper(broken, flipped)) * flipped / rows
    high = (2 * _clopper_pearson_upper(fixed, flipped) - 1) * flipped / rows
    return max(min(low, centre - half_width), -1), min(max(high, centre + half_width), 1)


def paired_difference(old_right: np.ndarray, new_right: np.ndarray) -> Difference:
    """Return the change in accuracy, its interval and a verdict, from each model's correct rows."""
    rows = len(old_right)
    fixed = int((new_right & ~old_right).sum())
    broken = int((old_right & ~new_right).sum())
    low, high = _interval(fixed, broken, rows)
    verdict: Literal["better", "worse", "unclear"] = "unclear"
    if low > 0:
        verdict = "better"
    elif high < 0:
        verdict = "worse"
    return {
        "rows": rows,
        "old": float(old_right.mean()),
        "new": float(new_right.mean()),
        "difference": (fixed - broken) / rows,
        "interval": [low, high],
        "verdict": verdict,
        "fixed": fixed,
        "broken": broken,
    }

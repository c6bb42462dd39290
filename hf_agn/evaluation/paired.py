"""How two models differ on the same rows. Only the rows that just one of them gets right tell."""

import bisect
import math
from typing import Literal

import numpy as np

from hf_agn.evaluation.bounds import p_value
from hf_agn.evaluation.measures.accuracy import Z
from hf_agn.results import Difference

TAIL = 0.025
STEPS = 2**20


def _highest_share(successes: int, trials: int) -> float:
    """The upper end of Clopper and Pearson's interval."""
    shares = range(STEPS + 1)
    return (
        bisect.bisect(shares, -TAIL, hi=STEPS, key=lambda n: -p_value(successes, trials, n / STEPS))
        / STEPS
    )


def _interval(fixed: int, broken: int, rows: int) -> tuple[float, float]:
    """The wider of two, at each end.

    The exact one holds 0 just when McNemar's exact test finds nothing, but takes the number of
    flipped rows as given. Agresti and Min's (2005) allows for the luck in that number.
    """
    flipped = fixed + broken
    padded = rows + 2
    centre = (fixed - broken) / padded
    reach = Z * math.sqrt(flipped + 1 - (fixed - broken) ** 2 / padded) / padded
    low = (1 - 2 * _highest_share(broken, flipped)) * flipped / rows
    high = (2 * _highest_share(fixed, flipped) - 1) * flipped / rows
    return max(min(low, centre - reach), -1), min(max(high, centre + reach), 1)


def paired_difference(old_right: np.ndarray, new_right: np.ndarray) -> Difference:
    rows = len(old_right)
    fixed = int((new_right & ~old_right).sum())
    broken = int((old_right & ~new_right).sum())
    low, high = _interval(fixed, broken, rows)
    verdict: Literal["better", "worse", "unclear"] = "unclear"
    if low > 0 or high < 0:
        verdict = "better" if low > 0 else "worse"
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

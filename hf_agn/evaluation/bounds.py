"""Choosing a threshold whose error rate holds on new rows. NumPy alone, as an export has.

This is Learn then Test (Angelopoulos and others, 2021): each threshold is a hypothesis, "its error
rate is too high", which an exact binomial test must refute.
"""

import bisect
import math

import numpy as np

# The chance that the rows mislead. A promise may fail one time in ten, and the other half of that
# is left for the luck of the new rows themselves.
DOUBT = 0.05
MOST_CUTS, MOST_STARTS = 500, 4


def rows_needed(error_rate: float, doubt: float = DOUBT) -> int:
    """The fewest rows that can show a rate this low, which they do if none of them is wrong."""
    return math.ceil(math.log(doubt) / math.log1p(-error_rate))


def p_value(errors: int, rows: int, error_rate: float) -> float:
    """The chance of this few errors or fewer, if each row were wrong at that rate."""
    if error_rate == 0 or errors >= rows:
        return 1.0
    if error_rate == 1:
        return 0.0
    counts = np.arange(errors + 1)
    log_choices = np.append(0, np.log((rows - counts[:-1]) / counts[1:]).cumsum())
    logs = log_choices + counts * math.log(error_rate) + (rows - counts) * math.log1p(-error_rate)
    return min(float(np.exp(logs).sum()), 1.0)


def ranking(confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows from the surest down, and each number of them that some threshold keeps."""
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    return order, np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True)) + 1


def _starts(rows: int, error_rate: float) -> list[int]:
    """All the rows, half of them, and so on, while that many could pass on a share of the doubt."""
    starts = [rows]
    while len(starts) < MOST_STARTS:
        if starts[0] // 2 < rows_needed(error_rate, DOUBT / (len(starts) + 1)):
            break
        starts.insert(0, starts[0] // 2)
    return starts


def lowest_safe_confidence(
    confidence: np.ndarray, correct: np.ndarray, accuracy: float
) -> float | None:
    """The threshold that answers the most rows and is shown to keep `accuracy`, if there is one.

    Ever lower thresholds are tested until one fails. One early mistake would end that, so the
    testing takes up again at a few fixed places, which share the doubt. Where it gets to the next
    place unbroken, it carries its share along (the fallback procedure of Wiens, 2003).
    """
    if len(confidence) == 0:
        return None
    order, sizes = ranking(confidence)
    errors = (~correct[order]).cumsum()
    starts = _starts(len(order), 1 - accuracy)
    grid = np.append(np.linspace(starts[0], len(order), MOST_CUTS), starts)
    kept = None
    doubt, started = 0.0, 0
    for size in np.unique(sizes[np.searchsorted(sizes, grid)]).tolist():
        reached = sum(start <= size for start in starts)
        doubt += (reached - started) * DOUBT / len(starts)
        started = reached
        if doubt and p_value(int(errors[size - 1]), size, 1 - accuracy) <= doubt:
            kept = size
        else:
            doubt = 0.0
    return None if kept is None else float(confidence[order[kept - 1]])


def most_errors(rows: int, error_rate: float) -> int | None:
    """How many of the rows may be wrong for the rate to be shown. `None` if they are too few."""
    counts = range(rows + 1)
    refused = bisect.bisect(counts, DOUBT, key=lambda errors: p_value(errors, rows, error_rate))
    return refused - 1 if refused else None

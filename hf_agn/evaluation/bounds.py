"""Choosing a threshold whose error rate holds on new rows. NumPy alone, as an export has.

This is Learn then Test (Angelopoulos and others, 2021): each threshold is a hypothesis, "its error
rate is too high", which an exact binomial test must refute.
"""

import bisect
import math

import numpy as np

# The chance that the rows mislead. A promise may fail one time in ten, and the other half of that
# is left for the luck of the new rows themselves.
ALPHA = 0.05
MOST_CUTS = 300  # the thresholds that are tested
# A count of errors that is further than this many standard deviations from its mean is left out.
DEVIATIONS = 8
ACCURACY_STEPS = 1000  # A refusal names an accuracy to a tenth of a point.


def rows_needed(error_rate: float, doubt: float = ALPHA) -> int:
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


class _Binomials:
    """The distribution of the number of errors in any number of rows, at one error rate."""

    def __init__(self, most_rows: int, error_rate: float) -> None:
        self.error_rate = error_rate
        self.log_factorials = np.append(0, np.log(np.arange(1, most_rows + 1)).cumsum())

    def chances(self, rows: int) -> tuple[int, np.ndarray]:
        """Return the fewest errors that are not all but impossible, and the chances from there."""
        rate = self.error_rate
        logs = self.log_factorials
        reach = DEVIATIONS * (math.sqrt(rows * rate * (1 - rate)) + 1)
        fewest = max(int(rows * rate - reach), 0)
        errors = np.arange(fewest, min(int(rows * rate + reach), rows) + 1)
        log_choices = logs[rows] - logs[errors] - logs[rows - errors]
        log_one_way = errors * math.log(rate) + (rows - errors) * math.log1p(-rate)
        return fewest, np.exp(log_choices + log_one_way)


class _Cut:
    """A threshold that keeps `rows` rows, and the binomial test of their `errors`."""

    def __init__(self, rows: int, errors: int, binomials: _Binomials) -> None:
        self.rows = rows
        self.fewest, chances = binomials.chances(rows)
        self.p_values = chances.cumsum()  # of each number of errors from `fewest` on
        place = min(errors - self.fewest, len(chances) - 1)
        self.p_value = float(self.p_values[place]) if place >= 0 else 0.0

    def most_errors(self, level: float) -> int:
        """The most errors that pass at this level. It is -1 if not even none do."""
        return self.fewest + int(self.p_values.searchsorted(level, side="right")) - 1


def _chance_that_any_passes(cuts: list[_Cut], level: float, binomials: _Binomials) -> float:
    """The chance that some cut passes at `level`, if every row is wrong at the forbidden rate."""
    passed = 0.0
    # The chance of each number of errors from `fewest` on, with no cut passed so far.
    waiting = np.ones(1)
    fewest = 0
    rows = 0
    for cut in cuts:
        allowed = cut.most_errors(level)
        if allowed < fewest:  # No new way to pass opens here.
            continue
        more, chances = binomials.chances(cut.rows - rows)
        rows = cut.rows
        fewest += more
        waiting = np.convolve(waiting, chances)
        passing = max(allowed + 1 - fewest, 0)
        passed += float(waiting[:passing].sum())
        fewest += passing
        waiting = waiting[passing:][: len(cut.p_values)]
        if len(waiting) == 0:
            break
    return passed


def _highest_level(cuts: list[_Cut], binomials: _Binomials) -> float:
    """The highest p-value of these cuts at which they can all be tested together, or else -1."""
    levels = sorted({cut.p_value for cut in cuts if cut.p_value <= ALPHA})
    # Bonferroni's level is always safe, so only higher ones need working out.
    safe = bisect.bisect(levels, ALPHA / len(cuts))
    usable = bisect.bisect(
        levels, ALPHA, lo=safe, key=lambda level: _chance_that_any_passes(cuts, level, binomials)
    )
    return levels[usable - 1] if usable else -1.0


def lowest_safe_confidence(
    confidence: np.ndarray, correct: np.ndarray, accuracy: float
) -> float | None:
    """Return the threshold that answers the most rows and is shown to keep `accuracy`, if any.

    All thresholds are tested at one level, so that an early mistake closes no later one. They
    share most of their rows, which lets that level be far above Bonferroni's. Those that pass are
    set aside, and the others are tested again at the higher level that fewer tests allow. That is
    the step-down procedure of Westfall and Young (1993).
    """
    if len(confidence) < rows_needed(1 - accuracy):
        return None
    order, sizes = ranking(confidence)
    errors = (~correct[order]).cumsum()
    grid = np.linspace(rows_needed(1 - accuracy), len(order), MOST_CUTS)
    binomials = _Binomials(len(order), 1 - accuracy)
    cuts = [
        _Cut(rows, int(errors[rows - 1]), binomials)
        for rows in np.unique(sizes[np.searchsorted(sizes, grid)]).tolist()
    ]
    kept = 0
    while cuts and (level := _highest_level(cuts, binomials)) >= 0:
        kept = max(kept, *(cut.rows for cut in cuts if cut.p_value <= level))
        cuts = [cut for cut in cuts if cut.p_value > level]
    return float(confidence[order[kept - 1]]) if kept else None


def highest_safe_accuracy(confidence: np.ndarray, correct: np.ndarray, below: float) -> float:
    """Return the highest accuracy under `below` for which a threshold holds, or else 0."""

    def is_refused(step: int) -> bool:
        return lowest_safe_confidence(confidence, correct, step / ACCURACY_STEPS) is None

    steps = range(1, math.ceil(below * ACCURACY_STEPS))
    return bisect.bisect_left(steps, True, key=is_refused) / ACCURACY_STEPS


def most_errors(rows: int, error_rate: float) -> int | None:
    """How many of the rows may be wrong for the rate to be shown. `None` if they are too few."""
    counts = range(rows + 1)
    refused = bisect.bisect(counts, ALPHA, key=lambda errors: p_value(errors, rows, error_rate))
    return refused - 1 if refused else None

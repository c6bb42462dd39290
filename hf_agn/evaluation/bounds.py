"""Choosing a threshold whose error rate holds on new rows. NumPy alone, as an export has.

This is Learn then Test (Angelopoulos and others, 2021): each threshold is a hypothesis, "its error
rate is too high", which an exact binomial test must refute.
"""

import bisect
import math

import numpy as np

# The significance level, a convention. `threshold` promises an accuracy nine times in ten, and the
# other half of that risk is left for sampling error in the new rows.
ALPHA = 0.05
# How many thresholds are tested. Set by hand; benchmarks/thresholds.py measures the outcome.
MAX_THRESHOLDS = 300
# Error counts more than this many standard deviations from the mean are ignored. Set by hand, far
# enough out that their probability is negligible.
DEVIATIONS = 8
ACCURACY_STEPS = 1000  # A refusal names an accuracy to a tenth of a point.


def rows_needed(error_rate: float, alpha: float = ALPHA) -> int:
    """Return the fewest rows that can show an error rate this low, if none of them is wrong.

    Args:
        error_rate: The highest acceptable rate.
        alpha: The significance level of the test.
    """
    return math.ceil(math.log(alpha) / math.log1p(-error_rate))


def p_value(errors: int, rows: int, error_rate: float) -> float:
    """Return the binomial probability of at most `errors` errors in `rows` at `error_rate`."""
    if error_rate == 0 or errors >= rows:
        return 1.0
    if error_rate == 1:
        return 0.0
    counts = np.arange(errors + 1)
    log_choices = np.append(0, np.log((rows - counts[:-1]) / counts[1:]).cumsum())
    logs = log_choices + counts * math.log(error_rate) + (rows - counts) * math.log1p(-error_rate)
    return min(float(np.exp(logs).sum()), 1.0)


def ranking(confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by falling confidence, and find where a threshold can separate them.

    Returns:
        The row numbers in that order, and each number of rows that some threshold keeps. Rows of
        equal confidence are kept or dropped together.
    """
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    return order, np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True)) + 1


class _Binomials:
    """The distribution of the number of errors in any number of rows, at one error rate."""

    def __init__(self, most_rows: int, error_rate: float) -> None:
        self.error_rate = error_rate
        self.log_factorials = np.append(0, np.log(np.arange(1, most_rows + 1)).cumsum())

    def chances(self, rows: int) -> tuple[int, np.ndarray]:
        """Return the binomial distribution of the number of errors in `rows` rows.

        The result is the lowest count whose probability is not negligible, and the probabilities of
        that count and the following ones.
        """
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
        """Return the most errors among a threshold's rows that keep its p-value within `level`.

        The result is -1 if even no error fails the binomial test.
        """
        return self.fewest + int(self.p_values.searchsorted(level, side="right")) - 1


def _chance_that_any_passes(cuts: list[_Cut], level: float, binomials: _Binomials) -> float:
    """Return the family-wise error rate of testing several confidence thresholds at `level`.

    That is the probability that some threshold passes when each row is wrong at exactly the highest
    acceptable rate.

    Args:
        cuts: The thresholds, from the one that keeps the fewest rows on.
        level: The significance level of each single test.
        binomials: The distribution of errors at that rate.
    """
    passed = 0.0
    # The chance of each number of errors from `fewest` on, with no cut passed so far.
    not_passed = np.ones(1)
    fewest = 0
    rows = 0
    for cut in cuts:
        allowed = cut.most_errors(level)
        if allowed < fewest:  # No new way to pass opens here.
            continue
        more, chances = binomials.chances(cut.rows - rows)
        rows = cut.rows
        fewest += more
        not_passed = np.convolve(not_passed, chances)
        passing = max(allowed + 1 - fewest, 0)
        passed += float(not_passed[:passing].sum())
        fewest += passing
        not_passed = not_passed[passing:][: len(cut.p_values)]
        if len(not_passed) == 0:
            break
    return passed


def _highest_level(cuts: list[_Cut], binomials: _Binomials) -> float:
    """Return the highest significance level at which confidence thresholds can be tested together.

    It is the highest p-value among the thresholds in `cuts` that keeps the chance of any false pass
    within 5%, or -1 if none does. `binomials` is the distribution of errors at the highest
    acceptable rate.
    """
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

    Args:
        confidence: Each row's confidence.
        correct: Whether each row was answered correctly.
        accuracy: The accuracy that the answered rows must keep.
    """
    if len(confidence) < rows_needed(1 - accuracy):
        return None
    order, sizes = ranking(confidence)
    errors = (~correct[order]).cumsum()
    grid = np.linspace(rows_needed(1 - accuracy), len(order), MAX_THRESHOLDS)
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
    """Return the highest accuracy under `below` that some confidence threshold is shown to keep.

    It is found to a tenth of a point, and is 0 if there is none.

    Args:
        confidence: Each row's confidence.
        correct: Whether each row was answered correctly.
        below: An accuracy that was refused.
    """

    def is_refused(step: int) -> bool:
        """Whether no confidence threshold is shown to keep an accuracy of `step` thousandths."""
        return lowest_safe_confidence(confidence, correct, step / ACCURACY_STEPS) is None

    steps = range(1, math.ceil(below * ACCURACY_STEPS))
    return bisect.bisect_left(steps, True, key=is_refused) / ACCURACY_STEPS


def most_errors(rows: int, error_rate: float) -> int | None:
    """Return the most errors in `rows` that still show a rate below `error_rate`.

    The result is `None` if the rows are too few to show it even without an error.
    """
    counts = range(rows + 1)
    refused = bisect.bisect(counts, ALPHA, key=lambda errors: p_value(errors, rows, error_rate))
    return refused - 1 if refused else None

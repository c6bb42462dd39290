"""Learning which values of a feature column a model may know, and how much they say of a label."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from hf_agn.data.identifiers import identifier_spans
from hf_agn.task.features import Feature
from hf_agn.task.numbers import decimal_mark, parse_number

QUANTILES = 8  # the most ranges of a column of numbers, as in the first trials
# These were set by hand. Up to so many different numbers, such as ratings, each has its own range.
FEW_NUMBERS = 16
# Each value takes a token and a word vector, so only the commonest are kept.
MOST_VALUES = 2000
# An edge is rounded so that it cannot spell out an account or a phone number.
EDGE_DIGITS = 4
# A column nearly decides the label if it alone avoids this share of a blind guess's mistakes.
DECIDING_SHARE = 0.9
CODE = re.compile(r"0[0-9]+")  # such as a postcode, whose zero shows that it is no amount
CODE_SHARE = 0.95  # of a column of codes have the length of one with a zero

# A value as it was written, and the hash of the text or group that its row belongs to.
Occurrence = tuple[str, int]


def _round_edge(below: float, above: float) -> float | None:
    """Return the roundest number that is over `below` and at most `above`, if a short one is."""
    middle = (below + above) / 2
    rounded = (float(f"{x:.{n}g}") for n in range(1, EDGE_DIGITS + 1) for x in (above, middle))
    return next((edge for edge in rounded if below < edge <= above), None)


def _edges(numbers: np.ndarray, fewest: int) -> tuple[float, ...]:
    """Return where to cut numbers into ranges with about equally many, and at least `fewest`."""
    numbers = np.sort(numbers)
    starts = np.flatnonzero(np.diff(numbers)) + 1  # of each distinct number after the first
    if len(starts) >= FEW_NUMBERS:
        quantiles = np.arange(1, QUANTILES) * len(numbers) / QUANTILES
        starts = np.unique([starts[abs(starts - quantile).argmin()] for quantile in quantiles])
    edges = []
    done = 0
    for start in starts.tolist():
        below, above = numbers[start - 1 : start + 1].tolist()
        edge = _round_edge(below, above) or float(f"{above:.{EDGE_DIGITS}g}")
        start = int(numbers.searchsorted(edge))
        if min(start - done, len(numbers) - start) >= fewest:
            edges.append(edge)
            done = start
    return tuple(edges)


def _usual_mark(numbers: list[str]) -> str:
    """Return the decimal mark of a column's written numbers: the one that most of them show.

    Where none does, a point that only some have, as in `950` and `12.500`, groups thousands.
    """
    marks = Counter(filter(None, map(decimal_mark, numbers)))
    if not marks and len({"." in number for number in numbers}) == 2:
        return ","
    return max(".,", key=marks.__getitem__)


def _are_codes(numbers: list[str]) -> bool:
    """Return whether written numbers are codes: some begin with a zero, and most are that long."""
    lengths = {len(number) for number in numbers if CODE.fullmatch(number)}
    codes = sum(number.isdecimal() and len(number) in lengths for number in numbers)
    return codes >= CODE_SHARE * len(numbers)


def _with_ranges(feature: Feature, values: list[str], fewest: int) -> Feature:
    """Return the feature with edges, if most of the different written `values` are amounts.

    Each range gets at least `fewest` of the values.
    """
    written = [value for value in values if parse_number(value) is not None]
    if 2 * len(set(written)) <= len(set(values)) or _are_codes(written):
        return feature
    mark = _usual_mark(written)
    parsed = (parse_number(value, mark) for value in written)
    numbers = np.array([number for number in parsed if number is not None])
    return replace(feature, edges=_edges(numbers, fewest), decimal_mark=mark)


def learn_feature(name: str, occurrences: Sequence[Occurrence], fewest: int) -> Feature:
    """Return a column's known values: those that several texts have, and that identify nobody.

    Args:
        name: The column's name.
        occurrences: Its non-empty cells in the training rows, each with its text's or group's hash.
        fewest: How many different texts or groups a value needs.
    """
    distinct = dict.fromkeys(occurrences)
    feature = _with_ranges(Feature(name), [written for written, _ in distinct], fewest)
    sources: dict[str, set[int]] = defaultdict(set)
    for written, source in distinct:
        is_number = feature.edges and parse_number(written, feature.decimal_mark) is not None
        if is_number or not identifier_spans(written):
            sources[feature.value_of(written)].add(source)
    shared = [value for value, own in sources.items() if len(own) >= fewest]
    commonest = sorted(shared, key=lambda value: (-len(sources[value]), value))[:MOST_VALUES]
    return replace(feature, values=tuple(sorted(commonest)))


def nearly_decides(values: Sequence[str], labels: Sequence[Hashable]) -> float | None:
    """Return the accuracy of telling each row's label by its value alone, if that is suspicious.

    A row gets the commonest label of the other rows with its value. An empty value is one too,
    since a column that is filled in later may be empty for just one label.
    """
    overall = Counter(labels)
    usual, usual_rows = overall.most_common(1)[0]
    by_value: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for value, label in zip(values, labels, strict=True):
        by_value[value][label] += 1
    right = 0
    for counts in by_value.values():
        (label, rows), *others = counts.most_common(2)
        if counts.total() == 1:
            right += label == usual
        elif rows - 1 > sum(count for _, count in others):
            right += rows
    mistakes = len(labels) - usual_rows
    decides = mistakes > 0 and right - usual_rows >= DECIDING_SHARE * mistakes
    return right / len(labels) if decides else None

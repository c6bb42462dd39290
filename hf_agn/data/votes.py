"""Settling several annotators' answers to one question by majority vote."""

from collections import Counter
from collections.abc import Iterable

from hf_agn.data.cells import Choices, Unusable, cell_text

SKIPPED = Unusable("", "a label that was rejected or skipped")
UNANNOTATED = Unusable("", "no finished annotation")
DISPUTED = Unusable("", "annotations that disagree")

Answer = tuple[str, ...]  # the labels that one annotator chose, sorted


def as_answer(value: object) -> Answer:
    """Return an annotator's label, list of labels or null as a sorted tuple of distinct names."""
    names = map(cell_text, value if isinstance(value, list) else [value])
    return tuple(sorted({name for name in names if name.strip()}))


def majority(answers: Iterable[Answer]) -> Choices | Unusable:
    """Return the labels that more than half of the annotators chose, as a whole set.

    Each of `answers` is one annotator's labels. Without a majority, return a marker that holds the
    reason for leaving the row out.
    """
    counts = Counter(answers)
    if not counts:
        return UNANNOTATED
    [(answer, votes)] = counts.most_common(1)
    return Choices(answer) if 2 * votes > counts.total() else DISPUTED

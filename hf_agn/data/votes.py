"""Settling several annotators' answers to one question by majority vote."""

from collections import Counter
from collections.abc import Iterable

from hf_agn.data.cells import Choices, Unusable, cell_text

SKIPPED = Unusable("", "a label that was rejected or skipped")
UNANNOTATED = Unusable("", "no finished annotation")
DISPUTED = Unusable("", "annotations that disagree")

Answer = tuple[str, ...]  # the labels that one annotator chose, sorted


def as_answer(value: object) -> Answer:
    """Turn one label, a list of labels or a null into an answer."""
    names = map(cell_text, value if isinstance(value, list) else [value])
    return tuple(sorted({name for name in names if name.strip()}))


def majority(answers: Iterable[Answer]) -> Choices | Unusable:
    """Return the answer that more than half of the annotators gave, or why there is none."""
    counts = Counter(answers)
    if not counts:
        return UNANNOTATED
    [(answer, votes)] = counts.most_common(1)
    return Choices(answer) if 2 * votes > counts.total() else DISPUTED

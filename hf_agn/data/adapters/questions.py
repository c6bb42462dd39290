"""Turning annotators' answers into a column for each question, and finding which is the label.

An export is read whole for this, since its first rows need not show every question.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hf_agn.data.cells import Unusable
from hf_agn.data.columns import LABEL_NAMES, ColumnRequest, holds_prose, name_key
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.votes import UNANNOTATED, Answer, majority
from hf_agn.errors import listing

logger = logging.getLogger(__name__)

Annotation = dict[str, Answer]  # what one annotator answered, by question


class Item(NamedTuple):
    """One text that was put to the annotators."""

    number: int  # its line or row
    cells: Cells  # the text, and whatever else was imported with it
    annotations: list[Annotation]


def _majority_answer(item: Item, question: str) -> list[object] | Unusable:
    """Return the labels that more than half of a text's annotators chose for `question`.

    Choosing nothing is a vote for no label. Without a majority, or without annotators, the result
    is an `Unusable`, a marker that leaves the row out and says why.
    """
    return majority(annotation.get(question, ()) for annotation in item.annotations)


def _likely_labels(items: Sequence[Item], answered: Counter[str]) -> list[str]:
    """Return the questions put to annotators that are likeliest to be the label to learn.

    They are narrowed in turn to those that are not free text, that were answered for most texts,
    and that are named like a label. A step that would leave none is skipped.

    Args:
        items: The texts, with each annotator's choices.
        answered: For each question, the number of texts for which it was answered.
    """

    def is_free_text(question: str) -> bool:
        """Return whether annotators answered a question with prose, which cannot be a label."""
        answers = (a.get(question, ()) for item in items for a in item.annotations)
        return holds_prose([name for answer in answers for name in answer])

    annotated = sum(any(any(a.values()) for a in item.annotations) for item in items)
    tests: list[Callable[[str], bool]] = [
        lambda question: not is_free_text(question),
        lambda question: 2 * answered[question] > annotated,
        lambda question: name_key(question) == "label",
        lambda question: name_key(question) in LABEL_NAMES,
    ]
    questions = list(answered)
    for test in tests:
        if len(questions) > 1:
            questions = list(filter(test, questions)) or questions
    return questions


def answered_table(
    table: Table,
    request: ColumnRequest,
    items: Sequence[Item],
    other_names: Callable[[str], Iterable[str]] = lambda question: (),
) -> Table:
    """Return a table with a row for each annotated text, and a column for each question.

    The column holds what most annotators chose. The label is one of the questions, and never a
    column that was imported with the texts. The likeliest question can be asked for as `label`.

    Args:
        table: The export, whose rows are replaced.
        request: The columns that the user named.
        items: The export's texts, with each annotator's choices.
        other_names: Gives the further names that a user may use for a question's column.
    """
    answered: Counter[str] = Counter()
    for item in items:
        answered.update(dict.fromkeys((q for a in item.annotations for q in a if a[q]), 1))
    likely = _likely_labels(items, answered)
    asked = request.names()
    question_in = {question: question for question in answered}
    for question in answered:
        question_in |= {name: question for name in other_names(question) if name in asked}
    means_own_column = "label" in request.label and any("label" in i.cells for i in items)
    if len(likely) == 1 and "label" in map(name_key, asked) and not means_own_column:
        question_in.setdefault("label", likely[0])

    def row(item: Item) -> Record:
        """Return one text's record, with a column for each question: what most annotators chose."""
        cells = {name: _majority_answer(item, question) for name, question in question_in.items()}
        unanswered = {"label": item.cells.get("label", UNANNOTATED)}
        return Record(item.number, item.cells | (cells or unanswered))

    others = [question for question in answered if question not in likely]
    if len(likely) == 1 and others and not request.label and request.usual.label is None:
        logger.warning(
            f'{table.name}: the label is the answer to "{likely[0]}". It also has answers to '
            f"{listing(others)}; to learn one of those instead, give it as --label-column."
        )
    return replace(table.with_rows(map(row, items)), label_candidates=likely or ["label"])

"""A fast model that answers where it is sure, and a better one that answers the rest."""

from dataclasses import replace

import numpy as np

from hf_agn.errors import InputError, listing
from hf_agn.inference.predictor import Scorer, TokenCounts
from hf_agn.task import Answers, Task, Text


def require_same_task(student: Task, teacher: Task) -> None:
    """Raise an `InputError` unless two models have the same labels, kind and form of input."""
    if sorted(student.labels) != sorted(teacher.labels):
        raise InputError(
            f"The model and its fallback have different labels. The model has "
            f"{listing(student.labels)}; the fallback has {listing(teacher.labels)}. "
            "Make the one from the other with `hf-agn distill`."
        )
    if student.kind != teacher.kind:
        raise InputError("Only one of the model and its fallback gives several labels to a row.")
    if student.has_pairs != teacher.has_pairs:
        raise InputError("Only one of the model and its fallback reads pairs of texts.")
    if student.columns.features != teacher.columns.features:
        raise InputError(
            "The model and its fallback know different feature columns or values. Make the one "
            "from the other with `hf-agn distill`."
        )


class Cascade:
    """A scorer that asks a fast student first, and its teacher where the student is unsure.

    Args:
        student: The scorer that reads every text.
        teacher: The fallback. Its labels may be in another order.
        fall_back_below: The student's confidence under which the teacher answers.
    """

    is_instant = False

    def __init__(self, student: Scorer, teacher: Scorer, fall_back_below: float) -> None:
        require_same_task(student.task, teacher.task)
        self.student = student
        self.teacher = teacher
        self.fall_back_below = fall_back_below
        self.task = replace(student.task, data_sets=teacher.task.data_sets + student.task.data_sets)
        self.token_limits = student.token_limits
        self.cleaner = student.cleaner
        self.was_mended = student.was_mended or teacher.was_mended
        if self.was_mended:
            self.task = self.task.without_promise()
        self.order = list(map(teacher.task.labels.index, student.task.labels))

    def features(self, texts: list[Text]) -> np.ndarray | None:
        """Return the teacher's features, since a student has none."""
        return self.teacher.features(texts)

    def token_logits(self, text: Text) -> None:
        """Return `None`, since a text is explained by the one model that answers it."""
        return None

    def token_counts(self) -> TokenCounts:
        """Return the student's token counts."""
        return self.student.token_counts()

    def unsure_rows(self, student_answers: Answers) -> list[int]:
        """Return the positions of the texts that the teacher must answer."""
        confidence = student_answers.confidence.astype(float)
        return np.flatnonzero(confidence < self.fall_back_below).tolist()

    def answer(self, texts: list[Text]) -> Answers:
        """Return the student's answers, with the teacher's in place of the unsure ones."""
        answers = self.student.answer(texts)
        if unsure := self.unsure_rows(answers):
            better = self.teacher.answer([texts[row] for row in unsure])
            answers.scores[unsure] = better.scores[:, self.order]
            answers.predicted[unsure] = better.predicted[:, self.order]
            answers.confidence[unsure] = better.confidence
            if self.task.strangeness_quantiles and self.teacher.task.strangeness_quantiles:
                answers.familiarity[unsure] = better.familiarity
        return answers

"""A fast model that answers where it is sure, and a better one that answers the rest."""

from typing import Any

import numpy as np

from hf_agn.data.table import Text
from hf_agn.errors import InputError, listing
from hf_agn.inference.predictor import Answers, Predictor


def require_same_task(student: Predictor, teacher: Predictor) -> None:
    if sorted(student.label_names) != sorted(teacher.label_names):
        raise InputError(
            f"The model and its fallback have different labels. The model has "
            f"{listing(student.label_names)}; the fallback has {listing(teacher.label_names)}. "
            "Make the one from the other with `hf-agn distill`."
        )
    if student.multi_label != teacher.multi_label:
        raise InputError("Only one of the model and its fallback gives several labels to a row.")
    if (student.text_pair_column is None) != (teacher.text_pair_column is None):
        raise InputError("Only one of the model and its fallback reads pairs of texts.")


class Cascade(Predictor):
    """`passed_on` counts the texts that the teacher has answered."""

    def __init__(self, student: Predictor, teacher: Predictor, fall_back_below: float) -> None:
        require_same_task(student, teacher)
        super().__init__(
            student.label_names,
            student.text_columns,
            student.label_column,
            student.text_pair_column,
            None if student.thresholds is None else student.thresholds.tolist(),
            [*teacher.data_sets, *student.data_sets],
        )
        self.student, self.teacher, self.fall_back_below = student, teacher, fall_back_below
        self.order = list(map(teacher.label_names.index, student.label_names))
        self.passed_on = 0

    def _answers(self, texts: list[Text]) -> Answers:
        answers = self.student._answers(texts)
        unsure = np.flatnonzero(answers.confidence.astype(float) < self.fall_back_below).tolist()
        if unsure:
            scores, given, confidence = self.teacher._answers([texts[row] for row in unsure])
            answers.scores[unsure], answers.given[unsure] = (
                scores[:, self.order],
                given[:, self.order],
            )
            answers.confidence[unsure] = confidence
            self.passed_on += len(unsure)
        return answers

    def _probabilities(self, texts: list[Text]) -> np.ndarray:
        return self._answers(texts).scores

    def explain(self, texts: Any, label: str | None = None) -> list[dict[str, Any]]:
        """The model that gives a text's answer also explains it."""
        explanations = []
        for text in self._listed(texts):
            is_sure = float(self.student.answers([text]).confidence[0]) >= self.fall_back_below
            explanations += (self.student if is_sure else self.teacher).explain([text], label)
        return explanations

    def report_cut_texts(self) -> None:
        self.student.report_cut_texts()

"""From texts to labels and scores. Nothing here depends on what computes the probabilities."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hf_agn import limits
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.data_sets import DataSet
from hf_agn.data.table import Text, valid_unicode
from hf_agn.errors import InputError

TEXTS_PER_CHUNK = 1024

Input = str | Sequence[str] | Mapping[str, str]


class Answers(NamedTuple):
    scores: np.ndarray  # [texts, labels]
    given: np.ndarray  # [texts, labels], True for each label of the answer
    confidence: np.ndarray  # [texts]: how likely the answer is to be right


def _is_one(texts: Any) -> bool:
    return isinstance(texts, str) or (isinstance(texts, Mapping) and "text" in texts)


class Predictor(ABC):
    """What `hf_agn.load` returns. `thresholds` is `None` unless the model is multi-label.

    Example:
        >>> hf_agn.load("ticket-model").predict(["My card was charged twice"], top_k=2)
    """

    def __init__(
        self,
        label_names: list[str],
        text_columns: list[str] | None,
        label_column: str | None,
        text_pair_column: str | None = None,
        thresholds: Sequence[float] | None = None,
        data_sets: Sequence[DataSet] = (),
    ) -> None:
        self.label_names = label_names
        self.text_columns = text_columns
        self.label_column = label_column
        self.text_pair_column = text_pair_column
        self.thresholds = None if thresholds is None else np.array(thresholds)
        self.data_sets = list(data_sets)

    @property
    def multi_label(self) -> bool:
        return self.thresholds is not None

    @abstractmethod
    def _probabilities(self, texts: list[Text]) -> np.ndarray:
        """`[texts, labels]`, for at least one text and at most a chunk."""

    def report_cut_texts(self) -> None:  # noqa: B027
        """Say how many of the texts so far were longer than the model reads."""

    def column_request(
        self, text: Sequence[str] = (), label: str | None = None, asked: ColumnRequest | None = None
    ) -> ColumnRequest:
        """The columns asked for, falling back on those that the model was trained on."""
        return replace(
            asked or ColumnRequest.from_flags(text, label=label),
            multi_label=self.multi_label,
            usual_text=self.text_columns or (),
            usual_pair=self.text_pair_column,
            usual_label=self.label_column,
            usual_group=self.data_sets[-1]["group_column"] if self.data_sets else None,
            label_names=self.label_names,
        )

    def _checked(self, given: Any, index: int) -> Text:
        parts = [given]
        if isinstance(given, Mapping) and "text" in given:
            parts = [given[key] for key in ("text", "text_pair") if key in given]
        elif isinstance(given, tuple | list) and len(given) == 2:
            parts = list(given)
        for part in parts:
            if not isinstance(part, str):
                raise InputError(f"Text {index} is {given!r:.60}, not a string. Convert it first.")
            limits.check_text(part, f"Text {index}")
        if len(parts) == 2:
            return valid_unicode(parts[0]), valid_unicode(parts[1])
        if self.text_pair_column is not None:
            raise InputError(
                f"This model was trained on pairs of texts, and text {index} is a single one. Give "
                'each as ("first", "second"), or on the command line add --text-pair.'
            )
        return valid_unicode(parts[0])

    def _all_checked(self, texts: Sequence[Input], first_index: int) -> list[Text]:
        # Checking a text in full takes as long as a small model needs to classify it.
        longest = 0 if self.text_pair_column is not None else limits.TEXT.size
        return [
            text
            if type(text) is str and len(text) < longest and text.isascii()
            else self._checked(text, index)
            for index, text in enumerate(texts, first_index)
        ]

    def scores(self, texts: Sequence[Input], first_index: int = 0) -> np.ndarray:
        """Each text's score for each label, `[texts, labels]`. Give at least one text."""
        return self._probabilities(self._all_checked(texts, first_index))

    def answers(self, texts: Sequence[Input], first_index: int = 0) -> Answers:
        """The scores, and what follows from them."""
        return self._answers(self._all_checked(texts, first_index))

    def _answers(self, texts: list[Text]) -> Answers:
        scores = self._probabilities(texts)
        return Answers(scores, self.given(scores), self.confidence(scores))

    def given(self, scores: np.ndarray) -> np.ndarray:
        """Which labels make up each answer, as `[texts, labels]` of booleans."""
        if self.thresholds is None:
            return np.asarray(scores.argmax(1)[:, None] == np.arange(scores.shape[1]))
        return np.asarray(scores >= self.thresholds)

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        """How likely each answer is to be right. A set of labels needs all its decisions to be."""
        if self.thresholds is None:
            return np.asarray(scores.max(1))
        return np.asarray(np.where(self.given(scores), scores, 1 - scores).prod(1))

    def predict(
        self,
        texts: Input | Iterable[Input],
        top_k: int | None = None,
        min_confidence: float | None = None,
    ) -> list[dict[str, Any]]:
        """Return a `label` and its `score` for each text in order, or `labels` and `scores`.

        A pair is `(first, second)` or `{"text": ..., "text_pair": ...}`. `top_k` adds `top`, the
        likeliest labels with their scores. `min_confidence` adds `unsure`, which is true where the
        answer's confidence is below it.
        """
        if top_k is not None and top_k < 1:
            raise InputError(f"top_k is {top_k}. Give 1 or more.")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is {min_confidence}. Give a number from 0 to 1.")
        remaining: Any = iter([texts] if _is_one(texts) else texts)
        results: list[dict[str, Any]] = []
        while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
            answers = self.answers(chunk, len(results))
            found = self._results(answers)
            if top_k is not None:
                for result, top in zip(found, self._tops(answers.scores, top_k), strict=True):
                    result["top"] = top
            if min_confidence is not None:
                for result, confidence in zip(found, answers.confidence.tolist(), strict=True):
                    result["unsure"] = confidence < min_confidence
            results += found
        return results

    def _results(self, answers: Answers) -> list[dict[str, Any]]:
        names, (scores, given, confidence) = self.label_names, answers
        if self.thresholds is None:
            best = zip(scores.argmax(1).tolist(), confidence.tolist(), strict=True)
            return [{"label": names[label], "score": score} for label, score in best]
        results = []
        for row, ticks in zip(scores, given, strict=True):
            labels = sorted(np.flatnonzero(ticks).tolist(), key=row.__getitem__, reverse=True)
            results.append({"labels": [names[i] for i in labels], "scores": row[labels].tolist()})
        return results

    def _tops(self, scores: np.ndarray, top_k: int) -> list[list[dict[str, Any]]]:
        ranked = np.argsort(-scores, axis=1, kind="stable")[:, :top_k].tolist()
        return [
            [{"label": self.label_names[label], "score": float(row[label])} for label in labels]
            for row, labels in zip(scores, ranked, strict=True)
        ]

    def explain(
        self, texts: Input | Iterable[Input], label: str | None = None
    ) -> list[dict[str, Any]]:
        """Return each text's answer with its `words`, and each word's `contribution` to it.

        A contribution is how far the log odds of the answer, or of `label`, fall without the word.

        Example:
            >>> hf_agn.load("ticket-model").explain(["My card was charged twice"])[0]["words"]
        """
        from hf_agn.explaining.occlusion import explain_text

        return [explain_text(self, text, label) for text in self._listed(texts)]

    def _listed(self, texts: Any) -> list[Text]:
        return self._all_checked([texts] if _is_one(texts) else list(texts), 0)

    def look_inside(self, text: Text, words: list[dict[str, Any]]) -> dict[str, Any]:
        """Add what the model's parts did to each of an explanation's words, and return the rest."""
        return {}

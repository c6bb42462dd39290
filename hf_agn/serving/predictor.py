"""From texts to labels and scores. Nothing here depends on what computes the probabilities."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hf_agn.errors import InputError
from hf_agn.tables import limits
from hf_agn.tables.columns import ColumnRequest
from hf_agn.tables.table import Text, valid_unicode

TEXTS_PER_CHUNK = 512

Input = str | Sequence[str] | Mapping[str, str]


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
    ) -> None:
        self.label_names = label_names
        self.text_columns = text_columns
        self.label_column = label_column
        self.text_pair_column = text_pair_column
        self.thresholds = None if thresholds is None else np.array(thresholds)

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

    def scores(self, texts: Sequence[Input], first_index: int = 0) -> np.ndarray:
        """Each text's score for each label, `[texts, labels]`. Give at least one text."""
        checked = [self._checked(text, index) for index, text in enumerate(texts, first_index)]
        return self._probabilities(checked)

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        """How likely each answer is to be right. A set of labels needs all its decisions to be."""
        if self.thresholds is None:
            return np.asarray(scores.max(1))
        return np.asarray(np.where(scores >= self.thresholds, scores, 1 - scores).prod(1))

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
        is_one = isinstance(texts, str) or (isinstance(texts, Mapping) and "text" in texts)
        remaining: Any = iter([texts] if is_one else texts)
        results: list[dict[str, Any]] = []
        while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
            scores = self.scores(chunk, len(results))
            for row, confidence in zip(scores, self.confidence(scores).tolist(), strict=True):
                results.append(self._result(row, top_k))
                if min_confidence is not None:
                    results[-1]["unsure"] = confidence < min_confidence
        return results

    def _result(self, scores: np.ndarray, top_k: int | None) -> dict[str, Any]:
        names, ranked = self.label_names, np.argsort(-scores, kind="stable")
        result: dict[str, Any]
        if self.thresholds is None:
            result = {"label": names[ranked[0]], "score": float(scores[ranked[0]])}
        else:
            given = ranked[(scores >= self.thresholds)[ranked]]
            result = {"labels": [names[i] for i in given], "scores": scores[given].tolist()}
        if top_k is not None:
            result["top"] = [{"label": names[i], "score": float(scores[i])} for i in ranked[:top_k]]
        return result

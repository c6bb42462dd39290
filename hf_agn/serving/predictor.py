"""From texts to labels and scores. Nothing here depends on what computes the probabilities."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hf_agn.errors import InputError
from hf_agn.tables.columns import ColumnRequest
from hf_agn.tables.table import valid_unicode

TEXTS_PER_CHUNK = 512


class Predictor(ABC):
    """What `hf_agn.load` returns.

    Example:
        >>> hf_agn.load("ticket-model").predict(["My card was charged twice"], top_k=2)
    """

    def __init__(
        self, label_names: list[str], text_columns: list[str] | None, label_column: str | None
    ) -> None:
        self.label_names = label_names
        self.text_columns = text_columns
        self.label_column = label_column

    @abstractmethod
    def _probabilities(self, texts: list[str]) -> np.ndarray:
        """`[texts, labels]`, for at least one text and at most a chunk."""

    def column_request(self, text: Sequence[str] = (), label: str | None = None) -> ColumnRequest:
        """The columns asked for, falling back on those that the model was trained on."""
        return ColumnRequest(text, label, self.text_columns or (), self.label_column)

    def predict(
        self,
        texts: str | Iterable[str],
        top_k: int | None = None,
        min_confidence: float | None = None,
    ) -> list[dict[str, Any]]:
        """Return a `label` and its `score` for each text, in order.

        `top_k` adds `top`, the likeliest labels with their scores. `min_confidence` adds `unsure`,
        which is true where the score is below it.
        """
        if top_k is not None and top_k < 1:
            raise InputError(f"top_k is {top_k}. Give 1 or more.")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is {min_confidence}. Give a number from 0 to 1.")
        remaining = iter([texts] if isinstance(texts, str) else texts)
        results: list[dict[str, Any]] = []
        while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
            for index, text in enumerate(chunk, start=len(results)):
                if not isinstance(text, str):
                    raise InputError(
                        f"Text {index} is {text!r:.60}, not a string. Convert it first."
                    )
            scores = self._probabilities([valid_unicode(text) for text in chunk])
            results += (self._result(row, top_k, min_confidence) for row in scores)
        return results

    def _result(
        self, scores: np.ndarray, top_k: int | None, min_confidence: float | None
    ) -> dict[str, Any]:
        ranked = np.argsort(-scores, kind="stable")[: top_k or 1]
        top = [{"label": self.label_names[i], "score": float(scores[i])} for i in ranked]
        result: dict[str, Any] = dict(top[0])
        if top_k is not None:
            result["top"] = top
        if min_confidence is not None:
            result["unsure"] = result["score"] < min_confidence
        return result

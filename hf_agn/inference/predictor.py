"""From texts to labels and scores, whatever computes the scores."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from hf_agn import limits
from hf_agn.data.table import valid_unicode
from hf_agn.errors import InputError
from hf_agn.results import Prediction
from hf_agn.task import Answers, Task, Text, from_halves
from hf_agn.tokenization.lengths import TokenLimits

TEXTS_PER_CHUNK = 1024

Input = str | Sequence[str] | Mapping[str, str]


class Scorer(Protocol):
    """A back end. It keeps no state between calls, so threads may share it."""

    task: Task
    token_limits: TokenLimits

    def answer(self, texts: list[Text]) -> Answers:
        """Score at least one checked text, and at most a chunk of them."""


def check_top_k(top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise InputError(f"--top-k must be 1 or more, not {top_k}.")


def each_of(texts: Input | Iterable[Input]) -> Iterator[Input]:
    """One text counts as a list of one."""
    if isinstance(texts, str) or (isinstance(texts, Mapping) and "text" in texts):
        return iter([texts])
    return iter(texts)


class Predictor:
    """A task and a scorer."""

    def __init__(self, scorer: Scorer) -> None:
        self.task = scorer.task
        self.scorer = scorer

    def _checked(self, text: object, index: int) -> Text:
        parts = [text]
        if isinstance(text, Mapping) and "text" in text:
            parts = [text[key] for key in ("text", "text_pair") if key in text]
        elif isinstance(text, tuple | list) and len(text) == 2:
            parts = list(text)
        checked = []
        for part in parts:
            if not isinstance(part, str):
                raise InputError(f"Text {index} is {text!r:.60}, not a string. Convert it first.")
            limits.check_text(part, f"Text {index}")
            checked.append(valid_unicode(part))
        if self.task.has_pairs and len(checked) == 1:
            raise InputError(
                f"This model was trained on pairs of texts, and text {index} is a single one. Give "
                'each as ("first", "second"), or on the command line add `--text-pair`.'
            )
        return from_halves(checked)

    def check(self, texts: Iterable[Input], first_index: int = 0) -> list[Text]:
        """Bring texts into the form that a scorer takes, or name the one that is unfit."""
        # Checking a text in full takes as long as a small model needs to classify it.
        longest = 0 if self.task.has_pairs else limits.TEXT.size
        return [
            text
            if type(text) is str and len(text) < longest and text.isascii()
            else self._checked(text, index)
            for index, text in enumerate(texts, first_index)
        ]

    def answers(self, texts: Sequence[Input], first_index: int = 0) -> Answers:
        return self.scorer.answer(self.check(texts, first_index))

    def scores(self, texts: Sequence[Input]) -> np.ndarray:
        """Each text's score for each label, `[texts, labels]`. Give at least one text."""
        return self.answers(texts).scores

    def predict(
        self,
        texts: Input | Iterable[Input],
        top_k: int | None = None,
        min_confidence: float | None = None,
        min_familiarity: float | None = None,
    ) -> list[Prediction]:
        """Return a `label` and its `score` for each text in order, or `labels` and `scores`.

        Each answer also has a `familiarity`, and `unsure` if the model has a policy.

        Args:
            texts: One text or many. A pair is a tuple, or `{"text": ..., "text_pair": ...}`.
            top_k: Adds `top`, this many of the likeliest labels with their scores.
            min_confidence: Adds `unsure`, which is true where the answer's confidence is lower.
            min_familiarity: The same for the text's familiarity. Either replaces the policy's.

        Example:
            >>> hf_agn.load("ticket-model").predict(["My card was charged twice"], top_k=2)
        """
        check_top_k(top_k)
        task = self.task.with_thresholds(min_confidence, min_familiarity)
        remaining = each_of(texts)
        results: list[Prediction] = []
        while chunk := list(itertools.islice(remaining, TEXTS_PER_CHUNK)):
            results += task.predictions(self.answers(chunk, len(results)), top_k)
        return results

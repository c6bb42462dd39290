"""From texts to labels and scores, whatever computes the scores."""

import itertools
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from tokenizers import Tokenizer

from hf_agn import limits
from hf_agn.errors import InputError
from hf_agn.inference.inputs import InputReader, text_chunks
from hf_agn.results import Prediction
from hf_agn.task import Answers, Task, Text
from hf_agn.tokenization.cleaning import Cleaner
from hf_agn.tokenization.lengths import TokenLimits
from hf_agn.utils.cores import map_ahead

logger = logging.getLogger(__name__)

TEXTS_PER_CHUNK = 1024
TEXTS_PER_THREAD = 512


class TokenCounts(NamedTuple):
    tokenizer: Tokenizer | None
    counts: dict[int, int]  # in the training rows, by id. Empty for a model without statistics.


class Scorer(Protocol):
    """A back end. It keeps no state between calls, so threads may share it."""

    task: Task
    token_limits: TokenLimits
    cleaner: Cleaner  # which `answer` applies itself
    was_mended: bool  # whether that replaced the faulty cleaning that the model was saved with
    is_instant: bool  # whether a text takes microseconds

    def answer(self, texts: list[Text]) -> Answers:
        """Score at least one checked text, and at most a chunk of them."""

    def features(self, texts: list[Text]) -> np.ndarray | None:
        """What the classifier reads of each text. A student's table and older exports have none."""

    def token_counts(self) -> TokenCounts:
        """What the model knows of its training texts' words."""


def report_mending(scorer: Scorer, folder: Path | None) -> None:
    """Warn if a model that was just loaded got today's cleaning, and say how to make that last."""
    if not scorer.was_mended:
        return
    is_own_folder = folder is not None and folder.parent.name != "snapshots"  # not the Hub's cache
    arguments = shlex.quote(str(folder)) if is_own_folder else "MODEL --output DIR"
    message = (
        "This model was saved with e-mail cleaning that can delete a message, so hf-agn uses the "
        "mended rules. The stock pipeline does so only once you have run "
        f"`hf-agn upgrade {arguments}`."
    )
    if scorer.task.policy is not None:
        message += " Its policy's promise is withdrawn: prove it again with `hf-agn threshold`."
    logger.warning(message)


def check_top_k(top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise InputError(f"--top-k must be 1 or more, not {top_k}.")


class Predictor:
    """A loaded model that classifies texts, pairs and records.

    `predict` gives each text's answer, and `scores` every label's score. `task` has the labels and
    columns, and `scorer` is the back end: torch, onnxruntime or a student's table.

    Example:
        >>> predictor = hf_agn.load("ticket-model")
        >>> predictor.predict([{"subject": "Refund", "body": "My card was charged twice"}])
    """

    def __init__(self, scorer: Scorer) -> None:
        self.task = scorer.task
        self.scorer = scorer
        self._longest_text = limits.TEXT.size

    def check(self, inputs: object) -> list[Text]:
        """Return the texts that the scorer reads for whatever `predict` takes.

        Give them to the scorer itself. Checked again, HTML that a text quotes would be converted.
        """
        if type(inputs) is list:
            return InputReader(self.task.columns).texts(inputs, self._longest_text)
        chunks = text_chunks(inputs, self.task, TEXTS_PER_CHUNK, self._longest_text)
        return list(itertools.chain.from_iterable(chunks))

    def answers(self, inputs: object) -> Answers:
        return self.scorer.answer(self.check(inputs))

    def in_turn(self, chunks: Iterator[list[Text]]) -> Iterator[Answers]:
        """Answer chunks of checked texts. An instant scorer leaves it to this to use every core."""
        answer = self.scorer.answer
        return map_ahead(answer, chunks) if self.scorer.is_instant else map(answer, chunks)

    def scores(self, texts: object) -> np.ndarray:
        """Each text's score for each label, `[texts, labels]`. Give at least one text."""
        return self.answers(texts).scores

    def predict(
        self,
        texts: object,
        top_k: int | None = None,
        min_confidence: float | None = None,
        min_familiarity: float | None = None,
    ) -> list[Prediction]:
        """Return a `label` and its `score` for each text in order, or `labels` and `scores`.

        Each answer also has a `familiarity`, and `unsure` if the model has a policy.

        Args:
            texts: A text, a record with the model's columns, a list of those, or a DataFrame. In a
                list, a pair is a tuple. A missing text counts as an empty one.
            top_k: Adds `top`, this many of the likeliest labels with their scores.
            min_confidence: Adds `unsure`, which is true where the answer's confidence is lower.
            min_familiarity: The same for the text's familiarity. Either replaces the policy's.

        Example:
            >>> hf_agn.load("ticket-model").predict(["My card was charged twice"], top_k=2)
        """
        check_top_k(top_k)
        task = self.task.with_thresholds(min_confidence, min_familiarity)
        size = TEXTS_PER_THREAD if self.scorer.is_instant else TEXTS_PER_CHUNK
        if type(texts) is list and 0 < len(texts) <= size:  # One chunk, without the set-up for many
            return task.predictions(self.answers(texts), top_k)
        results: list[Prediction] = []
        for answers in self.in_turn(text_chunks(texts, self.task, size, self._longest_text)):
            results += task.predictions(answers, top_k)
        return results

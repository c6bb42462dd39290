"""The predictor, which classifies texts, and the interface of the back ends that score them."""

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

# How many texts a scorer gets at once, and how many if it is instant. Both were set by hand.
TEXTS_PER_CHUNK = 1024
TEXTS_PER_THREAD = 512


class TokenCounts(NamedTuple):
    """A model's tokenizer, and how often it counted each token."""

    tokenizer: Tokenizer | None
    counts: dict[int, int]  # in the training rows, by id. Empty for a model without statistics.


class TokenLogits(NamedTuple):
    """A text's tokens, and what the classifier makes of the encoder's features at each."""

    ids: list[int]
    spans: list[tuple[int | None, tuple[int, int]]]  # which text of a pair, and where in it
    logits: np.ndarray  # [tokens, labels], zeros outside the network's window


class Scorer(Protocol):
    """A back end that scores texts. It keeps no state between calls, so threads may share it."""

    task: Task
    token_limits: TokenLimits
    cleaner: Cleaner  # which `answer` applies itself
    was_mended: bool  # whether that replaced the faulty cleaning that the model was saved with
    is_instant: bool  # whether a text takes microseconds

    def answer(self, texts: list[Text]) -> Answers:
        """Return the scores, predicted labels and confidences for one or more texts, as arrays.

        The texts must already be validated, and any HTML converted.
        """

    def features(self, texts: list[Text]) -> np.ndarray | None:
        """Return the vectors that the model's final classifier reads, with a row for each text.

        It is `None` for older exports, and for a student exported as a table of logits per term.
        """

    def token_logits(self, text: Text) -> TokenLogits | None:
        """Run the encoder on a cleaned text. It is `None` for a small model or an older export."""

    def token_counts(self) -> TokenCounts:
        """Return the tokenizer, and each token's count in the training texts."""


def warn_of_replaced_cleaning(scorer: Scorer, folder: Path | None) -> None:
    """Log a warning if the model was saved with e-mail cleaning that can delete a message.

    Loading has corrected the rules in memory only, so the warning gives the `hf-agn upgrade`
    command that corrects `folder`.
    """
    if not scorer.was_mended:
        return
    is_own_folder = folder is not None and folder.parent.name != "snapshots"  # not the Hub's cache
    arguments = shlex.quote(str(folder)) if is_own_folder else "MODEL --output DIR"
    message = (
        "This model was saved with e-mail cleaning that can delete a message, so hf-agn uses the "
        "corrected rules. The stock pipeline does so only once you have run "
        f"`hf-agn upgrade {arguments}`."
    )
    if scorer.task.policy is not None:
        message += " Its policy's promise is withdrawn: prove it again with `hf-agn threshold`."
    logger.warning(message)


def check_top_k(top_k: int | None) -> None:
    """Raise an `InputError` unless `top_k` is `None` or at least 1."""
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
        """Validate a text, a record, a list of those or a DataFrame, and return the texts to score.

        A record's columns are joined, and HTML becomes plain text if it did in training. Do not
        check the result again: that would also strip any HTML that the text merely quotes.
        """
        if type(inputs) is list:
            return InputReader(self.task.columns).texts(inputs, self._longest_text)
        chunks = text_chunks(inputs, self.task, TEXTS_PER_CHUNK, self._longest_text)
        return list(itertools.chain.from_iterable(chunks))

    def answers(self, inputs: object) -> Answers:
        """Classify inputs, and return their scores, predicted labels and confidences as arrays.

        `inputs` is a text, a record, a list of those or a DataFrame, and must not be empty.
        """
        return self.scorer.answer(self.check(inputs))

    def answer_chunks(self, chunks: Iterator[list[Text]]) -> Iterator[Answers]:
        """Classify each chunk of already validated texts, and yield its answers, in order.

        A back end that takes microseconds per text uses one core, so it gets several chunks at once
        in parallel threads.
        """
        answer = self.scorer.answer
        return map_ahead(answer, chunks) if self.scorer.is_instant else map(answer, chunks)

    def scores(self, texts: object) -> np.ndarray:
        """Return each text's score for each label, `[texts, labels]`. Give at least one text."""
        return self.answers(texts).scores

    def predict(
        self,
        texts: object,
        top_k: int | None = None,
        min_confidence: float | None = None,
        min_familiarity: float | None = None,
        scores: bool = False,
    ) -> list[Prediction]:
        """Return a `label` and its `score` for each text in order, or `labels` and `scores`.

        Each answer also has a `familiarity`, `unsure` if the model has a policy, `flagged` if that
        keeps a recall, and `expected` if the labels are ordered.

        Args:
            texts: A text, a record with the model's columns, a list of those, or a DataFrame. In a
                list, a pair is a tuple. A missing text counts as an empty one.
            top_k: Adds `top`, this many of the likeliest labels with their scores.
            min_confidence: Adds `unsure`, which is true where the answer's confidence is lower.
            min_familiarity: The same for the text's familiarity. Either replaces the policy's.
            scores: Adds `label_scores`, a dict of every label's score.

        Example:
            >>> hf_agn.load("ticket-model").predict(["My card was charged twice"], top_k=2)
        """
        check_top_k(top_k)
        task = self.task.with_thresholds(min_confidence, min_familiarity)
        size = TEXTS_PER_THREAD if self.scorer.is_instant else TEXTS_PER_CHUNK
        if type(texts) is list and 0 < len(texts) <= size:  # One chunk, without the set-up for many
            return task.predictions(self.answers(texts), top_k, scores)
        results: list[Prediction] = []
        for answers in self.answer_chunks(text_chunks(texts, self.task, size, self._longest_text)):
            results += task.predictions(answers, top_k, scores)
        return results

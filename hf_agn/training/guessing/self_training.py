"""Self-training: a model learns from its labelled rows and from the surest guesses for other texts.

One path serves labels' names, unlabelled texts and both. Where there are labelled rows, a first
model learns from those alone. Held-out rows then decide how the guesses are made, and whether
they are used at all.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset

from hf_agn.data.stored_rows import SOURCE, read_rows
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.results import InboxSummary, Metrics
from hf_agn.tokenization.batches import as_multi_hot, labels_of
from hf_agn.tokenization.cleaning import Cleaner
from hf_agn.tokenization.encoding import with_labels
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.tokenization.stored_states import STATES
from hf_agn.training.calibration import calibrate, held_out_parts
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.corpus import Corpus
from hf_agn.training.cross_validation import OutOfFold, calibrate_on_folds, for_a_fold, split_folds
from hf_agn.training.fit import Trained
from hf_agn.training.guessing.findings import summarise_inbox
from hf_agn.training.guessing.guesser import STANDARD_ERRORS, FirstOpinion, Trust
from hf_agn.training.guessing.inbox import MOST_ROWS, Inbox
from hf_agn.training.loop.hardware import cpu_precision
from hf_agn.training.prepare import TokenizedRows, prepare
from hf_agn.training.run import Run
from hf_agn.training.setup.backbone import Backbone

logger = logging.getLogger(__name__)

# These numbers were all set by hand.
SURE_SHARE = 0.7  # of each label's guesses is learnt from
# Fewer labelled rows cannot be cross-validated. They only guide the guesses, and are learnt.
FEWEST_ROWS = 10
# Without labelled rows, a fifth of the texts, up to this many, are set aside for the familiarity.
MOST_SET_ASIDE = 200
FEWEST_SET_ASIDE = 5


class Outcome(NamedTuple):
    """A trained model, with its out-of-fold metrics, or what it makes of the inbox."""

    trained: Trained
    out_of_fold: Metrics | None = None
    inbox: InboxSummary | None = None


def most_confident(guesses: np.ndarray, confidence: np.ndarray, share: float) -> np.ndarray:
    """Return the numbers of the most confident rows of each predicted label, ascending.

    Each label keeps the same share, so that easy labels crowd out no other.

    Args:
        guesses: Each row's predicted label id, or its zeros and ones.
        confidence: A score for each row.
        share: The share to keep.
    """
    kinds = np.unique(guesses, axis=0, return_inverse=True)[1].ravel()
    ranked = np.lexsort((-confidence, kinds))
    place = np.arange(len(ranked)) - np.searchsorted(kinds[ranked], kinds[ranked])
    return np.sort(ranked[place < np.rint(share * np.bincount(kinds)[kinds[ranked]])])


def _is_clearly_worse(now: np.ndarray, before: np.ndarray) -> bool:
    """Return whether one model gets more of the same rows wrong than another, beyond luck."""
    lost = int((before & ~now).sum())
    won = int((now & ~before).sum())
    return lost - won > STANDARD_ERRORS * math.sqrt(lost + won)


class SelfTraining:
    """One run's labelled rows and inbox, and the ways of training a model on them.

    Args:
        run: The run.
        corpus: The labelled rows.
        rows: Those, tokenized. Its `unlabelled` are the inbox's rows.
        backbone: The untrained model.
        inbox: What to guess from.
    """

    def __init__(
        self, run: Run, corpus: Corpus, rows: TokenizedRows, backbone: Backbone, inbox: Inbox
    ) -> None:
        assert rows.unlabelled is not None
        self.run = run
        self.corpus = corpus
        self.rows = rows
        self.backbone = backbone
        self.inbox = inbox
        self.guessable = rows.unlabelled
        self.texts = rows.unlabelled.select(np.arange(inbox.texts))
        self.nothing = rows.unlabelled.select([])

    def _logits(self, model: BaseClassifier, rows: Dataset) -> np.ndarray:
        """Return a model's logits for tokenized rows, in the precision of training."""
        with cpu_precision(self.run.recipe, STATES in rows.column_names):
            return run_model(model, rows, ["logits"]).logits.double().numpy()

    def _is_right(self, model: BaseClassifier, rows: Dataset) -> np.ndarray:
        """Return which tokenized, labelled rows a model answers correctly."""
        scores = model.config.kind.scores(torch.from_numpy(self._logits(model, rows))).numpy()
        predicted = task_of(model.config).answers(scores, np.zeros(len(rows))).predicted
        return np.asarray(
            (predicted == as_multi_hot(model.config, labels_of(rows, model.config))).all(1)
        )

    def _scores(self, kept: np.ndarray, first: np.ndarray | None, trust: Trust) -> np.ndarray:
        """Return the unlabelled texts' guessed probabilities.

        Args:
            kept: The numbers of the labelled rows that may be used.
            first: The texts' logits from a model of those rows, if there is one.
            trust: The say of each source of a guess.
        """
        if self.inbox.guesser is not None:
            return self.inbox.guesser.scores(kept, first, trust)
        if first is None:
            return np.zeros((0, len(self.corpus.task.labels)))
        return self.backbone.model.config.kind.scores(torch.from_numpy(first)).numpy()

    def _guessed(self, scores: np.ndarray, usable: np.ndarray | None = None) -> Dataset:
        """Return the surest texts under their guessed labels, followed by the labels' wordings.

        `scores` are the texts' probabilities. `usable` limits the choice to the texts so numbered.
        """
        config = self.backbone.model.config
        task = task_of(config)
        usable = np.arange(len(scores)) if usable is None else usable
        answers = task.answers(scores[usable], np.zeros(len(usable)))
        sure = most_confident(answers.predicted, answers.confidence, SURE_SHARE)
        wordings = np.arange(self.inbox.texts, len(self.guessable))
        labels = task.kind.targets(answers.predicted[sure]).tolist()
        labels += self.guessable.select(wordings)["labels"][:]
        chosen = self.guessable.select(np.concatenate([usable[sure], wordings]))
        return with_labels(chosen, labels)

    def _fit(
        self,
        kept: np.ndarray,
        guessed: Dataset | None,
        recipe: Recipe,
        validation: Dataset,
        is_final: bool,
    ) -> Trained:
        """Train a model on some labelled rows and any guessed ones.

        Guesses are passed over less often than labelled rows, since they teach less.

        Args:
            kept: The numbers of the labelled rows.
            guessed: Tokenized rows with guessed labels.
            recipe: The settings.
            validation: Rows that choose the epoch and calibrate the model. There may be none.
            is_final: Whether to tell the user of this training.
        """
        if guessed and "epochs" not in recipe.typed:
            epochs = recipe.loop.epochs
            third = math.ceil(epochs / 3)
            share = len(kept) / (len(kept) + len(guessed))
            epochs = max(round(share * epochs), third)
            # The guesses with a high error are mostly the wrong ones.
            recipe = replace(recipe, loop=replace(recipe.loop, epochs=epochs, hard_rows=False))
        rows = self.rows._replace(
            train=self.rows.train.select(kept) if len(kept) else self.nothing,
            validation=validation,
            guessed=guessed,
            counts_guesses=self.inbox.is_counted,
        )
        fit = self.run.fit if is_final else self.run.try_out
        trained = fit(prepare(rows, self.backbone, recipe), recipe)
        trained.summary["rows"] = len(kept)
        if guessed:
            wordings = len(self.guessable) - self.inbox.texts
            trained.summary["guessed_rows"] = len(guessed) - wordings
        return trained

    def _trust(self, opinions: list[FirstOpinion]) -> Trust:
        """Return the say of each source of a guess, as the held-out rows in `opinions` bear out."""
        guesser = self.inbox.guesser
        return Trust() if guesser is None else guesser.choose_trust(opinions)

    def _are_guesses_used(self, helped: np.ndarray, alone: np.ndarray) -> bool:
        """Return whether to keep the guesses, given the held-out rows right with and without."""
        is_worse = _is_clearly_worse(helped, alone)
        logger.info(
            f"Of {len(alone):,} held-out rows, {helped.sum():,} are right with the guesses and "
            f"{alone.sum():,} without, so they are {'left out' if is_worse else 'used'}."
        )
        return not is_worse

    def without_rows(self) -> Outcome:
        """Train on guesses that no labelled rows can check, and describe what the model does."""
        kept = np.arange(len(self.corpus.train))
        scores = self._scores(kept, None, Trust())
        # The texts are in the order of their hashes, so the first are a fair sample.
        aside = 0 if self.rows.validation else min(len(scores) // 5, MOST_SET_ASIDE)
        aside *= aside >= FEWEST_SET_ASIDE
        guessed = self._guessed(scores, np.arange(aside, len(scores)))
        trained = self._fit(kept, guessed, self.run.recipe, self.rows.validation, is_final=True)
        if aside:
            guesses = scores[:aside].argmax(1).tolist()
            calibrate(trained.model, with_labels(self.texts.select(np.arange(aside)), guesses))
        if self.inbox.guesser is None:
            return Outcome(trained)
        cleaner = Cleaner.of(getattr(trained.tokenizer, "backend_tokenizer", None))
        stored = self.inbox.rows.select(np.arange(self.inbox.texts))
        summary = summarise_inbox(
            self.corpus.task.labels,
            [cleaner.clean(text) for text, _ in read_rows(stored)],
            stored[SOURCE][:],
            self._logits(trained.model, self.texts).argmax(1),
            self.inbox.guesser,
            scores,
        )
        return Outcome(trained, inbox=summary)

    def with_validation(self) -> Outcome:
        """Train with and without guesses, and keep the model that the validation rows favour."""
        recipe = self.run.recipe
        validation = self.rows.validation
        kept = np.arange(len(self.rows.train))
        alone = self._fit(kept, None, recipe, validation, is_final=True)
        judged = np.arange(min(len(validation), MOST_ROWS))
        on_judged = self._logits(alone.model, validation.select(judged))
        on_texts = self._logits(alone.model, self.texts)
        first = FirstOpinion(kept, len(kept) + judged, on_judged, on_texts)
        guessed = self._guessed(self._scores(kept, on_texts, self._trust([first])))
        helped = self._fit(kept, guessed, recipe, validation, is_final=True)
        right = (self._is_right(trained.model, validation) for trained in (helped, alone))
        return Outcome(helped if self._are_guesses_used(*right) else alone)

    def by_folds(self) -> Outcome:
        """Cross-validate with and without guesses, and train on every row in the better way."""
        recipe = for_a_fold(self.run.recipe)
        # A label may have a name and no row, so a fold may have to do without its rows too.
        folds = split_folds(self.corpus, keeps_labels=not self.inbox.is_counted)
        if not folds.splits:
            return self.with_validation()

        def cross_validate(
            guesses: list[Dataset | None],
        ) -> Iterator[tuple[BaseClassifier, Dataset]]:
            """Yield each fold's model, trained with its guesses, and its held-out rows."""
            way = "with" if guesses[0] else "without"
            for number, ((kept, scored), guessed) in enumerate(
                zip(folds.splits, guesses, strict=True), 1
            ):
                logger.info(f"Cross-validating {way} the guesses: fold {number} of {len(guesses)}.")
                trained = self._fit(kept, guessed, recipe, self.nothing, is_final=False)
                yield trained.model, self.rows.train.select(scored)

        opinions, alone_parts, alone = [], [], []
        for (model, held_out), split in zip(
            cross_validate([None] * len(folds.splits)), folds.splits, strict=True
        ):
            logits = (self._logits(model, rows) for rows in (held_out, self.texts))
            opinions.append(FirstOpinion(*split, *logits))
            alone_parts.append(held_out_parts(model, held_out))
            alone.append(self._is_right(model, held_out))
        trust = self._trust(opinions)
        helped_parts, helped = [], []
        guesses = [self._guessed(self._scores(o.kept, o.on_texts, trust)) for o in opinions]
        for model, held_out in cross_validate([*guesses]):
            helped_parts.append(held_out_parts(model, held_out))
            helped.append(self._is_right(model, held_out))

        kept = np.arange(len(self.rows.train))
        guessed = None
        parts = alone_parts
        if self._are_guesses_used(np.concatenate(helped), np.concatenate(alone)):
            first = np.mean([opinion.on_texts for opinion in opinions], axis=0)
            guessed = self._guessed(self._scores(kept, first, trust))
            parts = helped_parts
        trained = self._fit(kept, guessed, self.run.recipe, self.nothing, is_final=True)
        found = OutOfFold.of(folds, parts)
        return Outcome(
            trained, calibrate_on_folds(trained, self.corpus, self.rows, found, self.run.recipe)
        )

    def train(self) -> Outcome:
        """Train the model in the way that its labelled rows allow."""
        labels = set(self.corpus.train["label"]) if self.inbox.is_counted else ()
        if self.inbox.is_counted and (len(self.corpus.train) < FEWEST_ROWS or len(labels) < 2):
            return self.without_rows()
        return self.by_folds() if self.corpus.cross_validated else self.with_validation()

"""Asking a teacher about texts, and making its scores a student's targets."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from datasets import concatenate_datasets
from transformers import PreTrainedTokenizerBase

from hf_agn.data.stored_rows import GROUP, read_rows, store_rows
from hf_agn.errors import InputError, listing
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.statistics.counting import fold_of
from hf_agn.statistics.map_step import attach_statistics
from hf_agn.task import Answers, Text, names_in, shown
from hf_agn.tokenization.encoding import encode, with_targets
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.corpus import Corpus
from hf_agn.training.distill.augmenting import Augmenter
from hf_agn.training.loop.hardware import cpu_precision
from hf_agn.training.prepare import TrainingData
from hf_agn.utils.progress import Step

logger = logging.getLogger(__name__)

# Further copies of the same few rows add little. Set by hand.
MAX_COPIES_PER_ROW = 30
# An answer is sure if it is not among this share of the least confident, or has this confidence.
# Neither number was tuned.
UNSURE_SHARE = 0.25
SURE_CONFIDENCE = 0.95


def _require_every_label(corpus: Corpus, unlabelled: Answers | None) -> None:
    """Raise an `InputError` if one of the teacher's labels has no text for the student to learn.

    A teacher also gives a label to a few texts of other labels, and is seldom sure of those. So
    among unlabelled texts, only its surer answers count.

    Args:
        corpus: The labelled rows.
        unlabelled: The teacher's answers to the unlabelled texts, if there are any.
    """
    labels = corpus.task.labels
    present = {name for _, label in read_rows(corpus.train) for name in names_in(label)}
    if unlabelled is not None:
        is_sure = unlabelled.confidence >= min(
            np.quantile(unlabelled.confidence, UNSURE_SHARE), SURE_CONFIDENCE
        )
        texts = unlabelled.predicted[is_sure].sum(0)
        present.update(labels[label] for label in np.flatnonzero(texts >= MIN_TEXTS))
    missing = [shown(name) for name in labels if name not in present]
    if not missing:
        return
    if len(present) == 1:
        cause = f'All the texts have one label, "{shown(present.pop())}", so the student would lose'
    else:
        cause = "No text has these labels of the teacher, so the student would lose them"
    raise InputError(
        f"{cause}: {listing(missing)}. Add rows of those labels to the data, such as the rows that "
        "`hf-agn update` was given, or give several texts of each with --unlabelled."
    )


def _teacher_answers(teacher: Scorer, texts: list[Text], recipe: Recipe) -> Answers:
    """Run the teacher over the texts with a progress bar, in the recipe's precision."""
    parts = []
    with closing(Step("Asking the teacher", len(texts))) as step, cpu_precision(recipe):
        for start in range(0, len(texts), TEXTS_PER_CHUNK):
            parts.append(teacher.answer(texts[start : start + TEXTS_PER_CHUNK]))
            step.advance(len(parts[-1].scores))
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _whole_words(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """Return the vocabulary's tokens that consist of three or more letters, sorted."""
    spelled = (
        tokenizer.convert_tokens_to_string([token]).strip() for token in tokenizer.get_vocab()
    )
    return sorted({word for word in spelled if word.isalpha() and len(word) > 2})


def label_with(
    teacher: Scorer, others: list[Text], corpus: Corpus, recipe: Recipe, scratch: Path
) -> tuple[Corpus, np.ndarray]:
    """Add unlabelled texts to the training rows, under the labels that the teacher predicts.

    Args:
        teacher: The teacher.
        others: The unlabelled texts, if any.
        corpus: The labelled rows.
        recipe: The student's recipe.
        scratch: A folder in which to store the added rows.

    Returns:
        The larger corpus, and the teacher's scores for all its training rows.
    """
    task = corpus.task
    unlabelled = _teacher_answers(teacher, others, recipe) if others else None
    _require_every_label(corpus, unlabelled)
    scores = _teacher_answers(teacher, [text for text, _ in read_rows(corpus.train)], recipe).scores
    if unlabelled is None:
        return corpus, scores
    rows = zip(others, map(task.label_of, unlabelled.predicted), strict=True)
    stored = store_rows(rows, scratch / "unlabelled.arrow", task.has_pairs, task.kind)
    train = concatenate_datasets([corpus.train, corpus.with_extra(stored).extra])
    return replace(corpus, train=train), np.concatenate([scores, unlabelled.scores])


def with_teachers_scores(
    data: TrainingData, corpus: Corpus, scores: np.ndarray, teacher: Scorer, recipe: Recipe
) -> TrainingData:
    """Return the training data with soft targets from the teacher, and with augmented rows.

    Args:
        data: The student's data, prepared from `corpus`.
        corpus: The rows, including any unlabelled texts that the teacher has labelled.
        scores: The teacher's scores for its training rows.
        teacher: The teacher, which scores the augmented rows.
        recipe: The student's recipe, with the temperature and the number of augmented rows.
    """
    config = data.model.config
    tokenizer = data.tokenizer
    texts = [text for text, _ in read_rows(corpus.train)]
    groups = list(data.labelled[GROUP])
    folds = [fold_of(np.empty(0), max(config.folds, 1), group) for group in groups]
    count = min(recipe.distill.augmented_rows, MAX_COPIES_PER_ROW * len(texts))
    own_words = list(map(teacher.cleaner.clean, texts))  # A copy has no lines to be cleaned by.
    copies = list(
        Augmenter(_whole_words(tokenizer), recipe.loop.seed).copies(own_words, folds, count)
    )
    if copies:
        altered = [text for _, text in copies]
        scores = np.concatenate([scores, _teacher_answers(teacher, altered, recipe).scores])
        texts += altered
        groups += [groups[row] for row, _ in copies]
    targets = corpus.task.kind.soften(scores, recipe.distill.teacher_temperature)
    parts = (slice(at, at + TEXTS_PER_CHUNK) for at in range(0, len(texts), TEXTS_PER_CHUNK))
    taught = concatenate_datasets(
        [with_targets(encode(texts[part], tokenizer, config), targets[part]) for part in parts]
    ).add_column(GROUP, groups)
    workers = recipe.statistics.num_proc
    taught = attach_statistics(
        data.model, taught, counted=data.labelled, group_column=GROUP, num_proc=workers
    )
    return replace(data, train=taught)

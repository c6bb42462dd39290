"""Asking a teacher about texts, and making its scores a student's targets."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from datasets import concatenate_datasets
from transformers import PreTrainedTokenizerBase

from hf_agn.data.stored_rows import GROUP, read_rows, store_rows
from hf_agn.errors import InputError
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.progress import Step
from hf_agn.statistics.counting import fold_of
from hf_agn.statistics.map_step import attach_statistics
from hf_agn.task import Answers, Text, names_in
from hf_agn.tokenization.encoding import encode, with_targets
from hf_agn.training.corpus import Corpus
from hf_agn.training.distill.augmenting import Augmenter
from hf_agn.training.hardware import cpu_precision
from hf_agn.training.prepare import TrainingData
from hf_agn.training.recipe import Recipe

logger = logging.getLogger(__name__)

# Further copies of the same few rows teach nothing new.
MOST_COPIES_OF_A_ROW = 30


def _require_several_labels(corpus: Corpus, answers_to_others: np.ndarray) -> None:
    names = {name for _, label in read_rows(corpus.train) for name in names_in(label)}
    names.update(corpus.task.labels[label] for label in np.flatnonzero(answers_to_others.any(0)))
    if len(names) == 1 < len(corpus.task.labels):
        raise InputError(
            f'All the texts have one label, "{names.pop()}", so the student could learn no other. '
            "Give rows of each of the teacher's labels, or more texts with --unlabelled."
        )


def _ask(teacher: Scorer, texts: list[Text], recipe: Recipe) -> Answers:
    parts = []
    with closing(Step("Asking the teacher", len(texts))) as step, cpu_precision(recipe):
        for start in range(0, len(texts), TEXTS_PER_CHUNK):
            parts.append(teacher.answer(texts[start : start + TEXTS_PER_CHUNK]))
            step.advance(len(parts[-1].scores))
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _whole_words(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    spelled = (
        tokenizer.convert_tokens_to_string([token]).strip() for token in tokenizer.get_vocab()
    )
    return sorted({word for word in spelled if word.isalpha() and len(word) > 2})


def label_with(
    teacher: Scorer, others: list[Text], corpus: Corpus, recipe: Recipe, scratch: Path
) -> tuple[Corpus, np.ndarray]:
    """Add the `others` to the training rows, under the teacher's labels.

    Also return the teacher's scores for all those rows.
    """
    task = corpus.task
    answers = _ask(teacher, [text for text, _ in read_rows(corpus.train)] + others, recipe)
    predicted = answers.predicted[len(corpus.train) :]
    _require_several_labels(corpus, predicted)
    if not others:
        return corpus, answers.scores
    rows = zip(others, map(task.label_of, predicted), strict=True)
    stored = store_rows(rows, scratch / "unlabelled.arrow", task.has_pairs, task.multi_label)
    train = concatenate_datasets([corpus.train, corpus.with_extra(stored).extra])
    return replace(corpus, train=train), answers.scores


def with_teachers_scores(
    data: TrainingData, corpus: Corpus, scores: np.ndarray, teacher: Scorer, recipe: Recipe
) -> TrainingData:
    """Train on `scores` for the corpus's rows, and on the teacher's for altered copies of them."""
    config, tokenizer = data.model.config, data.tokenizer
    texts = [text for text, _ in read_rows(corpus.train)]
    groups = list(data.labelled[GROUP])
    folds = [fold_of(np.empty(0), max(config.folds, 1), group) for group in groups]
    count = min(recipe.distill.augmented_rows, MOST_COPIES_OF_A_ROW * len(texts))
    own_words = list(map(teacher.cleaner.clean, texts))  # A copy has no lines to be cleaned by.
    copies = list(
        Augmenter(_whole_words(tokenizer), recipe.loop.seed).copies(own_words, folds, count)
    )
    if copies:
        altered = [text for _, text in copies]
        scores = np.concatenate([scores, _ask(teacher, altered, recipe).scores])
        texts += altered
        groups += [groups[row] for row, _ in copies]
    targets = corpus.task.soften(scores, recipe.distill.teacher_temperature)
    parts = (slice(at, at + TEXTS_PER_CHUNK) for at in range(0, len(texts), TEXTS_PER_CHUNK))
    taught = concatenate_datasets(
        [with_targets(encode(texts[part], tokenizer, config), targets[part]) for part in parts]
    ).add_column(GROUP, groups)
    workers = recipe.statistics.num_proc
    taught = attach_statistics(
        data.model, taught, counted=data.labelled, group_column=GROUP, num_proc=workers
    )
    return replace(data, train=taught)

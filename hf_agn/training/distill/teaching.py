"""Training a small model on a large one's scores."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets, is_progress_bar_enabled
from scipy.special import softmax
from tqdm.auto import tqdm
from transformers import PreTrainedTokenizerBase, set_seed

from hf_agn.data.identity import text_identity
from hf_agn.data.labels import names_in
from hf_agn.data.stored_rows import GROUP, read_rows, store_rows
from hf_agn.data.table import Text
from hf_agn.errors import InputError
from hf_agn.inference.backends.pytorch import TorchPredictor
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Answers, Predictor
from hf_agn.local_paths import last_part
from hf_agn.models.backbones import RANDOM_VECTORS
from hf_agn.models.families import section_of
from hf_agn.statistics.counting import fold_of
from hf_agn.statistics.map_step import attach_statistics, fit_statistics
from hf_agn.tokenization.encoding import encode, tokenize_rows, with_targets
from hf_agn.tokenization.word_tokenizer import has_rare_words
from hf_agn.training.arguments import cpu_has_bf16
from hf_agn.training.backbone import assemble
from hf_agn.training.corpus import Corpus
from hf_agn.training.distill.augmenting import Augmenter
from hf_agn.training.distill.seen_rows import looks_trained_on
from hf_agn.training.distributed import Team
from hf_agn.training.fit import Lessons, Trained, run_lessons
from hf_agn.training.label_balance import balance_labels
from hf_agn.training.recipe import Recipe, load_recipe
from hf_agn.training.settings import TrainingSettings
from hf_agn.training.workspace import Workspace

logger = logging.getLogger(__name__)

# Further copies of the same few rows teach nothing new.
MOST_COPIES_OF_A_ROW = 30


def student_recipe(
    name: str | os.PathLike[str], overrides: Mapping[str, Any], teacher: Predictor, folder: Path
) -> Recipe:
    """Unless other word vectors are named, the student takes the teacher's, in its language.

    `folder` holds the teacher. If its vocabulary has rare words, the student trains its own.
    """
    recipe = load_recipe(name, overrides)
    usual = load_recipe("default", {}).training.word_vectors, last_part(str(folder))
    is_chosen = "word_vectors" in overrides or recipe.training.word_vectors not in usual
    is_encoder = section_of(recipe.training.model) == "encoder"
    if not isinstance(teacher, TorchPredictor) or is_chosen or is_encoder:
        return recipe
    is_unfit = has_rare_words(teacher.tokenizer) and not recipe.architecture["keep_rare_terms"]
    vectors = RANDOM_VECTORS if is_unfit else str(folder)
    return load_recipe(name, {**overrides, "word_vectors": vectors})


def withhold_seen_rows(teacher: Predictor, corpus: Corpus) -> None:
    """Give no figures for rows that the teacher was trained on, and so passes on."""
    for split, rows in corpus.held_out().items():
        is_seen = corpus.trained_on.get(split)
        if is_seen is None and isinstance(teacher, TorchPredictor):
            is_seen = looks_trained_on(teacher, read_rows(rows))
        if is_seen:
            corpus.unscored.add(split)
            logger.warning(
                f"The teacher was trained on the {split} rows, or on many of them, so they cannot "
                f"measure it or the student. For figures, give --{split} rows that it has not seen."
            )


def _require_several_labels(corpus: Corpus, answers_to_others: np.ndarray) -> None:
    names = {name for _, label in read_rows(corpus.train) for name in names_in(label)}
    names.update(corpus.label_names[label] for label in np.flatnonzero(answers_to_others.any(0)))
    if len(names) == 1 < len(corpus.label_names):
        raise InputError(
            f'All the texts have one label, "{names.pop()}", so the student could learn no other. '
            "Give rows of each of the teacher's labels, or more texts with --unlabelled."
        )


def _ask(teacher: Predictor, texts: Sequence[Text], settings: TrainingSettings) -> Answers:
    starts = range(0, len(texts), TEXTS_PER_CHUNK)
    bar = tqdm(starts, "Asking the teacher", unit="batch", disable=not is_progress_bar_enabled())
    with torch.autocast("cpu", enabled=settings.mixed_precision and cpu_has_bf16()):
        parts = [teacher.answers(texts[start : start + TEXTS_PER_CHUNK]) for start in bar]
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def soften(scores: np.ndarray, temperature: float, multi_label: bool) -> np.ndarray:
    """Flatter scores show which other labels came close."""
    if multi_label:  # Softened, the many absent labels would drown the few that are present.
        return scores
    return np.asarray(softmax(np.log(scores.clip(min=1e-30)) / temperature, axis=1))


def _unseen(texts: Iterable[Text], corpus: Corpus) -> list[Text]:
    """A validation or test text must not be trained on, even without its label."""
    given = {text_identity(text): text for text in texts}
    if not given:
        return []
    splits = filter(None, (corpus.train, corpus.validation, corpus.test))
    taken = {text_identity(text) for rows in splits for text, _ in read_rows(rows)}
    if copies := len(taken & given.keys()):
        logger.warning(
            f"{copies:,} of the unlabelled texts are also training, validation or test rows, and "
            "are left out."
        )
    return [text for identity, text in given.items() if identity not in taken]


def _whole_words(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    spelled = (
        tokenizer.convert_tokens_to_string([token]).strip() for token in tokenizer.get_vocab()
    )
    return sorted({word for word in spelled if word.isalpha() and len(word) > 2})


def _pseudo_labelled(
    texts: list[Text], given: np.ndarray, corpus: Corpus, workspace: Workspace
) -> Dataset:
    names = ([corpus.label_names[label] for label in row.nonzero()[0]] for row in given)
    rows = zip(texts, (row if corpus.multi_label else row[0] for row in names), strict=True)
    path = workspace.scratch / "unlabelled.arrow"
    return store_rows(rows, path, corpus.has_pairs, corpus.multi_label)


def distill_model(
    teacher: Predictor,
    unlabelled: Iterable[Text],
    recipe: Recipe,
    corpus: Corpus,
    workspace: Workspace,
    team: Team,
) -> Trained:
    """The student's counts come from the labelled rows, and the teacher's labels for the others."""
    settings = recipe.training
    set_seed(settings.seed)
    texts = [text for text, _ in read_rows(corpus.train)] + _unseen(unlabelled, corpus)
    answers, labelled = _ask(teacher, texts, settings), len(corpus.train)
    _require_several_labels(corpus, answers.given[labelled:])
    if len(texts) > labelled:
        given = answers.given[labelled:]
        corpus.set_extra(_pseudo_labelled(texts[labelled:], given, corpus, workspace))
    model, tokenizer = assemble(recipe, corpus)
    config = model.config

    real = filter(None, (corpus.train, corpus.extra))
    counted = concatenate_datasets([tokenize_rows(rows, tokenizer, config) for rows in real])
    groups = list(counted[GROUP])
    balance_labels(model, counted, settings)
    fit_statistics(
        model, counted, seed=settings.seed, group_column=GROUP, num_proc=settings.num_proc
    )

    folds = [fold_of(np.empty(0), max(config.folds, 1), group) for group in groups]
    count = min(settings.augmented_rows, MOST_COPIES_OF_A_ROW * len(texts))
    copies = list(Augmenter(_whole_words(tokenizer), settings.seed).copies(texts, folds, count))
    scores = answers.scores
    if copies:
        scores = np.concatenate(
            [scores, _ask(teacher, [text for _, text in copies], settings).scores]
        )
    texts += (text for _, text in copies)
    groups += [groups[row] for row, _ in copies]
    targets = soften(scores, settings.teacher_temperature, corpus.multi_label)
    parts = (slice(at, at + TEXTS_PER_CHUNK) for at in range(0, len(texts), TEXTS_PER_CHUNK))
    taught = concatenate_datasets(
        [with_targets(encode(texts[part], tokenizer, config), targets[part]) for part in parts]
    ).add_column(GROUP, groups)
    taught = attach_statistics(
        model, taught, counted=counted, group_column=GROUP, num_proc=settings.num_proc
    )
    lessons = Lessons(taught, counted, tokenize_rows(corpus.validation, tokenizer, config))
    return run_lessons(recipe, model, tokenizer, lessons, workspace, team)

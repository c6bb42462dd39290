"""The one training path: every model, fusion and recipe goes through `run_lessons`."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from transformers import PreTrainedTokenizerBase, PrinterCallback, set_seed

from hf_agn.data.stored_rows import GROUP
from hf_agn.errors import InputError
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.word_vectors import WordVectors
from hf_agn.quiet import quiet_transformers
from hf_agn.statistics.counting import count_terms
from hf_agn.statistics.linear_path import fit_linear_path
from hf_agn.statistics.map_step import attach_statistics, fit_statistics
from hf_agn.tokenization.collator import AGNCollator
from hf_agn.tokenization.encoding import for_the_network, lengths_of, tokenize_rows
from hf_agn.tokenization.lengths import CutTexts
from hf_agn.training.arguments import explained_by_fields, logs_beside, training_arguments
from hf_agn.training.averaging import AveragingTrainer
from hf_agn.training.backbone import assemble
from hf_agn.training.calibration import calibrate
from hf_agn.training.corpus import Corpus
from hf_agn.training.distributed import Team
from hf_agn.training.epochs import epoch_metrics
from hf_agn.training.head_start import give_head_start, head_scale
from hf_agn.training.label_balance import balance_labels
from hf_agn.training.optimizers import build_optimizer
from hf_agn.training.progress import Progress
from hf_agn.training.recipe import Recipe
from hf_agn.training.resumable import Checkpoints, ResumableTrainer
from hf_agn.training.settings import TrainingSettings
from hf_agn.training.workspace import Workspace

logger = logging.getLogger(__name__)


class Lessons(NamedTuple):
    """Tokenized rows."""

    train: Dataset  # for the network, with statistics attached
    labelled: Dataset  # for the linear path, with plain labels
    validation: Dataset


class Trained(NamedTuple):
    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    summary: dict[str, Any]


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """A sharp softmax gives gradients so small that a CPU takes many times longer over them."""
    was_flushing = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def with_statistics(
    model: BaseClassifier, train: Dataset, extra: Dataset | None, settings: TrainingSettings
) -> Dataset:
    """Fit the model's statistics to the tokenized rows, and attach them to the training rows."""
    workers = settings.num_proc
    fit_statistics(
        model,
        train,
        seed=settings.seed,
        group_column=GROUP,
        extra_counts=None if extra is None else count_terms(model.config, extra, num_proc=workers),
        shuffled_counts=settings.shuffled_counts,
        num_proc=workers,
    )
    return for_the_network(attach_statistics(model, train, group_column=GROUP, num_proc=workers))


def _fit(
    team: Team,
    recipe: Recipe,
    model: BaseClassifier,
    tokenizer: PreTrainedTokenizerBase,
    train: Dataset,
    validation: Dataset,
    workspace: Workspace,
    gate_scale: float,
) -> tuple[dict[str, Any], torch.device]:
    """The part that every process runs. It leaves the best epoch in the workspace."""
    settings = recipe.training
    arguments = training_arguments(
        settings,
        recipe.trainer,
        rows=len(train),
        multi_label=model.config.multi_label,
        processes=team.size,
        folder=workspace.incoming,
    )
    patience = math.ceil(settings.patience * max(arguments.num_train_epochs / settings.epochs, 1))
    tolerance = settings.tolerated_rows and (settings.tolerated_rows + 0.5) / len(validation)
    checkpoints = Checkpoints(workspace, team, patience, settings.checkpoint_minutes, tolerance)
    with explained_by_fields(recipe.trainer), logs_beside(workspace.output):
        optimizer = build_optimizer(model.to(arguments.device), recipe, arguments, gate_scale)
        # A schedule-free optimizer puts an average of its own into the model, in its `eval`.
        averages = settings.weight_averaging and not hasattr(optimizer, "eval")
        trainer = (AveragingTrainer if averages else ResumableTrainer)(
            model,
            arguments,
            train_dataset=train,
            eval_dataset=validation,
            data_collator=AGNCollator(tokenizer),
            optimizers=(optimizer, None),
            compute_metrics=lambda prediction: epoch_metrics(prediction, settings.best_epoch_by),
            callbacks=[checkpoints, Progress()],
        )
    trainer.remove_callback(PrinterCallback)
    if not checkpoints.progress["finished"]:
        latest = workspace.checkpoint("latest")
        with quiet_transformers(), flushed_denormals():
            try:
                trainer.train(resume_from_checkpoint=None if latest is None else str(latest))
            except InputError:  # It diverged, and would again if resumed.
                if team.leads and workspace.progress is not None:
                    workspace.discard()
                raise
    if checkpoints.progress["best"] is None:
        raise InputError("Settings: training ended before its first validation. Give more steps.")
    return checkpoints.summary() | {"processes": arguments.world_size}, arguments.device


def run_lessons(
    recipe: Recipe,
    model: BaseClassifier,
    tokenizer: PreTrainedTokenizerBase,
    lessons: Lessons,
    workspace: Workspace,
    team: Team,
    gate_scale: float = 1.0,
) -> Trained:
    """Train, or go on from the workspace's checkpoint; return the best epoch, calibrated."""
    settings, config = recipe.training, model.config
    cut = CutTexts(config.max_tokens, config.token_limit)
    cut.add(lengths_of(lessons.labelled))
    cut.report("training texts")
    logger.info(
        f"Training {settings.model} with fusion {config.fusion} on {len(lessons.train):,} rows; "
        f"{len(lessons.validation):,} validation rows choose the epoch."
    )
    summary, device = team.together(
        _fit, recipe, model, tokenizer, lessons.train, lessons.validation, workspace, gate_scale
    )
    with quiet_transformers():
        model = type(model).from_pretrained(workspace.checkpoint("best")).to(device)
    if isinstance(vectors := model.get_input_embeddings(), WordVectors):
        vectors.fold(model.config)
    if settings.linear_path:
        fit_linear_path(model, lessons.labelled, tokenizer, seed=settings.seed)
    if settings.calibrate or config.multi_label:
        calibrate(model, lessons.validation, thresholds_only=not settings.calibrate)
    summary |= {
        "device": device.type,
        "rows": len(lessons.train),
        "cut_texts": cut.past_window,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
    }
    return Trained(model, tokenizer, summary)


def train_model(recipe: Recipe, corpus: Corpus, workspace: Workspace, team: Team) -> Trained:
    """Build the model that the recipe asks for, and train it on the corpus."""
    settings = recipe.training
    set_seed(settings.seed)
    model, tokenizer = assemble(recipe, corpus)
    train, validation = (
        tokenize_rows(rows, tokenizer, model.config) for rows in (corpus.train, corpus.validation)
    )
    extra = None if corpus.extra is None else tokenize_rows(corpus.extra, tokenizer, model.config)
    balance_labels(model, train, settings)
    lessons = Lessons(with_statistics(model, train, extra, settings), train, validation)
    scale = head_scale(settings, model.config, len(train))
    if settings.head_start and workspace.progress is None:
        give_head_start(model, train, settings.seed, tokenizer, settings.label_name_weight, scale)
    return run_lessons(recipe, model, tokenizer, lessons, workspace, team, gate_scale=scale)

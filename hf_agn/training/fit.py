"""The one training path: every model, fusion and recipe goes through `fit`."""

import copy
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import PreTrainedTokenizerBase, PrinterCallback

from hf_agn.errors import InputError
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.word_vectors import WordVectors
from hf_agn.quiet import quiet_transformers
from hf_agn.results import TrainingSummary
from hf_agn.statistics.linear_path import fit_linear_path
from hf_agn.tokenization.collator import AGNCollator
from hf_agn.tokenization.encoding import lengths_of
from hf_agn.tokenization.lengths import TokenLimits
from hf_agn.training.arguments import explained_by_fields, logs_beside, training_arguments
from hf_agn.training.averaging import AveragingTrainer
from hf_agn.training.calibration import calibrate
from hf_agn.training.distributed import Team
from hf_agn.training.epochs import epoch_metrics
from hf_agn.training.optimizers import build_optimizer
from hf_agn.training.prepare import TrainingData
from hf_agn.training.progress import Progress
from hf_agn.training.recipe import Recipe
from hf_agn.training.resumable import Checkpoints, ResumableTrainer
from hf_agn.training.workspace import Workspace

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    summary: TrainingSummary


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """A sharp softmax gives gradients so small that a CPU takes many times longer over them."""
    was_flushing = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def _train_network(
    team: Team, data: TrainingData, recipe: Recipe, workspace: Workspace
) -> tuple[Path, TrainingSummary]:
    """The part that every process runs. It returns the checkpoint of the best epoch."""
    settings, model = recipe.loop, copy.deepcopy(data.model)
    arguments = training_arguments(
        recipe,
        rows=len(data.train),
        multi_label=model.config.multi_label,
        processes=team.size,
        folder=workspace.incoming,
    )
    patience = math.ceil(settings.patience * max(arguments.num_train_epochs / settings.epochs, 1))
    tolerance = 0.0
    if settings.tolerated_rows:
        tolerance = (settings.tolerated_rows + 0.5) / len(data.validation)
    checkpoints = Checkpoints(workspace, team, patience, settings.checkpoint_minutes, tolerance)
    with explained_by_fields(recipe.trainer), logs_beside(workspace.output):
        optimizer = build_optimizer(model.to(arguments.device), recipe, arguments, data.gate_scale)
        # A schedule-free optimizer puts an average of its own into the model, in its `eval`.
        averages = settings.weight_averaging and not hasattr(optimizer, "eval")
        trainer = (AveragingTrainer if averages else ResumableTrainer)(
            model,
            arguments,
            train_dataset=data.train,
            eval_dataset=data.validation,
            data_collator=AGNCollator(data.tokenizer),
            optimizers=(optimizer, None),
            compute_metrics=partial(epoch_metrics, best_epoch_by=settings.best_epoch_by),
            callbacks=[checkpoints, Progress()],
        )
    trainer.remove_callback(PrinterCallback)
    if not checkpoints.progress["finished"]:
        latest = workspace.checkpoint(checkpoints.progress["latest"])
        with quiet_transformers(), flushed_denormals():
            try:
                trainer.train(resume_from_checkpoint=str(latest) if workspace.progress else None)
            except InputError:  # It diverged, and would again if resumed.
                if team.leads and workspace.fits:
                    workspace.discard()
                raise
    if checkpoints.progress["best"] is None:
        raise InputError("Settings: training ended before its first validation. Give more steps.")
    summary = checkpoints.summary()
    summary.update({"processes": arguments.world_size, "device": arguments.device.type})
    return workspace.checkpoint(checkpoints.progress["best"]), summary


def fit(data: TrainingData, recipe: Recipe, workspace: Workspace, team: Team) -> Trained:
    """Train a copy of the model, or go on from a checkpoint. Return the best epoch, calibrated."""
    config = data.model.config
    token_limits = TokenLimits(config.max_tokens, config.token_limit)
    cut_texts = token_limits.report(lengths_of(data.labelled).tolist(), "training texts")
    logger.info(
        f"Training {recipe.backbone.model} with fusion {config.fusion} on {len(data.train):,} "
        f"rows; {len(data.validation):,} validation rows choose the epoch."
    )
    best, summary = team.together(_train_network, data, recipe, workspace)
    with quiet_transformers():
        model = type(data.model).from_pretrained(best).to(summary["device"])
    if isinstance(vectors := model.get_input_embeddings(), WordVectors):
        vectors.fold(model.config)
    if recipe.statistics.linear_path:
        fit_linear_path(model, data.labelled, data.tokenizer, seed=recipe.loop.seed)
    if recipe.head.calibrate or config.multi_label:
        calibrate(model, data.validation, thresholds_only=not recipe.head.calibrate)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    summary.update({"rows": len(data.train), "cut_texts": cut_texts, "parameters": parameters})
    return Trained(model, data.tokenizer, summary)

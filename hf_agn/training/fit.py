"""The one training path: every model, fusion and recipe goes through `fit`."""

import logging
import math
import uuid
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils.memory import clear_device_cache
from datasets import Dataset
from safetensors.torch import load_file
from transformers import PreTrainedTokenizerBase, PrinterCallback, TrainingArguments
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_agn.errors import InputError
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.encoder import encoder_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.word_vectors import WordVectors
from hf_agn.results import TrainingSummary
from hf_agn.statistics.label_means import fit_label_means
from hf_agn.statistics.linear_path import fit_linear_path
from hf_agn.tokenization.collator import AGNCollator
from hf_agn.tokenization.encoding import lengths_of
from hf_agn.tokenization.lengths import TokenLimits
from hf_agn.tokenization.stored_states import STATES
from hf_agn.training.calibration import calibrate
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.arguments import (
    reporting_bad_fields,
    tensorboard_logs_beside,
    training_arguments,
)
from hf_agn.training.loop.averaging import AveragingTrainer
from hf_agn.training.loop.checkpoints import Checkpoints, ResumableTrainer
from hf_agn.training.loop.epochs import DivergedError, epoch_metrics
from hf_agn.training.loop.hard_rows import (
    EPOCHS_FOR_A_PASS,
    ROW,
    HardRows,
    draws_hard_rows,
    with_row_numbers,
)
from hf_agn.training.loop.hardware import cpu_precision, flushed_denormals
from hf_agn.training.loop.optimizers import build_optimizer
from hf_agn.training.loop.processes import Processes
from hf_agn.training.loop.progress import Progress
from hf_agn.training.loop.recovery import in_32_bits, is_out_of_memory, with_half_batches
from hf_agn.training.loop.workspace import Workspace
from hf_agn.training.prepare import TrainingData
from hf_agn.training.setup.frozen_layers import layers_worth_training, working_copy
from hf_agn.utils.devices import choose_device
from hf_agn.utils.quiet import quiet_transformers

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    """A trained model, its tokenizer, and the summary of its training."""

    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    summary: TrainingSummary


def _train_network(
    processes: Processes, data: TrainingData, recipe: Recipe, workspace: Workspace
) -> tuple[Path, TrainingSummary]:
    """Train the network, in every process. Return the best checkpoint's folder, and a summary.

    If the GPU's memory runs out, or fp16 overflows, training goes on with safer settings.
    """
    while True:
        arguments = training_arguments(
            recipe,
            rows=len(data.train),
            task=task_of(data.model.config),
            validates=bool(data.validation),
            processes=processes.size,
            folder=workspace.incoming,
        )
        try:
            return _run_trainer(processes, data, recipe, arguments, workspace)
        except DivergedError:
            if not arguments.fp16 or "fp16" in recipe.trainer:
                if processes.is_main and workspace.fits:  # It would diverge again if resumed.
                    workspace.discard()
                raise
            recipe = in_32_bits(recipe)
            workspace.restart_fit()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            recipe = with_half_batches(recipe, arguments)
        clear_device_cache(garbage_collection=True)


def _run_trainer(
    processes: Processes,
    data: TrainingData,
    recipe: Recipe,
    arguments: TrainingArguments,
    workspace: Workspace,
) -> tuple[Path, TrainingSummary]:
    """Run the `Trainer` from any last checkpoint. Return the best one's folder, and a summary."""
    settings = recipe.loop
    model = working_copy(data.model)
    # A checkpoint need not repeat the frozen layers, which are most of an encoder.
    frozen = {name for name, weights in model.named_parameters() if not weights.requires_grad}
    model._keys_to_ignore_on_save = frozen
    patience = math.ceil(settings.patience * max(arguments.num_train_epochs / settings.epochs, 1))
    tolerance = 0.0
    if settings.tolerated_rows and data.validation:
        tolerance = (settings.tolerated_rows + 0.5) / len(data.validation)
    latest = workspace.progress and workspace.checkpoint(workspace.progress["latest"])
    train = data.train
    hard_rows = None
    if draws_hard_rows(recipe, train, processes.size):
        train = train.add_column(ROW, np.arange(len(train)), new_fingerprint=uuid.uuid4().hex)
        hard_rows = HardRows(len(train), settings.seed, latest or None)
    first_validated = 1 if hard_rows is None else EPOCHS_FOR_A_PASS
    checkpoints = Checkpoints(
        workspace, processes, patience, settings.checkpoint_minutes, tolerance, first_validated
    )
    if (encoder := encoder_of(model)) and arguments.bf16 and arguments.device.type == "cpu":
        # There, the backward pass of fused attention takes as long as the rest of a step.
        with quiet_transformers():
            encoder.encoder.set_attn_implementation("eager")
    torch.nn.Module.to(model, arguments.device)
    with reporting_bad_fields(recipe.trainer), tensorboard_logs_beside(workspace.output):
        optimizer = build_optimizer(model, recipe, arguments, data.gate_scale)
        # A schedule-free optimizer puts an average of its own into the model, in its `eval`.
        averages = settings.weight_averaging and not hasattr(optimizer, "eval")
        trainer = (AveragingTrainer if averages else ResumableTrainer)(
            model,
            arguments,
            train_dataset=train,
            eval_dataset=data.validation or None,
            data_collator=partial(with_row_numbers, AGNCollator(data.tokenizer)),
            optimizers=(optimizer, None),
            compute_metrics=partial(
                epoch_metrics, config=model.config, best_epoch_by=settings.best_epoch_by
            ),
            callbacks=[checkpoints, Progress()],
        )
    trainer.hard_rows = hard_rows
    trainer.remove_callback(PrinterCallback)
    if not checkpoints.progress["finished"]:
        with quiet_transformers(), flushed_denormals():
            trainer.train(resume_from_checkpoint=str(latest) if latest else None)
    if checkpoints.progress["best"] is None:
        raise InputError("Settings: training ended before its first validation. Give more steps.")
    summary = checkpoints.summary()
    summary.update({"processes": arguments.world_size, "device": arguments.device.type})
    return workspace.checkpoint(checkpoints.progress["best"]), summary


def fit(data: TrainingData, recipe: Recipe, workspace: Workspace, processes: Processes) -> Trained:
    """Train a copy of the model, or resume its training, and return it as of its best epoch.

    The linear path, the label means and the calibration are fitted to that epoch's weights. The
    result also holds the tokenizer and a summary of the training.

    Args:
        data: The model, with its counts fitted, and its tokenized rows.
        recipe: The settings.
        workspace: Holds the checkpoints.
        processes: Those that share the training of the network.
    """
    best, summary = processes.together(_train_network, data, recipe, workspace)
    model = working_copy(data.model)
    model.load_state_dict(model.state_dict() | load_file(best / SAFE_WEIGHTS_NAME))
    torch.nn.Module.to(model.eval(), choose_device(recipe.device))
    if isinstance(vectors := model.get_input_embeddings(), WordVectors):
        vectors.fold(model.config)
    if recipe.statistics.linear_path:
        fit_linear_path(model, data.labelled, data.tokenizer, seed=recipe.loop.seed)
    with cpu_precision(recipe, STATES in data.labelled.column_names):
        fit_label_means(model, data.labelled, data.tokenizer, seed=recipe.loop.seed)
    if data.validation:
        calibrate(model, data.validation, thresholds_only=not recipe.head.calibrate)
    summary["rows"] = len(data.train)
    summary["parameters"] = sum(parameter.numel() for parameter in model.parameters())
    return Trained(model, data.tokenizer, summary)


def announce(model: BaseClassifier, train: Dataset, validation: Dataset, recipe: Recipe) -> int:
    """Log what is about to be trained, and return how many texts exceed the model's window."""
    config = model.config
    layers = layers_worth_training(recipe, None)
    token_limits = TokenLimits(config.max_tokens, config.token_limit)
    cut_texts = token_limits.report(lengths_of(train).tolist(), "training texts")
    what = recipe.backbone.model
    if encoder_of(model) is not None and layers != "all":
        what = f"the top {layers} layers of {what}" if layers else f"a classifier on {what}"
    choosing = f"; {len(validation):,} validation rows choose the epoch" if validation else ""
    logger.info(f"Training {what} with fusion {config.fusion} on {len(train):,} rows{choosing}.")
    return cut_texts

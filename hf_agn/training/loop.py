"""The one training path: every model, fusion and recipe goes through `train_model`."""

import logging
import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from transformers import PreTrainedTokenizerBase, PrinterCallback, TrainingArguments, set_seed

from hf_agn.errors import InputError
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.preparation.collator import AGNCollator
from hf_agn.preparation.corpus import Corpus
from hf_agn.preparation.counting import count_terms
from hf_agn.preparation.map_step import attach_statistics, fit_statistics
from hf_agn.preparation.quiet import quiet_transformers
from hf_agn.preparation.stored_rows import GROUP
from hf_agn.preparation.tokenizing import CutTexts, lengths_of, tokenize_rows
from hf_agn.training.assembly import assemble
from hf_agn.training.calibration import calibrate
from hf_agn.training.epochs import epoch_metrics, planned_epochs
from hf_agn.training.label_balance import balance_labels
from hf_agn.training.optimizers import build_optimizer
from hf_agn.training.progress import Progress
from hf_agn.training.recipe import Recipe
from hf_agn.training.resumable import Checkpoints, ResumableTrainer
from hf_agn.training.settings import TrainingSettings
from hf_agn.training.workspace import Workspace

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    summary: dict[str, Any]


def training_arguments(settings: TrainingSettings, epochs: int, folder: Path) -> TrainingArguments:
    on_gpu = torch.cuda.is_available()
    mixed = on_gpu and settings.mixed_precision
    bf16 = mixed and torch.cuda.is_bf16_supported(including_emulation=False)
    return TrainingArguments(
        output_dir=str(folder),
        seed=settings.seed,
        num_train_epochs=epochs,
        per_device_train_batch_size=settings.batch_size,
        per_device_eval_batch_size=settings.batch_size,
        remove_unused_columns=False,  # The collator takes what it needs.
        lr_scheduler_type="linear" if settings.schedule == "linear" else "constant_with_warmup",
        warmup_steps=settings.warmup_share,
        max_grad_norm=settings.max_grad_norm,
        bf16=bf16,
        fp16=mixed and not bf16,
        dataloader_pin_memory=on_gpu,
        eval_strategy="epoch",
        save_strategy="no",  # `Checkpoints` asks for each one.
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )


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
    group_column = GROUP if GROUP in train.column_names else None
    fit_statistics(
        model,
        train,
        seed=settings.seed,
        group_column=group_column,
        extra_counts=None if extra is None else count_terms(model.config, extra),
        shuffled_counts=settings.shuffled_counts,
    )
    return attach_statistics(model, train, group_column=group_column)


def train_model(recipe: Recipe, corpus: Corpus, workspace: Workspace) -> Trained:
    """Train, or go on from the workspace's checkpoint; return the best epoch, calibrated."""
    settings = recipe.training
    set_seed(settings.seed)
    model, tokenizer = assemble(recipe, corpus)
    config = model.config
    train, validation = (
        tokenize_rows(r, tokenizer, config) for r in (corpus.train, corpus.validation)
    )
    extra = None if corpus.extra is None else tokenize_rows(corpus.extra, tokenizer, config)
    cut = CutTexts(config)
    cut.add(lengths_of(train))
    cut.report("training texts")
    balance_labels(model, train, settings)
    train = with_statistics(model, train, extra, settings)

    epochs = planned_epochs(settings, len(train), config.multi_label)
    logger.info(
        f"Training {settings.model} with fusion {config.fusion} on {len(train):,} rows; "
        f"{len(validation):,} validation rows choose the epoch."
    )
    arguments = training_arguments(settings, epochs, workspace.incoming)
    patience = math.ceil(settings.patience * epochs / settings.epochs)
    checkpoints = Checkpoints(workspace, patience, settings.checkpoint_minutes)
    trainer = ResumableTrainer(
        model,
        arguments,
        train_dataset=train,
        eval_dataset=validation,
        data_collator=AGNCollator(tokenizer),
        optimizers=(build_optimizer(model.to(arguments.device), settings), None),
        compute_metrics=lambda prediction: epoch_metrics(prediction, settings.best_epoch_by),
        callbacks=[checkpoints, Progress()],
    )
    trainer.remove_callback(PrinterCallback)
    with quiet_transformers(), flushed_denormals():
        try:
            if not checkpoints.progress["finished"]:
                latest = workspace.checkpoint("latest")
                trainer.train(resume_from_checkpoint=None if latest is None else str(latest))
        except InputError:  # It diverged, and would again if resumed.
            if workspace.progress is not None:
                workspace.discard()
            raise
        del trainer
        model = type(model).from_pretrained(workspace.checkpoint("best")).to(arguments.device)
    if settings.calibrate or config.multi_label:
        calibrate(model, validation, thresholds_only=not settings.calibrate)
    summary = {
        "rows": len(train),
        "cut_texts": cut.past_window,
        "epochs": len(checkpoints.progress["merits"]),
        "best_epoch": checkpoints.best_epoch,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "seconds_per_epoch": round(statistics.median(checkpoints.progress["seconds"]), 3),
    }
    return Trained(model, tokenizer, summary)

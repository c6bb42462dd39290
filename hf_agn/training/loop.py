"""The one training path: every model, fusion and recipe goes through `train_model`."""

import itertools
import logging
import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import (
    EarlyStoppingCallback,
    EvalPrediction,
    PreTrainedTokenizerBase,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

from hf_agn.errors import InputError
from hf_agn.evaluation.metrics import ClassificationMetrics
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.preparation.collator import AGNCollator
from hf_agn.preparation.corpus import Corpus
from hf_agn.preparation.counting import count_terms
from hf_agn.preparation.map_step import attach_statistics, fit_statistics
from hf_agn.preparation.quiet import quiet_transformers
from hf_agn.preparation.tokenizing import tokenize_rows
from hf_agn.training.assembly import assemble
from hf_agn.training.calibration import calibrate
from hf_agn.training.optimizers import build_optimizer
from hf_agn.training.progress import EpochTimer, Progress
from hf_agn.training.recipe import Recipe
from hf_agn.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

# Small enough that the loss only decides between epochs with the same metric.
TIE_BREAK = 1e-7
# However few the rows, more passes than this only learn them by heart.
MAX_STRETCHED_EPOCHS = 50


def planned_epochs(settings: TrainingSettings, rows: int) -> int:
    """A small file gets more epochs, until the model has had `min_steps` updates."""
    stretched = math.ceil(settings.min_steps / math.ceil(rows / settings.batch_size))
    return max(settings.epochs, min(stretched, MAX_STRETCHED_EPOCHS))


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
        train_sampling_strategy="group_by_length",
        lr_scheduler_type="linear" if settings.schedule == "linear" else "constant_with_warmup",
        warmup_steps=settings.warmup_share,
        max_grad_norm=settings.max_grad_norm,
        bf16=bf16,
        fp16=mixed and not bf16,
        dataloader_pin_memory=on_gpu,
        eval_strategy="epoch",
        save_strategy="best",
        save_only_model=True,
        save_total_limit=1,
        load_best_model_at_end=True,
        metric_for_best_model="merit",
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )


def epoch_metrics(prediction: EvalPrediction, best_epoch_by: str) -> dict[str, Any]:
    logits, labels = torch.tensor(prediction.predictions), torch.tensor(prediction.label_ids)
    loss = torch.nn.functional.cross_entropy(logits, labels).item()
    if not math.isfinite(loss):
        raise InputError(
            "The loss is no longer a number, so training has diverged. Lower the learning rate "
            "with --set learning_rate=..., or on a GPU try --set mixed_precision=false."
        )
    metrics = ClassificationMetrics().compute(predictions=logits.argmax(-1), references=labels)
    return {"accuracy": metrics["accuracy"], "merit": metrics[best_epoch_by] - TIE_BREAK * loss}


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """A sharp softmax gives gradients so small that a CPU takes many times longer over them."""
    was_flushing = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


class Trained(NamedTuple):
    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    summary: dict[str, Any]


def train_model(recipe: Recipe, corpus: Corpus, scratch: Path) -> Trained:
    """Train, and return the best epoch's model, calibrated."""
    settings, label_names = recipe.training, corpus.label_names
    set_seed(settings.seed)
    # A word can be counted only if the vocabulary has it.
    texts = itertools.chain(corpus.train["text"], corpus.extra["text"] if corpus.extra else ())
    model, tokenizer = assemble(recipe, texts, label_names)
    train = tokenize_rows(corpus.train, tokenizer, label_names)
    validation = tokenize_rows(corpus.validation, tokenizer, label_names)
    extra_counts = None
    if corpus.extra is not None:
        extra = tokenize_rows(corpus.extra, tokenizer, label_names)
        extra_counts = count_terms(model.config, extra)
    fit_statistics(
        model,
        train,
        seed=settings.seed,
        extra_counts=extra_counts,
        shuffled_counts=settings.shuffled_counts,
    )

    epochs = planned_epochs(settings, len(train))
    logger.info(
        f"Training {settings.model} with fusion {model.config.fusion} on {len(train):,} rows; "
        f"{len(validation):,} validation rows choose the epoch."
    )
    arguments = training_arguments(settings, epochs, scratch / "checkpoints")
    patience = math.ceil(settings.patience * epochs / settings.epochs)
    timer = EpochTimer()
    trainer = Trainer(
        model,
        arguments,
        train_dataset=attach_statistics(model, train),
        eval_dataset=validation,
        data_collator=AGNCollator(tokenizer),
        optimizers=(build_optimizer(model.to(arguments.device), settings), None),
        compute_metrics=lambda prediction: epoch_metrics(prediction, settings.best_epoch_by),
        callbacks=[EarlyStoppingCallback(patience), Progress(), timer],
    )
    trainer.remove_callback(PrinterCallback)
    with quiet_transformers(), flushed_denormals():
        trainer.train()
    # Mixed precision is for training: the reported scores must be those of the saved model.
    model = trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
    if settings.calibrate:
        calibrate(model, validation)
    summary = {
        "rows": len(train),
        "epochs": len(timer.seconds),
        "best_epoch": (trainer.state.best_global_step or 0) * epochs // trainer.state.max_steps,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "seconds_per_epoch": round(statistics.median(timer.seconds), 3),
    }
    return Trained(model, tokenizer, summary)

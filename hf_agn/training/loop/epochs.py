"""How many epochs to plan, and how good each one was."""

import math
from typing import cast

import torch
from transformers import EvalPrediction

from hf_agn.errors import InputError
from hf_agn.evaluation.measures.accuracy import label_metrics
from hf_agn.models.logits import to_scores
from hf_agn.task import Task
from hf_agn.task.label_thresholds import best_threshold
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.setup.head_start import has_head_start

# Small enough that the loss only decides between epochs with the same metric.
TIE_BREAK = 1e-7
# However few the rows, more passes than this only learn them by heart.
MAX_STRETCHED_EPOCHS, MAX_EPOCHS_AFTER_A_HEAD_START = 50, 20
# Each of several labels is a question of its own, with few rows that answer yes.
MULTI_LABEL_STEPS_FACTOR = 4


def planned_epochs(recipe: Recipe, rows: int, task: Task, rows_in_a_step: int | None = None) -> int:
    """A small file gets more epochs, until the model has had `min_steps` updates."""
    settings = recipe.loop
    steps = settings.min_steps * (MULTI_LABEL_STEPS_FACTOR if task.multi_label else 1)
    most = MAX_STRETCHED_EPOCHS
    if has_head_start(recipe, task.multi_label):
        most = MAX_EPOCHS_AFTER_A_HEAD_START
        if settings.steps_per_label is not None:
            steps = min(steps, settings.steps_per_label * len(task.labels))
    stretched = math.ceil(steps / math.ceil(rows / (rows_in_a_step or settings.batch_size)))
    return max(settings.epochs, min(stretched, most))


def best_epoch(values: list[float], tolerance: float) -> int:
    """The last that is within `tolerance` of the best: an earlier one's small lead is luck."""
    if tolerance == 0:
        return values.index(max(values))
    return max(index for index, value in enumerate(values) if value >= max(values) - tolerance)


def require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise InputError(
            "The loss is no longer a number, so training has diverged. Lower the learning rate "
            "with --set learning_rate=..., or on a GPU try --set mixed_precision=false."
        )


def epoch_metrics(prediction: EvalPrediction, best_epoch_by: str) -> dict[str, float]:
    """With several labels to a row, micro F1 at its best threshold takes the place of accuracy."""
    logits, labels = torch.tensor(prediction.predictions), torch.tensor(prediction.label_ids)
    multi_label = labels.dim() > 1
    if multi_label:
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels.float()).item()
        require_finite(loss)
        scores = to_scores(logits, multi_label)
        reached = scores >= best_threshold(scores.numpy(), labels.numpy())
        predicted, expected = (
            [row.nonzero()[:, 0].tolist() for row in t] for t in (reached, labels)
        )
    else:
        require_finite(loss := torch.nn.functional.cross_entropy(logits, labels).item())
        predicted, expected = logits.argmax(-1, keepdim=True).tolist(), labels[:, None].tolist()
    metrics = cast(dict[str, float], label_metrics(predicted, expected, None, multi_label))
    headline = "micro_f1" if multi_label else "accuracy"
    chosen = metrics[headline if best_epoch_by == "accuracy" else best_epoch_by]
    return {headline: metrics[headline], "selection_metric": chosen - TIE_BREAK * loss}

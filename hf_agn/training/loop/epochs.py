"""How many epochs to plan, and how good each one was."""

import math
from typing import cast

import numpy as np
import torch
from transformers import EvalPrediction

from hf_agn.errors import InputError
from hf_agn.evaluation.measures.accuracy import label_metrics
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.task import Task
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.setup.head_start import has_head_start

# Small enough that the loss only decides between epochs with the same metric.
TIE_BREAK = 1e-7
# The most epochs that a small file is stretched to, since more would only overfit. Set by hand.
MAX_STRETCHED_EPOCHS = 50
MAX_EPOCHS_AFTER_A_HEAD_START = 20
# A multi-label task gets more steps, as each label has few positive rows. Set by hand.
MULTI_LABEL_STEPS_FACTOR = 4


def planned_epochs(recipe: Recipe, rows: int, task: Task, rows_in_a_step: int | None = None) -> int:
    """Return the number of epochs to train: the recipe's, or more for a small data set.

    Epochs are added, up to a limit, until they make the recipe's minimum number of optimizer steps.

    Args:
        recipe: The recipe.
        rows: The number of training rows.
        task: The task, whose kind and labels affect the steps needed.
        rows_in_a_step: The rows of one update over all devices. By default, the recipe's batch
            size.
    """
    settings = recipe.loop
    steps = settings.min_steps * (1 if task.kind.is_exclusive else MULTI_LABEL_STEPS_FACTOR)
    most = MAX_STRETCHED_EPOCHS
    if has_head_start(recipe, task.kind):
        most = MAX_EPOCHS_AFTER_A_HEAD_START
        if settings.steps_per_label is not None:
            steps = min(steps, settings.steps_per_label * len(task.labels))
    stretched = math.ceil(steps / math.ceil(rows / (rows_in_a_step or settings.batch_size)))
    return max(settings.epochs, min(stretched, most))


def best_epoch(values: list[float], tolerance: float) -> int:
    """Return the index of the last validation score within `tolerance` of the highest.

    An earlier epoch's small lead is taken for noise. With no tolerance, the first highest wins.
    """
    if tolerance == 0:
        return values.index(max(values))
    return max(index for index, value in enumerate(values) if value >= max(values) - tolerance)


class DivergedError(InputError):
    """The loss is no longer a finite number."""


def require_finite(loss: float) -> None:
    """Raise a `DivergedError` that says how to fix it if a loss is not finite."""
    if not math.isfinite(loss):
        raise DivergedError(
            "The loss is no longer a number, so training has diverged. Lower the learning rate "
            "with --set learning_rate=..."
        )


def epoch_metrics(
    prediction: EvalPrediction, config: BaseConfig, best_epoch_by: str
) -> dict[str, float]:
    """Return an epoch's validation accuracy (micro F1 if multi-label), and a score to rank it by.

    That score, `selection_metric`, is the metric to choose by, with the loss breaking ties.

    Args:
        prediction: The logits and targets of the validation rows.
        config: The model's config.
        best_epoch_by: The metric to choose by. "accuracy" means micro F1 in a multi-label task.
    """
    logits = torch.tensor(prediction.predictions)
    targets = torch.tensor(prediction.label_ids)
    loss = config.kind.loss(logits, targets).item()
    require_finite(loss)
    kind = task_of(config).kind
    scores = config.kind.scores(logits).numpy()
    truth = config.kind.multi_hot(targets, scores.shape[1]).numpy()
    predicted, _ = kind.decide(scores, kind.choose_thresholds(scores, truth, each_label=False))
    answers = [np.flatnonzero(row).tolist() for row in predicted]
    references = [np.flatnonzero(row).tolist() for row in truth]
    metrics = cast(dict[str, float], label_metrics(answers, references, None, kind))
    headline = kind.headline_metric
    chosen = metrics[headline if best_epoch_by == "accuracy" else best_epoch_by]
    return {headline: metrics[headline], "selection_metric": chosen - TIE_BREAK * loss}

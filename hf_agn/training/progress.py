"""Showing a training run's progress on standard error, and timing it."""

import logging
import math
import sys
import time
from typing import Any

from datasets import is_progress_bar_enabled
from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

logger = logging.getLogger(__name__)

MAX_LINES = 10


class Progress(TrainerCallback):
    """A bar over the steps and a line every few epochs. The stock ones use standard output."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        hidden = not (state.is_world_process_zero and is_progress_bar_enabled())
        pause = 0.1 if sys.stderr.isatty() else 5  # A log file keeps every redraw.
        self.bar = tqdm(
            total=state.max_steps, desc="Training", unit="step", disable=hidden, mininterval=pause
        )

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.bar.update()

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **extra: Any
    ) -> None:
        metrics, epoch = extra["metrics"], round(state.epoch or 0)
        if epoch % math.ceil(state.num_train_epochs / MAX_LINES):
            return
        with tqdm.external_write_mode():
            logger.info(
                f"Epoch {epoch} of {state.num_train_epochs}: validation accuracy "
                f"{metrics['eval_accuracy']:.1%}, loss {metrics['eval_loss']:.3f}"
            )

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.bar.close()


class EpochTimer(TrainerCallback):
    """The seconds that each epoch's steps took, without its validation."""

    def __init__(self) -> None:
        self.seconds: list[float] = []

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.began = time.perf_counter()

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        self.seconds.append(time.perf_counter() - self.began)

"""Showing a training run's progress on standard error."""

import logging
import math

from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_agn.utils.progress import Step

logger = logging.getLogger(__name__)

MAX_LINES = 10


class Progress(TrainerCallback):
    """A bar over the steps and a line every few epochs. The stock ones use standard output."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        shown = state.is_world_process_zero
        self.step = Step("Training", state.max_steps, state.global_step, shown)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.step.advance()

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        **extra: dict[str, float],
    ) -> None:
        metrics = extra["metrics"]
        epoch = round(state.epoch or 0)
        if not state.is_world_process_zero or epoch % math.ceil(state.num_train_epochs / MAX_LINES):
            return
        name, key = ("micro F1", "micro_f1") if "eval_micro_f1" in metrics else ("accuracy",) * 2
        with tqdm.external_write_mode():
            logger.info(
                f"Epoch {epoch} of {state.num_train_epochs}: validation {name} "
                f"{metrics[f'eval_{key}']:.1%}, loss {metrics['eval_loss']:.3f}"
            )

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.step.close()

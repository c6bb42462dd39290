"""Showing a training run's progress on standard error."""

import logging
import math

from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_agn.utils.progress import Step

logger = logging.getLogger(__name__)

MAX_LINES = 10  # the most lines about epochs in a run, set by hand for display


class Progress(TrainerCallback):
    """A callback that shows a progress bar, and validation metrics every few epochs.

    It replaces the stock callbacks, which write to standard output.
    """

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Open the bar, at the step that the run starts or resumes from."""
        shown = state.is_world_process_zero
        self.step = Step("Training", state.max_steps, state.global_step, shown)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Advance the bar."""
        self.step.advance()

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        **extra: dict[str, float],
    ) -> None:
        """Log the validation metric and loss, at evenly spaced epochs: at most ten in a run."""
        metrics = extra["metrics"]
        epoch = round(state.epoch or 0)
        if not state.is_world_process_zero or epoch % math.ceil(state.num_train_epochs / MAX_LINES):
            return
        key = "micro_f1" if "eval_micro_f1" in metrics else "accuracy"
        name = "micro F1" if key == "micro_f1" else "accuracy"
        with tqdm.external_write_mode():
            logger.info(
                f"Epoch {epoch} of {state.num_train_epochs}: validation {name} "
                f"{metrics[f'eval_{key}']:.1%}, loss {metrics['eval_loss']:.3f}"
            )

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Close the bar."""
        self.step.close()

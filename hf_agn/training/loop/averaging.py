"""Validating and saving a running average of the weights, in which the steps' noise cancels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_utils import TrainOutput

from hf_agn.training.loop.checkpoints import ResumableTrainer

# A checkpoint is the averaged model. Training goes on from the weights in this file beside it.
LAST_STEP_FILE = "last_step.safetensors"
# The exponent of the averaging. With a lower one the average lags behind a model that is still
# improving. Set by hand.
POWER = 3


class WeightAverage(TrainerCallback):
    """A callback that keeps a polynomial-decay average of the trainable weights.

    Step `n` has a weight of about `n ** POWER`, so the early steps fade however long the run is.

    Args:
        model: The model in training.
        checkpoint: The checkpoint that the run resumes from, if any.
    """

    def __init__(self, model: nn.Module, checkpoint: Path | None = None) -> None:
        self.model = model
        self.checkpoint = checkpoint
        self.trainable: dict[str, nn.Parameter] = {}
        self.averages: dict[str, Tensor] = {}

    @torch.no_grad()
    def on_train_begin(self, *_: object, **__: object) -> None:
        """Start the running average of the weights from the model's present ones.

        On resuming, those are the saved average, so the model then gets back the unaveraged weights
        of its last step.
        """
        self.trainable = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        self.averages = {name: weights.clone() for name, weights in self.trainable.items()}
        if self.checkpoint is not None:
            for name, weights in load_file(self.checkpoint / LAST_STEP_FILE).items():
                self.trainable[name].copy_(weights)

    @torch.no_grad()
    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Update the running average of the weights with those of the step just taken."""
        share = (POWER + 1) / (state.global_step + POWER)
        torch._foreach_lerp_([*self.averages.values()], [*self.trainable.values()], share)

    @contextmanager
    def applied(self) -> Iterator[dict[str, Tensor]]:
        """Give the model its averaged weights for a `with` block, and yield the ones replaced."""
        last_step = {name: weights.detach().clone() for name, weights in self.trainable.items()}
        self._load(self.averages)
        try:
            yield last_step
        finally:
            self._load(last_step)

    @torch.no_grad()
    def _load(self, values: dict[str, Tensor]) -> None:
        """Copy these values into the model's trainable weights."""
        for name, weights in self.trainable.items():
            weights.copy_(values[name])


class AveragingTrainer(ResumableTrainer):
    """A trainer that validates and saves the averaged weights, and trains the latest ones."""

    def train(self, resume_from_checkpoint: str | None = None) -> TrainOutput:  # type: ignore[override]
        """Train as the `Trainer` does, while keeping a running average of the weights."""
        checkpoint = Path(resume_from_checkpoint) if resume_from_checkpoint else None
        self.average = WeightAverage(cast(nn.Module, self.model), checkpoint)
        self.add_callback(self.average)
        return super().train(resume_from_checkpoint)

    def evaluate(self, *arguments: Any, **options: Any) -> dict[str, float]:
        """Evaluate the averaged weights."""
        with self.average.applied():
            return super().evaluate(*arguments, **options)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the averaged model, and beside it the last step's weights for resuming."""
        with self.average.applied() as last_step:
            super().save_model(output_dir, _internal_call)
        if self.args.should_save and output_dir is not None and not self.args.save_only_model:
            save_file(last_step, Path(output_dir, LAST_STEP_FILE))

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
# With a lower one the average lags behind a model that is still improving.
POWER = 3


class WeightAverage(TrainerCallback):
    """Step `n` counts about `n ** POWER` times, so the early ones fade however long the run."""

    def __init__(self, model: nn.Module, checkpoint: Path | None = None) -> None:
        self.model = model
        self.checkpoint = checkpoint
        self.learnt: dict[str, nn.Parameter] = {}
        self.averages: dict[str, Tensor] = {}

    @torch.no_grad()
    def on_train_begin(self, *_: object, **__: object) -> None:
        self.learnt = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        self.averages = {name: weights.clone() for name, weights in self.learnt.items()}
        if self.checkpoint is not None:
            for name, weights in load_file(self.checkpoint / LAST_STEP_FILE).items():
                self.learnt[name].copy_(weights)

    @torch.no_grad()
    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        for name, average in self.averages.items():
            average.lerp_(self.learnt[name], (POWER + 1) / (state.global_step + POWER))

    @contextmanager
    def in_the_model(self) -> Iterator[dict[str, Tensor]]:
        """Yields the last step's weights, which the model gets back afterwards."""
        last_step = {name: weights.detach().clone() for name, weights in self.learnt.items()}
        self._load(self.averages)
        try:
            yield last_step
        finally:
            self._load(last_step)

    @torch.no_grad()
    def _load(self, values: dict[str, Tensor]) -> None:
        for name, weights in self.learnt.items():
            weights.copy_(values[name])


class AveragingTrainer(ResumableTrainer):
    def train(self, resume_from_checkpoint: str | None = None) -> TrainOutput:  # type: ignore[override]
        checkpoint = Path(resume_from_checkpoint) if resume_from_checkpoint else None
        self.average = WeightAverage(cast(nn.Module, self.model), checkpoint)
        self.add_callback(self.average)
        return super().train(resume_from_checkpoint)

    def evaluate(self, *arguments: Any, **options: Any) -> dict[str, float]:
        with self.average.in_the_model():
            return super().evaluate(*arguments, **options)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        with self.average.in_the_model() as last_step:
            super().save_model(output_dir, _internal_call)
        if self.args.should_save and output_dir is not None:
            save_file(last_step, Path(output_dir, LAST_STEP_FILE))

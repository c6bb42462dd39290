"""What the stock `Trainer` needs so that a resumed run ends as an unbroken one would."""

import math
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_pt_utils import LengthGroupedSampler

from hf_agn.preparation.tokenizing import lengths_of
from hf_agn.training.epochs import require_finite
from hf_agn.training.workspace import Workspace


class EpochSampler(LengthGroupedSampler):
    """The stock one draws on the global random state, which a resumed epoch cannot get back."""

    def __init__(self, trainer: Trainer, lengths: list[int]) -> None:
        arguments = trainer.args
        rows_in_a_step = arguments.train_batch_size * arguments.gradient_accumulation_steps
        super().__init__(rows_in_a_step, lengths=lengths, generator=torch.Generator())
        self.trainer = trainer

    def __iter__(self) -> Iterator[int]:
        epoch = int(self.trainer.state.epoch or 0)
        self.generator.manual_seed(self.trainer.args.seed * 1_000_003 + epoch)
        order: Iterator[int] = super().__iter__()
        return order


class ResumableTrainer(Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> EpochSampler:
        return EpochSampler(self, lengths_of(self.train_dataset).tolist())

    def training_step(self, *arguments: Any, **options: Any) -> Tensor:
        loss = super().training_step(*arguments, **options)
        require_finite(loss.item())
        return loss


class Checkpoints(TrainerCallback):
    """Saves after each epoch and every few minutes, and stops when epochs no longer improve."""

    def __init__(self, workspace: Workspace, patience: int, minutes: float) -> None:
        self.workspace, self.patience, self.interval = workspace, patience, 60 * minutes
        self.progress: dict[str, Any] = dict(
            workspace.progress or {"best": None, "merits": [], "seconds": [], "finished": False}
        )
        self.saved = self.began = time.perf_counter()

    @property
    def best_epoch(self) -> int:
        merits: list[float] = self.progress["merits"]
        return merits.index(max(merits)) + 1

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.began, self.first_step = time.perf_counter(), state.global_step

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        # After an epoch's last step the checkpoint must wait for that epoch's validation.
        ends_epoch = math.isclose(state.epoch or 0, round(state.epoch or 0), abs_tol=1e-12)
        control.should_save = time.perf_counter() - self.saved >= self.interval and not ends_epoch

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        share = (state.global_step - self.first_step) * state.num_train_epochs / state.max_steps
        seconds = (time.perf_counter() - self.began) / share
        self.progress["seconds"] = [*self.progress["seconds"], seconds]

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **extra: Any
    ) -> None:
        merits = self.progress["merits"] = [
            *self.progress["merits"],
            extra["metrics"]["eval_merit"],
        ]
        if self.best_epoch == len(merits):
            self.progress["best"] = state.global_step
        out_of_patience = len(merits) - self.best_epoch >= self.patience
        self.progress["finished"] = out_of_patience or len(merits) == state.num_train_epochs
        control.should_save, control.should_training_stop = True, self.progress["finished"]

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        written = self.workspace.incoming / f"checkpoint-{state.global_step}"
        self.workspace.keep(written, self.progress | {"latest": state.global_step})
        self.saved = time.perf_counter()

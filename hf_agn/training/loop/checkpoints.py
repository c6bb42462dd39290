"""What the stock `Trainer` needs so that a resumed run ends as an unbroken one would."""

import copy
import math
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.utils.data import DataLoader, Sampler
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_pt_utils import get_length_grouped_indices

from hf_agn.data.stored_rows import Batch
from hf_agn.results import TrainingSummary
from hf_agn.tokenization.encoding import lengths_of
from hf_agn.training.loop.epochs import best_epoch, require_finite
from hf_agn.training.loop.hard_rows import EPOCHS_FOR_A_PASS, ROW, HardRows
from hf_agn.training.loop.processes import Processes
from hf_agn.training.loop.workspace import FitProgress, Workspace

# Set by hand. It applies only where epochs are compared with a tolerance.
MIN_STEPS_BETWEEN_VALIDATIONS = 6
# In fp16 a step that overflows is skipped. So many in a row mean that all will. Set by hand.
MOST_OVERFLOWS = 10


class EpochSampler(Sampler[int]):
    """A length-grouped sampler whose order depends only on the seed and the epoch.

    The stock one draws on the global random state, which a resumed epoch cannot get back.
    """

    def __init__(self, trainer: "ResumableTrainer", lengths: np.ndarray) -> None:
        self.trainer = trainer
        self.lengths = lengths

    def __len__(self) -> int:
        hard_rows = self.trainer.hard_rows
        return len(self.lengths) if hard_rows is None else hard_rows.size

    def __iter__(self) -> Iterator[int]:
        epoch = int(self.trainer.state.epoch or 0)
        arguments = self.trainer.args
        hard_rows = self.trainer.hard_rows
        rows = np.arange(len(self)) if hard_rows is None else hard_rows.of_epoch(epoch)
        seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
        # Any factor above the number of epochs keeps the orders of different seeds apart.
        generator = torch.Generator().manual_seed(seed * 1_000_003 + epoch)
        batches = arguments.gradient_accumulation_steps * arguments.world_size
        order = get_length_grouped_indices(
            self.lengths[rows].tolist(), arguments.train_batch_size * batches, generator=generator
        )
        return map(int, rows[order])


class ResumableTrainer(Trainer):
    """A `Trainer` whose batches repeat exactly on resuming, and which stops if it diverges."""

    overflows = 0  # the latest steps in a row whose loss was not finite
    hard_rows: HardRows | None = None  # draws each epoch's rows, if that does not take them all

    def _get_train_sampler(self, train_dataset: Dataset | None = None) -> Sampler[int] | None:
        """Return the training sampler, in an order that a resumed run can repeat.

        Where rows are grouped by length, the order depends only on the seed and the epoch.
        Otherwise it is the stock sampler.
        """
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(train_dataset)
        return EpochSampler(self, lengths_of(self.train_dataset))

    def compute_loss(self, model: Any, inputs: dict[str, Any], *more: Any, **options: Any) -> Any:
        """Return a batch's loss as the `Trainer` does, and in the first pass note its errors."""
        rows = inputs.pop(ROW, None)
        if self.hard_rows is None or rows is None or (self.state.epoch or 0) >= EPOCHS_FOR_A_PASS:
            return super().compute_loss(model, inputs, *more, **options)
        labels = inputs["labels"]
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True, **options)
        self.hard_rows.note(rows, outputs["logits"], labels)
        return loss

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model, and beside it any errors by which rows are drawn."""
        super().save_model(output_dir, _internal_call)
        if self.hard_rows is not None and output_dir is not None:
            self.hard_rows.save(Path(output_dir))

    def get_eval_dataloader(self, eval_dataset: Dataset | None = None) -> DataLoader[Batch]:
        """Return a loader of every validation row, even with `dataloader_drop_last`."""
        drops_last = self.args.dataloader_drop_last
        self.args.dataloader_drop_last = False
        try:
            return super().get_eval_dataloader(eval_dataset)
        finally:
            self.args.dataloader_drop_last = drops_last

    def training_step(self, *arguments: Any, **options: Any) -> Tensor:
        """Run one step, and raise a `DivergedError` if the loss is not finite, in fp16 for long."""
        loss = super().training_step(*arguments, **options)
        total = self.accelerator.reduce(loss).item()  # Every process must stop, or none.
        self.overflows = 0 if math.isfinite(total) else self.overflows + 1
        if not self.args.fp16 or self.overflows >= MOST_OVERFLOWS:
            require_finite(total)
        return loss


class Checkpoints(TrainerCallback):
    """A callback for checkpoints and early stopping, which remembers the best checkpoint.

    It saves after each validation, and every few minutes in between.

    Args:
        workspace: Where the checkpoints and the record of them are kept.
        processes: The run's processes.
        patience: Training stops after this many validations without improvement.
        minutes: The time between checkpoints within an epoch.
        tolerance: A later epoch is preferred if its metric is within this much of the best.
        first_validated: The first epoch after which to validate.
    """

    def __init__(
        self,
        workspace: Workspace,
        processes: Processes,
        patience: int,
        minutes: float,
        tolerance: float,
        first_validated: int = 1,
    ) -> None:
        self.first_validated = first_validated
        self.workspace = workspace
        self.processes = processes
        self.tolerance = tolerance
        self.patience = patience
        self.interval = 60 * minutes
        self.progress = copy.deepcopy(workspace.progress) or FitProgress(
            latest=0, best=None, selection_metrics=[], epochs=[], seconds=[], finished=False
        )
        self.saved = self.began = time.perf_counter()

    @property
    def _best(self) -> int:
        """The index, among the validations so far, of the one whose checkpoint is the best."""
        return best_epoch(self.progress["selection_metrics"], self.tolerance)

    def summary(self) -> TrainingSummary:
        """Return the number of epochs run, the best one, and the median time of one."""
        epochs = self.progress["epochs"]
        seconds = self.progress["seconds"]
        return {
            "epochs": epochs[-1],
            "best_epoch": epochs[self._best if self.progress["selection_metrics"] else -1],
            "seconds_per_epoch": round(statistics.median(seconds), 3) if seconds else None,
        }

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Start timing the epoch."""
        self.began = time.perf_counter()
        self.first_step = state.global_step

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Ask for a checkpoint if one is due."""
        # After an epoch's last step the checkpoint must wait for that epoch's validation.
        ends_epoch = math.isclose(state.epoch or 0, round(state.epoch or 0), abs_tol=1e-12)
        is_due = self.processes.broadcast(time.perf_counter() - self.saved >= self.interval)
        control.should_save = (control.should_save or is_due) and not ends_epoch

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Record the epoch's time, and skip its validation if the epochs are very short.

        In a run without validation rows, the last epoch is saved as the best.
        """
        steps_per_epoch = state.global_step / (state.epoch or 1)
        steps = max(state.global_step - self.first_step, 1)
        seconds = (time.perf_counter() - self.began) * steps_per_epoch / steps
        self.progress["seconds"].append(seconds)
        is_last = state.global_step >= state.max_steps
        if is_last and args.eval_strategy == "no":  # There are no validation rows to choose by.
            self.progress["epochs"].append(math.ceil(round(state.epoch or 0, 9)))
            self.progress["best"] = state.global_step
            self.progress["finished"] = args.save_only_model = True
            control.should_save = True
        # Where an epoch is a step or two, its checkpoint would take longer than its training.
        stride = math.ceil(MIN_STEPS_BETWEEN_VALIDATIONS / steps_per_epoch)
        epoch = round(state.epoch or 0)
        if (epoch < self.first_validated or (self.tolerance and epoch % stride)) and not is_last:
            control.should_evaluate = False

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        **extra: dict[str, float],
    ) -> None:
        """Record the metric, ask for a checkpoint, and stop if patience has run out."""
        if state.global_step == 0:  # `eval_on_start`
            return
        progress = self.progress
        progress["selection_metrics"].append(extra["metrics"]["eval_selection_metric"])
        progress["epochs"].append(math.ceil(round(state.epoch or 0, 9)))
        latest = len(progress["selection_metrics"]) - 1
        since_best = latest - best_epoch(progress["selection_metrics"], tolerance=0)
        if self._best == latest:
            progress["best"] = state.global_step
        progress["finished"] = since_best >= self.patience or state.global_step >= state.max_steps
        control.should_save = True
        control.should_training_stop = progress["finished"]
        args.save_only_model |= progress["finished"]  # Nothing resumes from the last checkpoint.

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        """Move the new checkpoint to where runs resume from, once all processes have written it."""
        self.processes.wait()  # Each process adds its random state to the checkpoint.
        if self.processes.is_main:
            written = self.workspace.incoming / f"checkpoint-{state.global_step}"
            self.progress["latest"] = state.global_step
            self.workspace.keep(written, copy.deepcopy(self.progress))
        self.saved = time.perf_counter()

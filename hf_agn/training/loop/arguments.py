"""From a recipe to the `Trainer`'s arguments. A recipe may also set their fields by name."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from transformers import TrainingArguments

from hf_agn.errors import InputError, first_line
from hf_agn.models.families import section_of
from hf_agn.options import Settings
from hf_agn.task import Task
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.epochs import planned_epochs
from hf_agn.training.loop.hardware import cpu_has_bf16
from hf_agn.utils.devices import choose_device

LOG_FOLDER = "TENSORBOARD_LOGGING_DIR"


def training_arguments(
    recipe: Recipe,
    *,
    rows: int,
    task: Task,
    processes: int,
    validates: bool = True,
    folder: Path,
) -> TrainingArguments:
    """Return the `TrainingArguments` for a recipe. Fields that it sets by name take precedence.

    Args:
        recipe: The recipe.
        rows: The number of training rows.
        task: The task, whose kind and labels affect the number of epochs.
        processes: The number of processes that share each batch.
        validates: Whether there are validation rows.
        folder: Where the `Trainer` writes its checkpoints.
    """
    settings = recipe.loop
    optimization = recipe.optimization
    fields = recipe.trainer
    device = choose_device(recipe.device)
    on_cuda = device.type == "cuda"
    is_encoder = section_of(recipe.backbone.model) == "encoder"
    is_faster_mixed = on_cuda or (device.type == "cpu" and is_encoder and cpu_has_bf16())
    mixed = (
        is_faster_mixed and settings.mixed_precision and fields.keys().isdisjoint({"bf16", "fp16"})
    )
    bf16 = mixed and (not on_cuda or torch.cuda.is_bf16_supported(including_emulation=False))
    batch = fields.get("per_device_train_batch_size", math.ceil(settings.batch_size / processes))
    rows_in_a_step = batch * processes * fields.get("gradient_accumulation_steps", 1)
    if fields.get("dataloader_drop_last") and rows < batch * processes:
        raise InputError(
            f"Settings: dataloader_drop_last would drop all {rows:,} rows. Lower batch_size."
        )
    reports = fields.get("report_to") not in (None, "none", [])
    defaults = {
        "output_dir": str(folder),
        "seed": settings.seed,
        "num_train_epochs": planned_epochs(recipe, rows, task, max(rows_in_a_step, 1)),
        "per_device_train_batch_size": batch,
        "per_device_eval_batch_size": batch,
        "remove_unused_columns": False,  # The collator takes what it needs.
        "lr_scheduler_type": "linear"
        if optimization.schedule == "linear"
        else "constant_with_warmup",
        "warmup_steps": optimization.warmup_share,
        "max_grad_norm": optimization.max_grad_norm,
        "bf16": bf16,
        "fp16": mixed and not bf16,
        "dataloader_pin_memory": on_cuda,
        "ddp_broadcast_buffers": False,  # They start equal, and would be sent at every step.
        "train_sampling_strategy": "group_by_length",
        "eval_strategy": "steps" if "eval_steps" in fields else "epoch",
        "save_strategy": "steps" if "save_steps" in fields else "no",  # `Checkpoints` asks too.
        "logging_strategy": "steps" if reports or "logging_steps" in fields else "no",
        "logging_steps": 10,
        "disable_tqdm": True,
        "report_to": "none",
    }
    unvalidated = {} if validates else {"eval_strategy": "no", "eval_on_start": False}
    placed = {"use_cpu": device.type == "cpu"}
    with reporting_bad_fields(fields):
        arguments = TrainingArguments(**{**defaults, **fields, **unvalidated, **placed})
    if on_cuda and processes == 1:
        _use_one_gpu(arguments, device.index or 0)
    return arguments


def _use_one_gpu(arguments: TrainingArguments, index: int) -> None:
    """Make a `Trainer` without a launcher use only the GPU of this number.

    It would take the first, and share each batch with all the others by `DataParallel`, whose
    copies of the model lose autocast.
    """
    vars(arguments).update(_setup_devices=torch.device("cuda", index), _n_gpu=1)
    torch.cuda.set_device(index)


@contextmanager
def reporting_bad_fields(chosen: Settings) -> Iterator[None]:
    """Turn a failure in setting up the `Trainer` into an `InputError` that names the user's fields.

    Args:
        chosen: The `TrainingArguments` fields that the recipe sets. With none, errors pass
            unchanged.
    """
    try:
        yield
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        if not chosen:
            raise
        given = ", ".join(f"{name}={value}" for name, value in chosen.items())
        raise InputError(f"Settings: the Trainer refuses {given}. {first_line(error)}") from error


@contextmanager
def tensorboard_logs_beside(output: Path) -> Iterator[None]:
    """Send TensorBoard's logs to `runs/` beside the output, unless the user has named a folder.

    They would otherwise go to the scratch folder, which is deleted.
    """
    if LOG_FOLDER in os.environ:
        yield
        return
    name = f"{output.name}-{time.strftime('%Y%m%d-%H%M%S')}"
    os.environ[LOG_FOLDER] = str(output.parent / "runs" / name)
    try:
        yield
    finally:
        del os.environ[LOG_FOLDER]

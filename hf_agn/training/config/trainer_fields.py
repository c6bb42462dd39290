"""The fields of `TrainingArguments` that a recipe may not set, or only to some values."""

import dataclasses

from transformers import TrainingArguments

# `train` does these jobs itself, so that a kill loses nothing and only whole models are published.
RESERVED_FIELDS = {
    "output_dir": "Use --output.",
    "resume_from_checkpoint": "Use --resume.",
    **dict.fromkeys(
        [
            "push_to_hub",
            *(f.name for f in dataclasses.fields(TrainingArguments) if f.name.startswith("hub_")),
        ],
        "Use --push-to-hub and --public.",
    ),
    **dict.fromkeys(
        ["load_best_model_at_end", "metric_for_best_model", "greater_is_better"],
        "The best epoch is always kept; set best_epoch_by.",
    ),
    **dict.fromkeys(
        ["prediction_loss_only", "batch_eval_metrics", "eval_do_concat_batches", "label_names"],
        "Choosing the best epoch depends on it.",
    ),
}


def check_trainer_field(name: str, value: object) -> None:
    """Raise a `ValueError` if a recipe may not give this value to a `TrainingArguments` field."""
    if name in RESERVED_FIELDS:
        raise ValueError(f"{name} is set by `train` itself. {RESERVED_FIELDS[name]}")
    if name == "eval_strategy" and value not in ("epoch", "steps"):
        raise ValueError(f"eval_strategy is {value!r}. Choose epoch or steps.")
    if name.endswith(("_batch_size", "_accumulation_steps")) and value is not False and value == 0:
        raise ValueError(f"{name} is 0. Give 1 or more.")

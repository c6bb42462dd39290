"""The safer settings with which training goes on after a GPU has failed it."""

import logging
import math
from dataclasses import replace

from transformers import TrainingArguments

from hf_agn.errors import InputError
from hf_agn.training.config.recipe import Recipe

logger = logging.getLogger(__name__)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Return whether an error says that a CUDA or Apple GPU's memory is full."""
    return "out of memory" in str(error)


def with_half_batches(recipe: Recipe, arguments: TrainingArguments) -> Recipe:
    """Return the recipe with half the rows in each pass, and twice the passes in each step.

    It raises an `InputError` if a pass has one row already. It does so under a launcher too, where
    the other processes would wait for this one.
    """
    batch = arguments.per_device_train_batch_size
    if batch == 1 or arguments.world_size > 1:
        raise InputError(
            f"The GPU's memory is too small for {batch} of these rows at a time. Lower the "
            "setting max_tokens, trained_layers or batch_size, or choose the CPU with --device."
        )
    half = math.ceil(batch / 2)
    logger.warning(f"The GPU ran out of memory, so each step now reads {half} rows at a time.")
    fields = {
        "per_device_train_batch_size": half,
        "per_device_eval_batch_size": half,
        "gradient_accumulation_steps": 2 * arguments.gradient_accumulation_steps,
    }
    return replace(recipe, trainer=recipe.trainer | fields)


def in_32_bits(recipe: Recipe) -> Recipe:
    """Return the recipe without mixed precision. Some encoders' activations overflow in fp16."""
    logger.warning("The loss overflows in fp16, so this model is trained again in 32 bits.")
    return replace(recipe, loop=replace(recipe.loop, mixed_precision=False))

"""Training only an encoder's top layers. The lower ones run once, and their output is kept."""

import copy
import logging
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from datasets import Dataset
from torch import nn

from hf_agn import limits
from hf_agn.data.stored_rows import Batch
from hf_agn.models.encoder import encoder_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.window import network_tokens
from hf_agn.tokenization.batches import (
    ROWS_PER_READ,
    TOKENS_PER_FORWARD,
    model_inputs,
    token_columns,
)
from hf_agn.tokenization.encoding import lengths_of
from hf_agn.tokenization.lengths import group_by_length
from hf_agn.tokenization.stored_states import BYTES_PER_NUMBER, STATES, Place, append_states
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.hardware import cpu_precision, trains_on_gpu
from hf_agn.utils.progress import map_batches

logger = logging.getLogger(__name__)

# Both were set by hand. An encoder overfits fewer rows than this, so it stays frozen.
FEWEST_ROWS_FOR_LAYERS = 30
LAYERS_ON_A_CPU = 4


def layers_worth_training(recipe: Recipe, rows: int | None) -> int | Literal["all"]:
    """Return how many of the encoder's top layers to train: the recipe's `trained_layers`.

    If that is `auto`, it is none for under 30 rows, and otherwise all on a GPU and 4 on a CPU.

    Args:
        recipe: The settings.
        rows: The number of training rows. `None` skips the rule for few rows.
    """
    if recipe.backbone.trained_layers != "auto":
        return recipe.backbone.trained_layers
    if rows is not None and rows < FEWEST_ROWS_FOR_LAYERS:
        return 0
    return "all" if trains_on_gpu(recipe) else LAYERS_ON_A_CPU


def freeze_lower_layers(model: BaseClassifier, recipe: Recipe) -> None:
    """Freeze the encoder below its trained layers, and turn its dropout off.

    So few layers do as well without dropout, and on a CPU it is slow. An encoder whose layers all
    train is left as it is.
    """
    encoder = encoder_of(model)
    layers = layers_worth_training(recipe, None)
    if encoder is None or layers == "all":
        return
    encoder.freeze_below(layers)
    for module in encoder.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0


def working_copy(model: BaseClassifier) -> BaseClassifier:
    """Return a deep copy of the model that shares its frozen weights and its tokenizer."""
    shared: dict[int, object] = {
        id(weights): nn.Parameter(weights.data, requires_grad=False)
        for weights in model.parameters()
        if not weights.requires_grad
    }
    shared[id(model.config.tokenizer)] = model.config.tokenizer
    return copy.deepcopy(model, shared)


def _fits_on_disk(
    model: BaseClassifier, prompt: int, splits: Sequence[Dataset], folder: Path
) -> bool:
    """Return whether `folder` has room for the frozen layers' output, and log it if not.

    That is a vector for each token that the network reads of the rows in `splits`. `prompt` is the
    number of tokens that are put before each text.
    """
    config = model.config
    tokens = sum((lengths_of(rows).clip(max=config.max_tokens) + prompt).sum() for rows in splits)
    needed = int(tokens) * config.hidden_size * BYTES_PER_NUMBER
    room = min(limits.ENCODER_CACHE.size, shutil.disk_usage(folder).free // 2)
    if needed > room:
        logger.info(
            f"The frozen layers' output would take {needed / 1e9:.2g} GB, and has room for "
            f"{room / 1e9:.2g} GB, so they run in each epoch. {limits.ENCODER_CACHE.variable} "
            "raises the bound, up to half of the free disk."
        )
    return needed <= room


def with_lower_states(
    model: BaseClassifier, splits: Sequence[Dataset], recipe: Recipe, folder: Path
) -> list[Dataset]:
    """Cache the frozen layers' output for tokenized rows, where that is possible and faster.

    Args:
        model: A model whose lower layers are frozen. Any other leaves the rows as they are.
        splits: Tokenized datasets, of which some may be empty.
        recipe: Gives the device and the precision.
        folder: Where the output is stored.

    Returns:
        The splits, with a column that says where each row's output lies.
    """
    encoder = encoder_of(model)
    config = model.config
    if encoder is None or not encoder.can_keep_states or trains_on_gpu(recipe):
        return list(splits)
    if not _fits_on_disk(model, len(encoder.prompt), [rows for rows in splits if rows], folder):
        return list(splits)
    encoder.eval()

    @torch.no_grad()
    def keep(batch: Batch) -> Batch:
        """Run the frozen layers on a batch, and append their output to a file.

        The result is a column with each row's place in that file.
        """
        places: dict[int, Place] = {}
        lengths = [min(len(ids), config.max_tokens) for ids in batch["input_ids"]]
        for rows in group_by_length(lengths, TOKENS_PER_FORWARD):
            inputs = model_inputs(batch, rows, model.device)
            tokens = network_tokens(
                config, inputs["input_ids"], inputs["attention_mask"], inputs.get("token_type_ids")
            )
            with cpu_precision(recipe):
                states = encoder.lower_states(tokens)
            places.update(zip(rows, append_states(folder / "states.bin", states), strict=True))
        return {STATES: [places[row] for row in range(len(lengths))]}

    def with_states(rows: Dataset) -> Dataset:
        """Run the frozen layers on the rows, and add a column of their output's place on disk."""
        names = token_columns(rows)
        return map_batches(
            rows,
            lambda *columns: keep(dict(zip(names, columns, strict=True))),
            "Running the frozen layers",
            ROWS_PER_READ,
            input_columns=names,
            new_fingerprint=uuid.uuid4().hex,
        )

    return [with_states(rows) if rows else rows for rows in splits]

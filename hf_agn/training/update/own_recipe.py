"""The recipe by which an existing model trains further."""

import dataclasses
from pathlib import Path

from hf_agn.atomic.own_files import RECIPE_FILE
from hf_agn.errors import InputError, listing
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.options import Settings
from hf_agn.training.config.recipe import Recipe, load_recipe
from hf_agn.training.config.settings import AUTO

FIXED_ONCE_BUILT = {
    "model",
    "word_vectors",
    "vocabulary_size",
    "kim_cleaning",
    "clean",
    "depth",
    "fit_long_texts",
    "class_weights",
    "candidates",
    "gpu_candidates",
    "multilingual_candidates",
    "own_prompt_and_pooling",
}


def own_recipe(folder: Path, config: BaseConfig, overrides: Settings, device: str) -> Recipe:
    """Return a saved model's recipe with overrides, or `default` if it was saved without one.

    Args:
        folder: The saved model.
        config: Its config, which fixes the architecture.
        overrides: The user's settings. One that cannot change once a model is built is refused.
        device: The name of the device to train on.
    """
    architecture = {key: getattr(config, key) for key in config.tunable_fields()}
    if fixed := sorted(overrides.keys() & {*architecture, *FIXED_ONCE_BUILT}):
        raise InputError(
            f"Settings: {listing(fixed)} cannot change once a model is built. Train a new one."
        )
    saved = folder / RECIPE_FILE
    if not saved.is_file():
        overrides = {**overrides, "model": config.network}
    recipe = load_recipe(saved if saved.is_file() else "default", overrides, device)
    # New labels get no head start, so they need the encoder's layers and all the steps.
    if recipe.backbone.trained_layers == 0 and "trained_layers" not in overrides:
        recipe = recipe.with_backbone(trained_layers=AUTO)
    loop = dataclasses.replace(
        recipe.loop, steps_per_label=overrides.get("steps_per_label"), hard_rows=False
    )
    return dataclasses.replace(recipe, loop=loop, architecture=architecture)

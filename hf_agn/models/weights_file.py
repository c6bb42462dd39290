"""Checking a saved model's weights file against its config, before memory is spent on either."""

import copy
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import torch
from safetensors import SafetensorError, safe_open
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import SAFE_WEIGHTS_NAME
from transformers.utils.hub import cached_file

from .setting import Fields

HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")
# A caller may ask for parts that the file lacks, such as a new classifier. So a config may ask for
# twice the stored weights and this many more. Both margins were set by hand.
SPARE_WEIGHTS = 50_000_000


def _check_size(model_class: type[PreTrainedModel], name: str, options: Fields) -> None:
    """Raise an `OSError` if the config asks for far more weights than the file holds."""
    where = {key: options[key] for key in HUB_OPTIONS if options.get(key) is not None}
    path = cached_file(
        name, SAFE_WEIGHTS_NAME, _raise_exceptions_for_missing_entries=False, **where
    )
    if path is None:  # Shards, or no weights at all: `transformers` knows what to say.
        return
    with safe_open(path, framework="pt") as file:
        stored = sum(math.prod(file.get_slice(key).get_shape()) for key in file.keys())  # noqa: SIM118
    config = options.get("config")
    if not isinstance(config, PreTrainedConfig):
        config = cast(type[PreTrainedConfig], model_class.config_class).from_pretrained(
            config or name, **where
        )
    with torch.device("meta"):
        empty_model = model_class(copy.deepcopy(config))
    asked = sum(tensor.numel() for tensor in empty_model.state_dict().values())
    if asked > 2 * stored + SPARE_WEIGHTS:
        raise OSError(
            f"The weights in {name}/{SAFE_WEIGHTS_NAME} do not fit its config.json, which asks for "
            f"{asked:,} numbers where the file has {stored:,}. Copy the model again."
        )


@contextmanager
def checked_weights(
    model_class: type[PreTrainedModel], name: str | os.PathLike[str] | None, options: Fields
) -> Iterator[None]:
    """Check a model's weights file on entry, and name it in any loading error from the block.

    The errors of `from_pretrained` do not say which file is at fault.

    Args:
        model_class: The class that is being loaded.
        name: The model's folder or Hub id.
        options: The keyword arguments of `from_pretrained`.
    """
    try:
        if name is not None and not os.path.isfile(name):
            _check_size(model_class, os.fspath(name), options)
        yield
    except SafetensorError as error:
        raise OSError(
            f"{name}/{SAFE_WEIGHTS_NAME} is damaged: {error}. Copy the model again."
        ) from error
    except RuntimeError as error:
        if "ignore_mismatched_sizes" not in str(error):
            raise
        raise RuntimeError(
            f"The weights in {name}/{SAFE_WEIGHTS_NAME} do not fit the config. {error}"
        ) from error

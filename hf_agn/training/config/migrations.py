"""Opening the recipes that earlier versions saved."""

from pathlib import Path

from hf_agn.errors import InputError
from hf_agn.options import Settings

RECIPE_FORMAT_VERSION = 7
# The settings that each version added, with the values under which earlier runs behaved. A saved
# recipe repeats its run, so it must not get today's defaults for them.
ADDED_IN_VERSION: dict[int, Settings] = {
    2: {"class_weights": "none", "shuffled_counts": 0, "checkpoint_minutes": 10},
    3: {
        "linear_path": False,
        "head_start": False,
        "tolerated_rows": 0,
        "num_proc": 1,
        "augmented_rows": 40_000,
        "teacher_temperature": 2,
    },
    4: {"label_name_weight": 0},
    5: {"head_start_scale": 1, "weight_averaging": False},
    6: {  # It also added `keep_rare_terms`, which even an older recipe must not have.
        "own_prompt_and_pooling": False,
        "trained_layers": "all",
        "top_layers_learning_rate": None,
        "steps_per_label": None,
        "cross_validate_below": 0,
        "clean": "none",
    },
    7: {"fit_long_texts": False, "depth": "all", "hard_rows": False, "gpu_candidates": []},
}


def migrated(content: Settings, path: Path) -> Settings:
    """Return a recipe file's settings, brought up to the current format.

    A setting that was added after the file was saved gets the value that repeats the old behaviour.

    Args:
        content: The parsed file. Without a `format_version`, it counts as current.
        path: The file, for the error message.
    """
    settings = dict(content)
    version = settings.pop("format_version", RECIPE_FORMAT_VERSION)
    if version not in range(1, RECIPE_FORMAT_VERSION + 1):
        raise InputError(f"{path} has format version {version}. Upgrade hf-agn to read it.")
    for later in range(version + 1, RECIPE_FORMAT_VERSION + 1):
        settings = ADDED_IN_VERSION[later] | settings
    return settings

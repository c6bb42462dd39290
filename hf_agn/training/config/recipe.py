"""Reading recipes: YAML files of settings, each layered over the one that it extends."""

import dataclasses
import difflib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import JsonValue, TypeAdapter, ValidationError
from transformers import TrainingArguments

from hf_agn.atomic.own_files import RECIPE_FILE
from hf_agn.data.readers.yaml_files import read_yaml
from hf_agn.errors import InputError, listing
from hf_agn.models.configuration_base import Number
from hf_agn.models.families import classifier_for, config_fields, section_names, section_of
from hf_agn.models.setting import check_setting
from hf_agn.options import Location, Settings
from hf_agn.training.config.migrations import RECIPE_FORMAT_VERSION, migrated
from hf_agn.training.config.settings import (
    BackboneSettings,
    DistillSettings,
    HeadSettings,
    LoopSettings,
    OptimizationSettings,
    StatisticsSettings,
)
from hf_agn.training.config.trainer_fields import RESERVED_FIELDS, check_trainer_field
from hf_agn.utils.local_paths import save_settings

BUILT_IN = Path(__file__).with_name("recipes")
# Giving a setting turns off those that would overrule it: whoever asks for 2 epochs expects 2.
IMPLIED: dict[str, Settings] = {
    "epochs": {"min_steps": 0, "hard_rows": False},
    "min_steps": {"steps_per_label": None},
    "validation_share": {"cross_validate_below": 0},
    "candidates": {"gpu_candidates": []},
    "learning_rate": {"top_layers_learning_rate": None},
}


@dataclass(frozen=True)
class Recipe:
    """Every setting of one training run, checked and grouped. `load_recipe` builds one."""

    backbone: BackboneSettings
    loop: LoopSettings
    optimization: OptimizationSettings
    head: HeadSettings
    statistics: StatisticsSettings
    distill: DistillSettings
    architecture: Settings  # fields of the model's config
    trainer: Settings  # fields of `TrainingArguments`
    typed: frozenset[str] = dataclasses.field(compare=False)  # the keys that the user wrote
    layers: tuple["Layer", ...] = dataclasses.field(compare=False)  # what it was resolved from
    device: str = dataclasses.field(default="auto", compare=False)  # `--device`, which is not saved

    def settings(self) -> Settings:
        """Return every setting in one flat dict, by the keys that a recipe file uses."""
        groups = (dataclasses.asdict(getattr(self, name)) for name in GROUPS)
        flat = {key: value for group in groups for key, value in group.items()}
        return flat | self.architecture | self.trainer

    def for_model(self, model: str) -> "Recipe":
        """Return the recipe resolved again for another model, such as `cnn`, with its defaults.

        The same recipe files and overrides apply.
        """
        return dataclasses.replace(_resolved(self.layers, model), device=self.device)

    def with_backbone(self, **settings: Any) -> "Recipe":
        """Return a copy with backbone settings replaced, such as `model` or `trained_layers`."""
        return dataclasses.replace(self, backbone=dataclasses.replace(self.backbone, **settings))

    def save(self, folder: Path) -> None:
        """Write every setting into `folder`, so that the run repeats even if defaults change."""
        save_settings(
            {"format_version": RECIPE_FORMAT_VERSION, **self.settings()}, folder / RECIPE_FILE
        )


GROUPS = {
    group.name: group.type
    for group in dataclasses.fields(Recipe)
    if isinstance(group.type, type) and dataclasses.is_dataclass(group.type)
}
TRAINING_FIELDS = {f.name: f for group in GROUPS.values() for f in dataclasses.fields(group)}
DECLARED_FIELDS = TRAINING_FIELDS | config_fields()
TRAINER_FIELDS = {
    field.name: field
    for field in dataclasses.fields(TrainingArguments)
    if field.init and field.name not in TRAINING_FIELDS
}


@dataclass(frozen=True)
class Layer:
    """One source of settings. Its `per_model` sections win over its other values."""

    values: Settings
    per_model: dict[str, Settings]
    is_typed: bool = False  # by the user, and not saved by a run or built in


@functools.cache
def _adapter(key: str) -> TypeAdapter[object]:
    """Return the pydantic validator for a setting's type."""
    kind: Any = (TRAINER_FIELDS | DECLARED_FIELDS)[key].type
    is_plain = set(get_args(kind) or [kind]) <= {bool, int, float, type(None)}
    if key in TRAINER_FIELDS and not is_plain:
        kind = JsonValue  # Enums and objects would not survive in YAML. The `Trainer` checks those.
    return TypeAdapter(float if kind == Number else kind, config={"allow_inf_nan": False})


def _unknown_setting(key: str) -> ValueError:
    """Return the error for a key that is no setting, with the three nearest names that are."""
    allowed = [name for name in (*DECLARED_FIELDS, *TRAINER_FIELDS) if name not in RESERVED_FIELDS]
    nearest = difflib.get_close_matches(key, allowed, n=3)
    hint = f" Did you mean {' or '.join(nearest)}?" if nearest else ""
    return ValueError(
        f'"{key}" is not a setting.{hint} The settings are listed in docs/reference/settings.md.'
    )


def _checked_value(key: str, value: object) -> object:
    """Convert a value to its setting's type, or raise a `ValueError`."""
    if key in TRAINER_FIELDS:
        check_trainer_field(key, value)
    elif key not in DECLARED_FIELDS:
        raise _unknown_setting(key)
    try:
        converted = _adapter(key).validate_python(value)
    except ValidationError as error:
        raise ValueError(f"{key} is {value!r}. {error.errors()[0]['msg']}.") from error
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise ValueError(f"{key} is {value!r}. Give a number.")
    if key in DECLARED_FIELDS:
        check_setting(DECLARED_FIELDS[key], converted)
    return converted


def built_in_recipes() -> list[str]:
    """Return the names of the recipes that come with the package."""
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def _checked(values: object, place: str) -> Settings:
    """Return a mapping of settings, each validated and converted to its type.

    A bad one raises an `InputError` that starts with `place`, such as the recipe file's path.
    """
    if not isinstance(values, Mapping):
        raise InputError(f"{place} should hold settings, one `key: value` on each line.")
    try:
        return {str(key): _checked_value(str(key), value) for key, value in values.items()}
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error


def _with_implied(values: Settings) -> Settings:
    """Return the settings, with values added that turn off any that would overrule a given one.

    `{"epochs": 2}` gains `"min_steps": 0`, so that just 2 epochs run. A value that was given wins.
    """
    for key in values.keys() & IMPLIED.keys():
        values = IMPLIED[key] | values
    return values


def _read_layers(name: str | os.PathLike[str]) -> list[Layer]:
    """Return the settings of each recipe that `name` extends, and then its own, as a layer each.

    `name` is a built-in recipe's name or a YAML file's path. A later layer overrides an earlier
    one.
    """
    return _built_in_layers(name) if name in built_in_recipes() else _file_layers(Path(name))


@functools.cache
def _built_in_layers(name: str) -> list[Layer]:
    """Return the settings of each recipe that a built-in one extends, and then its own, cached."""
    return _file_layers(BUILT_IN / f"{name}.yaml")


def _file_layers(path: Path) -> list[Layer]:
    """Read and check a recipe file, and return its settings after those of the recipes it extends.

    Each file gives one layer of settings, and a later layer overrides an earlier one.
    """
    if not path.is_file():
        raise InputError(
            f'There is no recipe "{path}". Give a YAML file or one of: '
            f"{listing(built_in_recipes())}."
        )
    written = read_yaml(path)
    content = migrated(written, path)
    parent = content.pop("extends", "default")
    if parent not in built_in_recipes():
        raise InputError(f"{path} extends {parent!r}. Choose from: {listing(built_in_recipes())}.")
    sections = content.pop("per_model", None) or {}
    if not isinstance(sections, dict) or not sections.keys() <= set(section_names()):
        raise InputError(
            f"{path}: per_model may have only the sections {listing(section_names())}."
        )
    per_model = {key: _checked(values, f"{path}, under {key}") for key, values in sections.items()}
    is_typed = path.parent != BUILT_IN and "format_version" not in written
    layer = Layer(_checked(content, str(path)), per_model, is_typed)
    return [layer] if path == BUILT_IN / "default.yaml" else [*_read_layers(parent), layer]


def load_recipe(name: Location, overrides: Mapping[str, object], device: str = "auto") -> Recipe:
    """Load a built-in recipe by name, or a YAML file, and apply the settings in `overrides`.

    `device` names where the run computes. With `auto`, the setting `use_cpu` chooses the CPU.
    """
    layers = [*_read_layers(name), Layer(_checked(overrides, "Settings"), {}, is_typed=True)]
    named = [layer.values["model"] for layer in layers if "model" in layer.values]
    model = named[-1] if named else BackboneSettings.model
    fields = classifier_for(model).config_class.tunable_fields()
    if foreign := overrides.keys() & config_fields().keys() - fields.keys():
        raise InputError(f"Settings: {listing(sorted(foreign))} does not apply to {model}.")
    recipe = _resolved(layers, model)
    if device == "auto" and recipe.trainer.get("use_cpu"):
        device = "cpu"
    return dataclasses.replace(recipe, device=device)


def _resolved(layers: Sequence[Layer], model: str) -> Recipe:
    """Merge layers into a `Recipe` for one model, and check that the settings fit together.

    Args:
        layers: The sources of settings. A later one wins.
        model: The `model` setting, which selects each layer's `per_model` section.
    """
    values: Settings = {}
    typed: set[str] = set()
    for layer in layers:
        section = layer.per_model.get(section_of(model), {})
        values |= _with_implied(layer.values) | _with_implied(section)
        if layer.is_typed:
            typed.update(layer.values, section)
    values["model"] = model

    def among(keys: Iterable[str]) -> Settings:
        """Return those of the merged recipe's settings whose keys are in `keys`."""
        return {key: values[key] for key in keys if key in values}

    config_class = classifier_for(model).config_class
    fields = config_class.tunable_fields()
    try:
        config = config_class(**among(fields))
    except ValueError as error:
        raise InputError(f"Settings: {error}") from error
    if values.get("shuffled_counts") and (config.folds or not config.uses_statistics):
        raise InputError(
            "Settings: shuffled_counts needs fusion agn and folds 0, as in the paper recipe."
        )
    groups: dict[str, Any] = {
        name: group(**among(field.name for field in dataclasses.fields(group)))
        for name, group in GROUPS.items()
    }
    return Recipe(
        **groups,
        architecture={key: getattr(config, key) for key in fields},
        trainer={key: value for key, value in values.items() if key in TRAINER_FIELDS},
        typed=frozenset(typed),
        layers=tuple(layers),
    )

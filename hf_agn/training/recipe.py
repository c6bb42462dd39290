"""Reading recipes: YAML files of settings, each layered over the one that it extends."""

import difflib
import functools
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import JsonValue, TypeAdapter, ValidationError

from hf_agn.errors import InputError, first_line, listing
from hf_agn.local_paths import without_local_paths
from hf_agn.models.configuration_base import check_setting
from hf_agn.models.families import classifier_for, config_fields, section_names, section_of
from hf_agn.training import arguments
from hf_agn.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

BUILT_IN = Path(__file__).with_name("recipes")
RECIPE_FORMAT_VERSION = 6
RECIPE_FILE = "recipe.yaml"
# A saved recipe repeats its run, so one that predates these must not inherit them from `default`.
BEFORE_VERSION = {
    3: {"linear_path": False, "head_start": False, "tolerated_rows": 0},
    4: {"label_name_weight": 0},
    5: {"head_start_scale": 1, "weight_averaging": False},
}


@dataclass(frozen=True)
class Recipe:
    """Every setting of one run, checked."""

    training: TrainingSettings
    architecture: dict[str, Any]
    trainer: dict[str, Any] = field(default_factory=dict)  # fields of `TrainingArguments`

    def settings(self) -> dict[str, Any]:
        return self.training.model_dump() | self.architecture | self.trainer

    def save(self, folder: Path) -> None:
        """Write a recipe that repeats the run, whatever the built-in recipes later become.

        Of a local file or folder it keeps only the name.
        """
        values = {"format_version": RECIPE_FORMAT_VERSION, **without_local_paths(self.settings())}
        text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
        (folder / RECIPE_FILE).write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class Layer:
    """One source of settings. Its `per_model` sections win over its other values."""

    values: dict[str, Any]
    per_model: dict[str, dict[str, Any]]


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


@functools.cache
def _adapter(key: str) -> TypeAdapter[Any]:
    if key in TrainingSettings.model_fields:
        kind: Any = TrainingSettings.model_fields[key].rebuild_annotation()
    elif key in arguments.FIELDS:
        # Enums and config objects would not survive in a saved recipe; the `Trainer` checks those.
        kind = arguments.FIELDS[key]
        kind = (
            kind if set(get_args(kind) or [kind]) <= {bool, int, float, type(None)} else JsonValue
        )
    else:
        kind = config_fields()[key].type
    return TypeAdapter(kind, config={"allow_inf_nan": False})


def _checked_value(key: str, value: Any) -> Any:
    """Convert a value to its setting's type, or raise a `ValueError`."""
    config_field = config_fields().get(key)
    known = [*TrainingSettings.model_fields, *config_fields()]
    if key in arguments.FIELDS:
        arguments.check_field(key, value)
    elif key not in known:
        close = difflib.get_close_matches(key, [*known, *arguments.FIELDS], n=3)
        hint = (
            f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(known)}."
        )
        raise ValueError(f'"{key}" is not a setting. {hint}')
    try:
        converted = _adapter(key).validate_python(value)
    except ValidationError as error:
        raise ValueError(f"{key} is {value!r}. {error.errors()[0]['msg']}.") from error
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise ValueError(f"{key} is {value!r}. Give a number.")
    if config_field is not None:
        check_setting(config_field, converted)
    return converted


def _checked(values: Any, place: str) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        raise InputError(f"{place} should hold settings, one `key: value` on each line.")
    try:
        checked = {str(key): _checked_value(str(key), value) for key, value in values.items()}
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
    if "epochs" in checked:
        checked.setdefault("min_steps", 0)  # Someone who asks for 2 epochs expects 2.
    return checked


def read_versioned(path: Path) -> tuple[dict[str, Any], int]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else path
        cause = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{place} is not valid YAML: {cause}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold settings, one `key: value` on each line.")
    version = content.pop("format_version", RECIPE_FORMAT_VERSION)
    if version not in range(1, RECIPE_FORMAT_VERSION + 1):  # Each version only added settings.
        raise InputError(f"{path} has format version {version}. Upgrade hf-agn to read it.")
    return content, version


def read_yaml(path: Path) -> dict[str, Any]:
    return read_versioned(path)[0]


def _read_layers(name: str | os.PathLike[str]) -> list[Layer]:
    """A recipe's layer, after those of the built-in recipes that it extends."""
    return _built_in_layers(name) if name in built_in_recipes() else _file_layers(Path(name))


@functools.cache
def _built_in_layers(name: str) -> list[Layer]:
    return _file_layers(BUILT_IN / f"{name}.yaml")


def _file_layers(path: Path) -> list[Layer]:
    if not path.is_file():
        raise InputError(
            f'There is no recipe "{path}". Give a YAML file or one of: '
            f"{listing(built_in_recipes())}."
        )
    content, version = read_versioned(path)
    for later in range(version + 1, RECIPE_FORMAT_VERSION + 1):
        content = BEFORE_VERSION.get(later, {}) | content
    parent = content.pop("extends", "default")
    if parent not in built_in_recipes():
        raise InputError(f"{path} extends {parent!r}. Choose from: {listing(built_in_recipes())}.")
    sections = content.pop("per_model", None) or {}
    if not isinstance(sections, dict) or not sections.keys() <= set(section_names()):
        raise InputError(
            f"{path}: per_model may have only the sections {listing(section_names())}."
        )
    per_model = {key: _checked(values, f"{path}, under {key}") for key, values in sections.items()}
    layer = Layer(_checked(content, str(path)), per_model)
    return [layer] if path == BUILT_IN / "default.yaml" else [*_read_layers(parent), layer]


def load_recipe(name: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Recipe:
    """Resolve a built-in recipe's name or a YAML file, with `overrides` on top."""
    layers = [*_read_layers(name), Layer(_checked(overrides, "Settings"), {})]
    model = next(layer.values["model"] for layer in reversed(layers) if "model" in layer.values)
    values: dict[str, Any] = {}
    for layer in layers:
        values |= layer.values | layer.per_model.get(section_of(model), {})

    config_class = classifier_for(model).config_class
    fields = config_class.tunable_fields()
    if foreign := overrides.keys() & config_fields().keys() - fields.keys():
        raise InputError(f"Settings: {listing(sorted(foreign))} does not apply to {model}.")
    if "word_vectors" in overrides and section_of(model) == "encoder":
        logger.warning(f"word_vectors does not apply to {model}. To use it, add --model cnn.")
    try:
        config = config_class(**{key: values[key] for key in fields if key in values})
    except ValueError as error:
        raise InputError(f"Settings: {error}") from error
    chosen = {key: values[key] for key in TrainingSettings.model_fields if key in values}
    training = TrainingSettings(**chosen | {"model": model})
    if training.shuffled_counts and (config.folds or not config.uses_statistics):
        raise InputError(
            "Settings: shuffled_counts needs fusion agn and folds 0, as in the paper recipe."
        )
    trainer = {key: value for key, value in values.items() if key in arguments.FIELDS}
    return Recipe(training, {key: getattr(config, key) for key in fields}, trainer)

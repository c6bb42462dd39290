"""The YAML that describes a study. `docs/guides/experiments.md` has each key."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hf_agn.data.readers.yaml_files import read_yaml
from hf_agn.errors import InputError, listing
from hf_agn.options import Settings
from hf_agn.training.config.recipe import built_in_recipes

BUILT_IN = Path(__file__).with_name("recipes")

Item = TypeVar("Item")
OneOrMore = Annotated[
    list[Item],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    Field(min_length=1),
]
# A list of seeds, which NumPy limits to 32 bits, or a count. The limit on that was set by hand.
Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**32)]],
    BeforeValidator(lambda value: range(value) if type(value) is int and value < 10_000 else value),
    Field(min_length=1),
]
Metric = Literal[
    "accuracy",
    "macro_f1",
    "micro_f1",
    "calibration_error",
    "parameters",
    "seconds_per_epoch",
    "counting_seconds",
]
Labels = dict[str, Any]  # a cell's value on each axis of its grid, such as {"fusion": "agn"}


class Section(BaseModel):
    """A part of a study's YAML, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class StudyData(Section):
    """A data set's source and columns. `sample_of` names a published corpus that it is part of."""

    source: str | None = None
    text_column: OneOrMore[str] | None = None
    text_pair_column: str | None = None
    label_column: OneOrMore[str] | None = None
    group_column: str | None = None
    multi_label: bool = False
    rename_labels: dict[str, str] = {}
    sample_of: str | None = None


class Grid(Section):
    """A grid of runs: one for every combination of its values."""

    data: OneOrMore[str]
    model: OneOrMore[str | None] = [None]
    fusion: OneOrMore[str | None] = [None]
    extra_counts: OneOrMore[str | None] = [None]
    variants: dict[str, Settings] = {}
    vary: dict[str, Annotated[list[object], Field(min_length=1)]] = {}
    settings: Settings = {}
    seeds: Seeds = [0]
    k_fold: int | None = Field(default=None, ge=2, le=1000)
    count_copies: OneOrMore[Annotated[int, Field(ge=1)] | None] = [None]


class Published(Section):
    """A paper's figures by metric and then by data set, for the cells that match `where`."""

    where: Labels
    figures: dict[Metric, dict[str, float]]
    note: str = ""


class Plot(Section):
    """One figure of the report. `x` is the setting that a sweep runs along."""

    kind: Literal["scores", "sweep", "representations"] = "scores"
    metric: Metric = "accuracy"
    x: str | None = None


class Study(Section):
    """An experiment recipe: the grids to run, their data sets, and what to report."""

    name: str
    title: str = ""
    description: str = ""
    recipe: str = "default"
    settings: Settings = {}
    datasets: dict[
        str,
        Annotated[StudyData, BeforeValidator(lambda v: {"source": v} if isinstance(v, str) else v)],
    ] = {}
    grids: OneOrMore[Grid]
    full_grids: OneOrMore[Grid] | None = None
    split: Literal["test", "validation"] = "test"
    timed: bool = False
    metrics: OneOrMore[Metric] = ["accuracy", "macro_f1"]
    baseline: Labels | None = None
    published: list[Published] = []
    plots: list[Plot] = [Plot()]

    def data_set(self, name: str) -> StudyData:
        """Return what the study says of a data set, or the defaults if it says nothing."""
        return self.datasets.get(name, StudyData())


def built_in_studies() -> list[str]:
    """Return the names of the studies that come with the package."""
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def _validation_message(error: ValidationError) -> str:
    """Return the place and cause of the first error in a study's YAML."""
    found = error.errors()[0]
    place = ", ".join(f"item {key + 1}" if isinstance(key, int) else key for key in found["loc"])
    if found["type"] == "extra_forbidden":
        return f"{place} is not a known key. A training setting goes under settings or vary."
    return f"{place}: {found['msg']}."


def load_study(recipe: str | os.PathLike[str], full: bool = False) -> Study:
    """Read and check a study.

    Args:
        recipe: A built-in study's name, or a YAML file, whose own paths are relative to it.
        full: Whether to use its `full_grids` in place of its `grids`.
    """
    path = BUILT_IN / f"{recipe}.yaml" if recipe in built_in_studies() else Path(recipe)
    if not path.is_file():
        raise InputError(
            f'There is no experiment recipe "{recipe}". Give a YAML file or one of: '
            f"{listing(built_in_studies())}."
        )
    content = read_yaml(path)
    content.pop("format_version", None)
    if "grids" not in content:
        raise InputError(f"{path} has no grids, so it is not an experiment recipe. Add one.")
    try:
        study = Study.model_validate({**content, "name": path.stem})
    except ValidationError as error:
        raise InputError(f"{path}: {_validation_message(error)}") from error
    if any(plot.kind == "sweep" and plot.x is None for plot in study.plots):
        raise InputError(f"{path}: a sweep plot needs x, the setting that it runs along.")
    if full:
        if study.full_grids is None:
            raise InputError(f"{path} has no full_grids. Add them, or leave out --full.")
        study.name = f"{study.name}-full"
        study.grids = study.full_grids
    if study.recipe not in built_in_recipes():
        study.recipe = str(path.parent / study.recipe)
    for data_set in study.datasets.values():
        if data_set.source and (path.parent / data_set.source).exists():
            data_set.source = str(path.parent / data_set.source)
    return study

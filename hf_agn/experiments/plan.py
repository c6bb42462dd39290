"""From a study's grids to the runs that it needs, each with every setting checked."""

import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hf_agn.errors import InputError
from hf_agn.experiments.naive_bayes import BASELINES
from hf_agn.experiments.study import Grid, Labels, Study
from hf_agn.models.families import config_fields, section_of
from hf_agn.models.setting import default_of, rules_of
from hf_agn.options import Settings
from hf_agn.training.config.migrations import ADDED_IN_VERSION
from hf_agn.training.config.recipe import DECLARED_FIELDS, load_recipe
from hf_agn.training.config.settings import AUTO

# The kinds of setting that a fusion has no use for.
UNUSED_BY_FUSION = {"self-attention": {"statistics"}, "none": {"statistics", "attention"}}


@functools.cache
def _implied_settings() -> Settings:
    """Return the value to assume for each setting that a recorded run does not name.

    It is the default, or for a setting that was added later, the behaviour from before that.
    """
    values = {key: default_of(field) for key, field in config_fields().items()}
    for added in ADDED_IN_VERSION.values():
        values |= added
    return values | {"keep_rare_terms": True}


def _only_for(key: str) -> str | None:
    """Return what a setting needs to have an effect, such as "encoder" or "statistics".

    The result is `None` if the setting `key` applies to every model.
    """
    return rules_of(DECLARED_FIELDS[key]).only_for if key in DECLARED_FIELDS else None


@dataclass(frozen=True)
class Run:
    """One training or measurement, with everything that decides its result.

    Studies that need the same run share it.

    Args:
        data: The data set's name.
        seed: The random seed.
        settings: Every setting of the recipe but the seed.
        split: The rows to report on: "test" or "validation".
        fold: In k-fold cross-validation, the fold that is tested.
        k_fold: The number of folds.
        extra_counts: Another data set, whose rows are added to the term statistics.
        count_copies: If given, nothing is trained: counting so many copies of the rows is timed.
        timed: Whether it must run alone, so that its times can be compared.
    """

    data: str
    seed: int
    settings: Settings
    split: str = "test"
    fold: int | None = None
    k_fold: int | None = None
    extra_counts: str | None = None
    count_copies: int | None = None
    timed: bool = False

    @functools.cached_property
    def id(self) -> str:
        """A short hash that identifies the run, by which its recorded result is found.

        It leaves out the settings that the model does not use, and those at the value assumed for
        older runs, so that adding a setting to hf-agn changes no id.
        """
        defaults = _implied_settings()
        unused = {*UNUSED_BY_FUSION.get(self.settings.get("fusion", ""), ())}
        if section_of(model := self.settings.get("model", AUTO)) != "encoder":
            unused.add("encoder")
            model = self.settings.get("word_vectors")
        if model != AUTO:
            unused.add("auto")
        chosen = {
            key: value
            for key, value in self.settings.items()
            if _only_for(key) not in unused and (key not in defaults or value != defaults[key])
        }
        described = json.dumps(dataclasses.asdict(self) | {"settings": chosen}, sort_keys=True)
        return hashlib.blake2b(described.encode(), digest_size=6).hexdigest()

    @property
    def data_names(self) -> list[str]:
        """The names of the data sets that the run reads."""
        return [self.data] if self.extra_counts is None else [self.data, self.extra_counts]


@dataclass
class Cell:
    """One line of a table: runs that differ only in their seed or fold."""

    labels: Labels
    runs: list[Run]

    def has(self, labels: Labels) -> bool:
        """Return whether the cell has all of these settings, such as `{"fusion": "agn"}`."""
        return all(self.labels.get(key) == value for key, value in labels.items())

    def labels_of(self, run: Run) -> Labels:
        """Return the settings that define the cell, plus the run's seed and any fold."""
        return self.labels | {"seed": run.seed} | ({} if run.fold is None else {"fold": run.fold})

    def describe(self, run: Run) -> str:
        """Return a run's name for messages, such as "data trec, fusion agn, seed 0"."""
        return ", ".join(f"{key} {value}" for key, value in self.labels_of(run).items())


def _combinations(grid: Grid) -> Iterator[Labels]:
    """Yield each combination of a grid's settings, such as `{"data": "trec", "model": "cnn"}`."""
    axes: dict[str, Sequence[object]] = {
        "data": grid.data,
        "model": grid.model,
        "fusion": grid.fusion,
        "variant": [*grid.variants] or [None],
        "extra_counts": grid.extra_counts,
        "count_copies": grid.count_copies,
        "k_fold": [grid.k_fold],
    }
    axes = {key: values for key, values in axes.items() if values != [None]}
    axes |= {key: [value] for key, value in grid.settings.items()} | grid.vary
    for values in itertools.product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def _runs(study: Study, grid: Grid, labels: Labels) -> Iterator[Run]:
    """Yield a run for each seed and fold of one combination of settings, given in `labels`."""
    chosen = {key: value for key, value in labels.items() if value is not None or key in grid.vary}
    chosen = grid.settings | chosen
    outside = {key: chosen.pop(key, None) for key in ("extra_counts", "count_copies", "k_fold")}
    data = chosen.pop("data")
    variant = grid.variants.get(chosen.pop("variant", ""), {})
    overrides = study.settings | chosen | variant
    if "seed" in overrides:
        raise InputError("seed is not set like other settings. Give seeds, a number or a list.")
    if overrides.get("model") in BASELINES:
        settings = {"model": overrides["model"]}
    else:
        settings = load_recipe(study.recipe, overrides).settings()
        del settings["seed"]
    if (outside["extra_counts"] or outside["count_copies"]) and settings.get("fusion") != "agn":
        raise InputError("extra_counts and count_copies need fusion agn, which alone has counts.")
    folds = range(grid.k_fold) if grid.k_fold else [None]
    for seed, fold in itertools.product(dict.fromkeys(grid.seeds), folds):
        yield Run(data, seed, settings, study.split, fold, timed=study.timed, **outside)


def plan(study: Study) -> list[Cell]:
    """Return a study's cells with their runs. Grids that have the same cell share it."""
    cells: dict[str, Cell] = {}
    for number, grid in enumerate(study.grids, start=1):
        for labels in _combinations(grid):
            cell = cells.setdefault(
                json.dumps(labels, sort_keys=True, default=str), Cell(labels, [])
            )
            try:
                cell.runs += [run for run in _runs(study, grid, labels) if run not in cell.runs]
            except InputError as error:
                raise InputError(f"{study.name}, grid {number}: {error}") from error
    if study.baseline is not None and not any(c.has(study.baseline) for c in cells.values()):
        raise InputError(f"{study.name}: no grid has the baseline {study.baseline}. Add it to one.")
    return list(cells.values())

"""Training a new model."""

import os
from pathlib import Path

from hf_agn.atomic.outputs import resolved
from hf_agn.errors import InputError
from hf_agn.hub.card import Origin
from hf_agn.hub.push import check_destination, push
from hf_agn.models.privacy import NOT_FOR_THE_PUBLIC
from hf_agn.options import TrainOptions, verb
from hf_agn.results import TrainResult
from hf_agn.training.backbone import (
    build_backbone,
    check_sources,
    pretrained_source,
    starting_points,
)
from hf_agn.training.distributed import Team, led_by_one
from hf_agn.training.prepare import prepare
from hf_agn.training.recipe import Recipe, load_recipe
from hf_agn.training.run import Run, open_run
from hf_agn.training.unused_settings import warn_of_unused_settings


def _train(run: Run, options: TrainOptions, recipe: Recipe) -> TrainResult:
    corpus = run.read(extra=options.extra_counts, keep_label_spellings=options.keep_label_spellings)
    data = prepare(corpus, build_backbone(corpus, recipe), recipe)
    trained = run.fit(data, recipe)
    return run.save(trained, corpus, Origin("trained", pretrained_source(recipe.backbone)))


@verb(TrainOptions)
@led_by_one
def train(options: TrainOptions, team: Team) -> TrainResult:
    """Train a classifier, save it, and return its `validation` and `test` metrics.

    In Python, any data may also be a `datasets` object.

    Example:
        >>> result = hf_agn.train("tickets.csv", output="ticket-model", settings={"epsilon": 0.1})
        >>> result["validation"]["accuracy"]
    """
    model = None if options.model is None else os.fspath(options.model)
    recipe = load_recipe(options.recipe, options.overrides(model=model, fusion=options.fusion))
    warn_of_unused_settings(recipe)
    check_sources(recipe.backbone)
    if options.extra_counts is not None and recipe.architecture["fusion"] != "agn":
        raise InputError("Only --fusion agn has counts, so --extra-counts would do nothing.")
    if options.public and recipe.architecture["keep_rare_terms"]:
        raise InputError(NOT_FOR_THE_PUBLIC)
    folder = options.output if ".." not in Path(options.output).parts else resolved(options.output)
    repo_id = resolved(folder).name if options.push_to_hub is True else options.push_to_hub
    if repo_id:
        check_destination(repo_id, None)

    with open_run(options, recipe, starting_points(recipe.backbone), team) as run:
        result = _train(run, options, recipe)
    if repo_id:
        result["hub"] = push(folder, repo_id, public=options.public)
    return result

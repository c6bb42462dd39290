"""Teaching a copy of a saved model new rows: by counting them, or by fine-tuning too."""

import copy
import math
from dataclasses import replace

from transformers import set_seed

from hf_agn.atomic.outputs import resolved
from hf_agn.data.stored_rows import read_rows
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.measures import compute_metrics
from hf_agn.evaluation.predictions import predict_rows
from hf_agn.hub.card import Origin
from hf_agn.inference.backends.pytorch import TorchScorer, load_saved
from hf_agn.inference.hub_files import model_folder
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.options import UpdateOptions, verb
from hf_agn.results import UpdateResult
from hf_agn.statistics.adding import add_counts
from hf_agn.task import Task
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.training.backbone import Backbone
from hf_agn.training.corpus import Corpus
from hf_agn.training.distributed import Team, led_by_one
from hf_agn.training.fit import Trained
from hf_agn.training.frozen_layers import freeze_lower_layers
from hf_agn.training.prepare import prepare, tokenize_corpus
from hf_agn.training.recipe import Recipe
from hf_agn.training.run import Run, open_run
from hf_agn.training.unused_settings import warn_of_unused_settings
from hf_agn.training.update.add_labels import with_labels
from hf_agn.training.update.forgetting import worse_labels
from hf_agn.training.update.own_recipe import own_recipe
from hf_agn.training.update.rehearsal import with_rehearsal


def _starting_model(source: TorchScorer, task: Task) -> BaseClassifier:
    """A copy of the source with the labels of `task`. It keeps the columns that it remembers."""
    if len(task.labels) > len(source.task.labels):
        model = with_labels(source.model, task.labels)
    else:
        model = copy.deepcopy(source.model)
    if source.task.columns.text:
        task = replace(task, columns=source.task.columns)
    model.config.update(dict(task.stored()))
    return model


def _count_more(source: TorchScorer, corpus: Corpus, recipe: Recipe) -> Trained:
    model = _starting_model(source, corpus.task)
    rows = tokenize_rows(corpus.train, source.tokenizer, model.config)
    add_counts(model, rows, recipe.statistics.num_proc)
    return Trained(model, source.tokenizer, {})


def _fine_tune(run: Run, source: TorchScorer, corpus: Corpus, recipe: Recipe) -> Trained:
    set_seed(recipe.loop.seed)
    backbone = Backbone(
        _starting_model(source, corpus.task).cpu(), source.tokenizer, is_trained=True
    )
    freeze_lower_layers(backbone.model, recipe)
    data = prepare(tokenize_corpus(corpus, backbone), backbone, recipe)
    data, old_rows = with_rehearsal(data, source, recipe.loop.seed)
    if data.model.linear_path is not None and len(data.labelled) < (old_rows or math.inf):
        # The old linear path was learnt from more than a new one could be.
        recipe = replace(recipe, statistics=replace(recipe.statistics, linear_path=False))
    return run.fit(data, recipe)


def _update(run: Run, options: UpdateOptions, recipe: Recipe, source: TorchScorer) -> UpdateResult:
    known = source.task.labels
    corpus = run.read(known=source.task, set_rows_aside=not options.counts_only)
    new_labels = list(corpus.task.labels[len(known) :])
    if options.counts_only and new_labels:
        raise InputError(
            f"{options.model} does not have these labels: {listing(new_labels)}. Its own are: "
            f"{listing(known)}. To add labels, leave out --counts-only."
        )
    run.begin(corpus, recipe)
    if options.counts_only:
        trained = _count_more(source, corpus, recipe)
    else:
        trained = _fine_tune(run, source, corpus, recipe)
    trained.summary["rows"] = len(corpus.train)
    saved = run.save(trained, corpus, Origin("updated", options.model))

    result: UpdateResult = {**saved, "before": None, "new_labels": new_labels, "worse_labels": []}
    if corpus.validation:
        updated = TorchScorer(trained.model, trained.tokenizer)
        before = predict_rows(source, read_rows(corpus.validation), warn=False)
        after = predict_rows(updated, read_rows(corpus.validation), warn=False)
        result["before"] = compute_metrics(before) | corpus.caveats("validation")
        result["worse_labels"] = worse_labels(before, after, len(known))
    return result


@verb(UpdateOptions)
@led_by_one
def update(options: UpdateOptions, team: Team) -> UpdateResult:
    """Save a copy of a model that has learnt from new rows, which may have new labels.

    The result is that of `train`, with the source's validation metrics under `before`, and with
    `new_labels` and `worse_labels`.

    Example:
        >>> hf_agn.update("ticket-model", "corrections.csv", "ticket-model-2", counts_only=True)
    """
    overrides = options.overrides()
    if options.counts_only and (unused := sorted(overrides.keys() - {"num_proc", "seed"})):
        raise InputError(f"--counts-only trains nothing, so {listing(unused)} would do nothing.")
    if resolved(options.output).is_relative_to(resolved(options.model)):
        raise InputError(f"{options.model} is never changed. Give an --output outside it.")
    folder = model_folder(options.model, options.revision)
    source = load_saved(folder)
    if options.counts_only and source.model.term_statistics is None:
        raise InputError(
            f"{options.model} has no counts: its fusion is not agn. Leave out --counts-only."
        )
    recipe = own_recipe(folder, source.model.config, overrides)
    warn_of_unused_settings(recipe)
    with open_run(options, recipe, {"the model": folder}, team) as run:
        return _update(run, options, recipe, source)

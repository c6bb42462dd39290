"""Training a new model."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from hf_agn.atomic.outputs import resolved
from hf_agn.data.label_order import order_as_given, order_by_number
from hf_agn.errors import InputError
from hf_agn.hub.card import Origin
from hf_agn.hub.push import check_destination, push
from hf_agn.models.privacy import NOT_FOR_THE_PUBLIC, texts_needed
from hf_agn.options import TrainOptions, as_names, verb
from hf_agn.results import Candidate, TrainResult
from hf_agn.tokenization.cleaning import NO_CLEANING, Cleaner
from hf_agn.training.choice.choose import choose_backbone
from hf_agn.training.choice.cleaning import asked_cleaner, choose_cleaner, cleaned, with_choice
from hf_agn.training.config.recipe import Recipe, load_recipe
from hf_agn.training.config.unused_settings import warn_of_unused_settings
from hf_agn.training.corpus import Corpus
from hf_agn.training.cross_validation import fit_on_every_row
from hf_agn.training.feature_columns import with_learnt_features
from hf_agn.training.guessing.self_training import (
    MOST_TEXTS,
    prepare_with_guesses,
    tokenize_unlabelled,
)
from hf_agn.training.guessing.unlabelled import sample_unlabelled
from hf_agn.training.loop.processes import Processes, on_main_process
from hf_agn.training.prepare import TokenizedRows, tokenize_corpus
from hf_agn.training.run import Run, open_run
from hf_agn.training.setup.backbone import (
    Backbone,
    CannotCleanError,
    build_backbone,
    check_sources,
    pretrained_source,
    starting_points,
)
from hf_agn.training.setup.frozen_layers import encoder_of, with_lower_states

logger = logging.getLogger(__name__)


def _tokenized(
    run: Run, options: TrainOptions, corpus: Corpus, backbone: Backbone, recipe: Recipe
) -> TokenizedRows:
    """Tokenize the labelled and unlabelled rows, and cache the frozen layers' output for them."""
    rows = tokenize_corpus(corpus, backbone)
    texts = sample_unlabelled(options, corpus, MOST_TEXTS)
    if options.unlabelled is not None and not texts:
        raise InputError("--unlabelled has no texts besides the labelled ones. Give other texts.")
    unlabelled = tokenize_unlabelled(texts, backbone) if texts else rows.train.select([])
    train, validation, unlabelled = with_lower_states(
        backbone.model, [rows.train, rows.validation, unlabelled], recipe, run.workspace.scratch
    )
    return TokenizedRows(train, validation, rows.extra, unlabelled)


def _choose_and_build(
    corpus: Corpus, recipe: Recipe, cleaner: Cleaner
) -> tuple[Recipe, Backbone, list[Candidate]]:
    """Choose the encoder and trained layers where the recipe says `auto`, and build the model.

    `cleaner` says what to remove from e-mails first. The result is the final recipe, the untrained
    model with its tokenizer, and the estimated accuracy of each candidate that was tried.
    """
    as_read = cleaned(corpus, cleaner)
    recipe, candidates = choose_backbone(as_read, with_choice(recipe, cleaner))
    return recipe, build_backbone(as_read, recipe, cleaner, was_chosen=bool(candidates)), candidates


def _with_order(corpus: Corpus, options: TrainOptions) -> Corpus:
    """Return the corpus with its labels in their order, if the options give them one."""
    task = corpus.task
    if options.label_order is not None:
        task = replace(task, label_order=order_as_given(task, options.label_order))
    elif options.ordered:
        task = replace(task, label_order=order_by_number(task))
    return replace(corpus, task=replace(task, labels=tuple(task.levels.sorted(task.labels))))


def _train(run: Run, options: TrainOptions, recipe: Recipe) -> TrainResult:
    """Train and save a new model, and return its metrics and a summary of its training.

    It first reads the rows, and chooses what to remove from e-mails and which encoder to use.
    """
    corpus = run.read(extra=options.extra_counts, keep_label_spellings=options.keep_label_spellings)
    fewest = texts_needed(recipe.architecture["min_count"])
    corpus = with_learnt_features(_with_order(corpus, options), fewest, recipe.loop.seed)
    asked = asked_cleaner(recipe)
    cleaner = choose_cleaner(corpus, recipe.loop.seed) if asked is None else asked
    try:
        recipe, backbone, candidates = _choose_and_build(corpus, recipe, cleaner)
    except CannotCleanError:
        if asked is not None:
            raise
        logger.warning("This encoder's tokenizer cannot clean e-mails, so nothing is removed.")
        cleaner = NO_CLEANING
        recipe, backbone, candidates = _choose_and_build(corpus, recipe, cleaner)
    run.begin(corpus, recipe)
    rows = _tokenized(run, options, corpus, backbone, recipe)
    if corpus.cross_validated:
        trained, out_of_fold = fit_on_every_row(run, corpus, rows, backbone, recipe)
    else:
        trained = run.fit(prepare_with_guesses(run, rows, backbone, recipe), recipe)
        out_of_fold = None
    source = pretrained_source(recipe.backbone)
    trained.summary.update({"encoder": source, "candidates": candidates, "cleaning": cleaner.names})
    if encoder_of(trained.model) is not None:
        trained.summary["trained_layers"] = recipe.backbone.trained_layers
    return run.save(trained, corpus, Origin("trained", source), out_of_fold)


@verb(TrainOptions)
@on_main_process
def train(options: TrainOptions, processes: Processes) -> TrainResult:
    """Train a classifier, save it, and return its `validation` and `test` metrics.

    In Python, any data may also be a DataFrame, an Arrow table, a `Dataset` or a list of records.

    Example:
        >>> result = hf_agn.train("tickets.csv", output="ticket-model", settings={"epsilon": 0.1})
        >>> result["validation"]["accuracy"]
    """
    model = None if options.model is None else os.fspath(options.model)
    clean = ",".join(as_names(options.clean)) or None
    recipe = load_recipe(
        options.recipe, options.overrides(model=model, fusion=options.fusion, clean=clean)
    )
    asked_cleaner(recipe)  # A mistake is told before the rows are read.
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

    inputs = starting_points(recipe.backbone) | {"the unlabelled texts": options.unlabelled}
    with open_run(options, recipe, inputs, processes) as run:
        result = _train(run, options, recipe)
    if repo_id:
        result["hub"] = push(folder, repo_id, public=options.public)
    return result

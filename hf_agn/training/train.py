"""Training a new model."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from hf_agn.atomic.outputs import resolved
from hf_agn.data.label_list import DescribedLabel, read_labels
from hf_agn.data.label_order import order_as_given, order_by_number
from hf_agn.errors import InputError
from hf_agn.hub.card import Origin
from hf_agn.hub.push import check_destination, push
from hf_agn.models.encoder import encoder_of
from hf_agn.models.families import section_of
from hf_agn.models.privacy import NOT_FOR_THE_PUBLIC, texts_needed
from hf_agn.options import TrainOptions, as_names, verb
from hf_agn.results import Candidate, TrainResult
from hf_agn.tokenization.cleaning import NO_CLEANING, Cleaner
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.training.choice.choose import choose_backbone
from hf_agn.training.choice.cleaning import asked_cleaner, choose_cleaner, cleaned, with_choice
from hf_agn.training.config.recipe import Recipe, load_recipe
from hf_agn.training.config.unused_settings import warn_of_unused_settings
from hf_agn.training.corpus import Corpus
from hf_agn.training.cross_validation import fit_on_every_row
from hf_agn.training.feature_columns import with_learnt_features
from hf_agn.training.guessing.inbox import Inbox, gather_inbox, read_with_labels
from hf_agn.training.guessing.self_training import (
    Outcome,
    SelfTraining,
)
from hf_agn.training.guessing.unlabelled import UnlabelledTexts
from hf_agn.training.loop.processes import Processes, on_main_process
from hf_agn.training.prepare import TokenizedRows, prepare, tokenize_corpus
from hf_agn.training.run import Run, open_run
from hf_agn.training.setup.backbone import (
    Backbone,
    CannotCleanError,
    build_backbone,
    check_sources,
    pretrained_source,
    starting_points,
)
from hf_agn.training.setup.frozen_layers import with_lower_states

logger = logging.getLogger(__name__)


def _tokenized(run: Run, corpus: Corpus, inbox: Inbox | None, backbone: Backbone) -> TokenizedRows:
    """Tokenize the labelled and unlabelled rows, and cache the frozen layers' output for them."""
    rows = tokenize_corpus(corpus, backbone)
    unlabelled = rows.train.select([])
    if inbox is not None:
        unlabelled = tokenize_rows(inbox.rows, backbone.tokenizer, backbone.model.config)
    splits = [rows.train, rows.validation, unlabelled]
    train, validation, unlabelled = with_lower_states(
        backbone.model, splits, run.recipe, run.workspace.scratch
    )
    return TokenizedRows(train, validation, rows.extra, unlabelled)


def _choose_and_build(
    corpus: Corpus, inbox: Inbox | None, recipe: Recipe, cleaner: Cleaner
) -> tuple[Recipe, Backbone, list[Candidate]]:
    """Resolve the recipe's `auto` settings on the cleaned rows, and build the untrained model.

    The encoder must also be able to read the inbox's language.

    Returns:
        The resolved recipe, the model with its tokenizer, and the estimated accuracy of each
        candidate that was tried.
    """
    as_read = cleaned(corpus, cleaner)
    others = [] if inbox is None else inbox.rows["text"][: inbox.texts]
    recipe, candidates = choose_backbone(as_read, with_choice(recipe, cleaner), others)
    backbone = build_backbone(as_read, recipe, cleaner, was_chosen=bool(candidates))
    return recipe, backbone, [] if corpus.has_guesses else candidates


def _with_order(corpus: Corpus, options: TrainOptions) -> Corpus:
    """Return the corpus with its labels in their order, if the options give them one."""
    task = corpus.task
    if options.label_order is not None:
        task = replace(task, label_order=order_as_given(task, options.label_order))
    elif options.ordered:
        task = replace(task, label_order=order_by_number(task))
    return replace(corpus, task=replace(task, labels=tuple(task.levels.sorted(task.labels))))


def _read(
    run: Run, options: TrainOptions, labels: list[DescribedLabel]
) -> tuple[Corpus, Inbox | None]:
    """Read the labelled rows, and any unlabelled texts and wordings of `labels` to guess from."""
    recipe = run.recipe
    unlabelled = None
    if options.data is None and options.unlabelled is not None:
        unlabelled = UnlabelledTexts(options, None)
    if labels:
        corpus = read_with_labels(run, options, labels, unlabelled)
    else:
        corpus = run.read(
            extra=options.extra_counts,
            keep_label_spellings=options.keep_label_spellings,
            cross_validate_below=recipe.loop.cross_validate_below,
        )
    fewest = texts_needed(recipe.architecture["min_count"])
    corpus = with_learnt_features(_with_order(corpus, options), fewest, recipe.loop.seed)
    if unlabelled is None and options.unlabelled is not None:
        unlabelled = UnlabelledTexts(options, corpus.task)
    return corpus, gather_inbox(corpus, labels, unlabelled, recipe, run.workspace.scratch)


def _fit(run: Run, corpus: Corpus, inbox: Inbox | None, backbone: Backbone) -> Outcome:
    """Train the model: with guesses if there is an inbox, and by folds if the rows are few."""
    rows = _tokenized(run, corpus, inbox, backbone)
    if inbox is not None:
        return SelfTraining(run, corpus, rows, backbone, inbox).train()
    if corpus.cross_validated:
        return Outcome(*fit_on_every_row(run, corpus, rows, backbone, run.recipe))
    return Outcome(run.fit(prepare(rows, backbone, run.recipe), run.recipe))


def _train(
    run: Run, options: TrainOptions, labels: list[DescribedLabel], recipe: Recipe
) -> TrainResult:
    """Read the rows, choose the e-mail cleaning and the encoder or word vectors, train and save."""
    corpus, inbox = _read(run, options, labels)
    to_choose_on = corpus if inbox is None else inbox.with_rows(corpus)
    asked = asked_cleaner(recipe)
    cleaner = choose_cleaner(to_choose_on, recipe.loop.seed) if asked is None else asked
    try:
        recipe, backbone, candidates = _choose_and_build(to_choose_on, inbox, recipe, cleaner)
    except CannotCleanError:
        if asked is not None:
            raise
        logger.warning("This encoder's tokenizer cannot clean e-mails, so nothing is removed.")
        cleaner = NO_CLEANING
        recipe, backbone, candidates = _choose_and_build(to_choose_on, inbox, recipe, cleaner)
    run.begin(to_choose_on, recipe)
    trained, out_of_fold, summary = _fit(run, corpus, inbox, backbone)
    source = pretrained_source(recipe.backbone)
    trained.summary.update({"encoder": source, "candidates": candidates, "cleaning": cleaner.names})
    if encoder_of(trained.model) is not None:
        trained.summary["trained_layers"] = recipe.backbone.trained_layers
    return run.save(trained, corpus, Origin("trained", source), out_of_fold, summary)


@verb(TrainOptions)
@on_main_process
def train(options: TrainOptions, processes: Processes) -> TrainResult:
    """Train a classifier, save it, and return its `validation` and `test` metrics.

    In Python, any data may also be a DataFrame, an Arrow table, a `Dataset` or a list of records.
    With `labels` and no labelled rows, `validation` is `None`, and `inbox` tells what the model
    makes of the unlabelled texts.

    Example:
        >>> result = hf_agn.train("tickets.csv", output="ticket-model", settings={"epsilon": 0.1})
        >>> result["validation"]["accuracy"]
    """
    model = None if options.model is None else os.fspath(options.model)
    clean = ",".join(as_names(options.clean)) or None
    recipe = load_recipe(
        options.recipe,
        options.overrides(model=model, fusion=options.fusion, clean=clean),
        options.device,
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

    labels = read_labels(options.labels, options.encoding)
    has_texts = options.has_rows or options.unlabelled is not None
    if not has_texts and section_of(recipe.backbone.model) != "encoder":
        raise InputError(
            f"{recipe.backbone.model} cannot learn from names alone. Give --unlabelled texts too, "
            "or leave out --model and --recipe."
        )
    inputs = starting_points(recipe.backbone) | {"the unlabelled texts": options.unlabelled}
    with open_run(options, recipe, inputs, processes) as run:
        result = _train(run, options, labels, recipe)
    if repo_id:
        result["hub"] = push(folder, repo_id, public=options.public)
    return result

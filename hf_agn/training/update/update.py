"""Teaching a copy of a saved model new rows and labels, without harm to the old ones."""

import logging
import math
from dataclasses import asdict, replace
from typing import NamedTuple

import torch
from datasets import Dataset

from hf_agn.atomic.outputs import require_outside
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.label_order import order_after_update
from hf_agn.data.stored_rows import read_rows
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.compare import LOSS_FOR_NEW_LABELS
from hf_agn.evaluation.measures import compute_metrics
from hf_agn.evaluation.predictions import predict_rows
from hf_agn.hub.card import Origin
from hf_agn.inference.backends.pytorch import TorchScorer, load_saved
from hf_agn.inference.hub_files import model_folder
from hf_agn.models.encoder import encoder_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.models.probe import take_probe
from hf_agn.options import UpdateOptions, verb
from hf_agn.results import UpdateMethod, UpdateResult
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training.calibration import calibrate_familiarity, held_out_parts
from hf_agn.training.config.unused_settings import warn_of_unused_settings
from hf_agn.training.corpus import ENOUGH_VALIDATION_ROWS, Corpus
from hf_agn.training.familiarity import carry_familiarity
from hf_agn.training.fit import Trained
from hf_agn.training.loop.processes import Processes, on_main_process
from hf_agn.training.no_rows import corpus_without_rows
from hf_agn.training.run import Run, open_run
from hf_agn.training.seen_splits import with_seen_splits
from hf_agn.training.update.adjusting import adjusted, can_adjust, counted
from hf_agn.training.update.fine_tuning import fine_tuned
from hf_agn.training.update.forgetting import OldLabelCheck, from_rehearsal, from_validation
from hf_agn.training.update.job import UpdateJob, old_rows_by_label
from hf_agn.training.update.label_changes import LabelChanges, label_changes
from hf_agn.training.update.own_recipe import own_recipe
from hf_agn.training.update.rehearsal import (
    Rehearsal,
    affordable_rows,
    make_rehearsal,
    rehearsal_to_fit,
)
from hf_agn.utils.devices import choose_device

logger = logging.getLogger(__name__)

# Fewer new rows than this, or than this share of the old ones, would make a network forget more
# than it learns. Both were set by hand.
FEWEST_TO_TRAIN = 200
SHARE_TO_TRAIN = 1 / 3
# The most rows that the result's `learnt` is measured on. A convention, not tuned.
ROWS_ASKED_AGAIN = 500
# Giving any other setting asks for the network to be trained.
NOT_OF_TRAINING = {"num_proc", "seed"}


class Outcome(NamedTuple):
    """An updated model, how it was made, and how its old labels fared."""

    method: UpdateMethod
    trained: Trained
    check: OldLabelCheck | None


def _asks_for_training(options: UpdateOptions) -> bool:
    """Return whether the user gave a setting that only training would use."""
    return bool(options.overrides().keys() - NOT_OF_TRAINING)


def _must_train(options: UpdateOptions, source: TorchScorer) -> bool:
    """Return whether training is asked for, or is the only way to update this model."""
    return _asks_for_training(options) or not can_adjust(source.model)


def _fewest_to_train(options: UpdateOptions, source: TorchScorer) -> float:
    """Return the fewest new rows for which an update fine-tunes the network.

    That is 200, or a third of the old rows if that is more. It is 1 if training is asked for or is
    the only way, and infinite with `--counts-only`.
    """
    if options.counts_only:
        return math.inf
    if _must_train(options, source):
        return 1
    old_rows = old_rows_by_label(source).sum()
    return max(FEWEST_TO_TRAIN, SHARE_TO_TRAIN * float(old_rows))


def _job(
    options: UpdateOptions, source: TorchScorer, changes: LabelChanges, corpus: Corpus
) -> UpdateJob:
    """Return an update's job, with any ordered labels placed and the seen splits marked."""
    order = order_after_update(corpus.task, corpus.task.label_order, options.label_order)
    corpus = replace(corpus, task=replace(corpus.task, label_order=order))
    return UpdateJob(source, changes, with_seen_splits(corpus, source, changes.renamed))


def _read(
    run: Run, options: UpdateOptions, source: TorchScorer, changes: LabelChanges
) -> UpdateJob:
    """Read the update's rows, and return them as a job with the source and the label changes.

    A data set that the model has learnt already is skipped with a warning, unless `--force` or a
    training setting is given.
    """
    known = changes.applied_to(source.task)
    known = replace(known, labels=(*changes.kept, *changes.descriptions))
    if not options.has_rows:
        request = replace(ColumnRequest.from_options(options), renamed=changes.spellings)
        corpus = corpus_without_rows(options, request, known, run.workspace.scratch)
        return _job(options, source, changes, corpus)
    corpus = run.read(
        known=known,
        repeat_split=True,
        fewest_to_split=_fewest_to_train(options, source),
        renamed=changes.spellings,
    )
    if corpus.was_learnt and not (options.force or _asks_for_training(options)):
        logger.warning(
            "The model has had these very rows already, so they are skipped. To learn them again, "
            "pass --force."
        )
        none = corpus.train.select([])
        task = replace(known, none_label=corpus.task.none_label)
        validation = none if corpus.was_split else corpus.validation
        corpus = replace(corpus, train=none, validation=validation, task=task)
    return _job(options, source, changes, corpus)


def _check_old_labels(run: Run, job: UpdateJob, model: BaseClassifier) -> OldLabelCheck | None:
    """Return which rows of the old labels the source got right, and which the new `model` does.

    They are the validation rows if those represent the old labels, and else fresh rehearsal rows. A
    model without counts uses whatever validation rows there are, or gives `None`.
    """
    validation = job.corpus.validation
    if not job.is_validated:
        file = run.workspace.scratch / "check.arrow"
        if rehearsal := make_rehearsal(job, affordable_rows(job, 1), run.recipe, file):
            return from_rehearsal(model, rehearsal, job.kept)
    if not validation:
        return None
    after = predict_rows(
        TorchScorer(model, job.source.tokenizer), read_rows(validation), warn=False
    )
    return from_validation(job.before, after, job.kept)


def _refresh_familiarity(
    model: BaseClassifier, job: UpdateJob, rehearsal: Rehearsal | None
) -> None:
    """Recalibrate an updated model's familiarity in place, on validation rows if they suffice.

    They must be many, unseen, and cover old and new labels. Otherwise, if labels were added, the
    stored quantiles of the outlier score are moved as the rehearsal rows' outlier scores moved.
    """
    validation = job.corpus.validation
    are_enough = job.is_validated and len(validation) >= ENOUGH_VALIDATION_ROWS
    if are_enough and job.validates_added_labels and "validation" not in job.corpus.trained_on:
        rows = tokenize_rows(validation, job.source.tokenizer, model.config)
        calibrate_familiarity(model, held_out_parts(model, rows))
    elif job.new_names and rehearsal is not None:
        after = run_model(model, rehearsal.rows, ["outlier_score"]).outlier_score
        carry_familiarity(model.config, rehearsal.outlier_score, after.double().numpy())


def _without_training(
    run: Run, job: UpdateJob, options: UpdateOptions, counts_only: bool
) -> Outcome:
    """Update a copy of the source's counts and, unless `counts_only`, its last linear layers.

    Returns:
        The method's name, the new model, and its accuracy on the old labels before and after.
    """
    if (encoder := encoder_of(job.source.model)) is not None:
        encoder.freeze_below(0)  # Its output for a row is then worked out once, for every copy.
    if counts_only:
        rehearsal = None
        model, _ = counted(job, run.recipe)
    else:
        rehearsal = rehearsal_to_fit(job, run.recipe, run.workspace.scratch / "old.arrow")
        model = adjusted(job, rehearsal, run.recipe, run.workspace.scratch, options.force)
    _refresh_familiarity(model, job, rehearsal)
    trained = Trained(model, job.source.tokenizer, {})
    method: UpdateMethod = "counted" if counts_only else "adjusted"
    return Outcome(method, trained, _check_old_labels(run, job, model))


def _learn(run: Run, options: UpdateOptions, job: UpdateJob) -> Outcome:
    """Choose how to update the model, do so, and return the method, the model and its check.

    The network is fine-tuned if that is asked for or the only way, or if the rows are many, cover
    the old labels, and training does those no harm. Otherwise only the counts and the last linear
    layers change, or the counts alone if more would do harm. With nothing to learn it is a copy.
    """
    corpus = job.corpus
    source = job.source
    if not (corpus.train or job.changes_labels):
        return Outcome("copied", Trained(job.starting_model(), source.tokenizer, {}), None)
    must_train = _must_train(options, source)
    is_covered = job.is_validated and job.is_mixed and not job.labels_without_rows
    are_many = corpus.was_split or len(corpus.train) >= _fewest_to_train(options, source)
    if corpus.train and are_many and (must_train or is_covered):
        trained = fine_tuned(run, job, run.recipe)
        check = _check_old_labels(run, job, trained.model)
        tolerated = LOSS_FOR_NEW_LABELS if job.new_names else 0
        if must_train or check is None or check.loss <= tolerated:
            return Outcome("fine-tuned", trained, check)
        logger.info("Training did not help the old labels, so the network is left as it was.")
    outcome = _without_training(run, job, options, options.counts_only)
    is_harmed = outcome.check is not None and outcome.check.is_clearly_worse
    if is_harmed and not (options.force or options.counts_only or job.changes_labels):
        logger.warning(
            "Fitting these rows would harm other texts, so they are only counted. Check their "
            "labels, or pass --force."
        )
        return _without_training(run, job, options, counts_only=True)
    return outcome


def _check_request(options: UpdateOptions, job: UpdateJob) -> None:
    """Refuse an update that this model, or these rows, cannot support."""
    model = job.source.model
    corpus = job.corpus
    if options.counts_only and job.new_names:
        raise InputError(
            f"{options.model} does not have these labels: {listing(job.new_names)}. Its own are: "
            f"{listing(job.changes.kept)}. To add labels, leave out --counts-only."
        )
    if _must_train(options, job.source) and corpus.train and job.labels_without_rows:
        raise InputError(
            f"A network cannot be trained on these labels, which have under {MIN_TEXTS} rows: "
            f"{listing(job.labels_without_rows)}. Give more rows, or add them in another update."
        )
    if can_adjust(model) or not (corpus.train or job.new_names):
        return
    if not corpus.train or not (options.force or job.is_mixed):
        raise InputError(
            f"{options.model} has no counts or label means to protect its old labels with. "
            "Give rows of all its labels, with those of any new one, or train it again."
        )


def _settle_records(outcome: Outcome, job: UpdateJob) -> None:
    """Bring an updated model's config up to date before it is saved.

    Its stored output for a fixed input, which reveals later training, is computed again. Unless the
    model is a plain copy, its policy loses its promised accuracy. The user is warned of that, and
    of a familiarity that was lost.
    """
    config = outcome.trained.model.config
    policy = job.task.policy
    if config.probe is not None:
        config.probe = take_probe(outcome.trained.model)
    if job.task.strangeness_quantiles and not config.strangeness_quantiles:
        logger.warning(
            "The model no longer gives a familiarity, so no policy turns unfamiliar texts away. To "
            "keep it, train with --validation rows of all the labels."
        )
    if policy is not None and outcome.method != "copied":
        config.policy = asdict(policy.without_promise())
        logger.warning(
            "The policy keeps its thresholds, but they were chosen for the model as it was. To be "
            "sure of its promise, run `hf-agn threshold` again."
        )


def _share_learnt(trained: Trained, rows: Dataset) -> float | None:
    """Return the updated model's accuracy on up to 500 of the rows that it has just learnt.

    It is `None` without rows, and says nothing of other texts.
    """
    if not rows:
        return None
    sample = rows.select(range(0, len(rows), math.ceil(len(rows) / ROWS_ASKED_AGAIN)))
    scorer = TorchScorer(trained.model, trained.tokenizer)
    return float(predict_rows(scorer, read_rows(sample)).correct.mean())


def _update(
    run: Run, options: UpdateOptions, source: TorchScorer, changes: LabelChanges
) -> UpdateResult:
    """Read the rows, learn them, check the old labels, and save."""
    job = _read(run, options, source, changes)
    corpus = job.corpus
    _check_request(options, job)
    run.begin(corpus, run.recipe, {"the labels": [changes.renamed, changes.descriptions]})
    outcome = _learn(run, options, job)
    check = outcome.check
    try:
        worse = check.require_no_harm(changes.kept, options.force) if check else []
    except InputError:
        run.workspace.discard()
        raise
    _settle_records(outcome, job)
    outcome.trained.summary["rows"] = len(corpus.train)
    saved = run.save(outcome.trained, corpus, Origin("updated", options.model))
    before = None
    if corpus.validation:
        before = compute_metrics(job.before) | corpus.caveats("validation")
    return {
        **saved,
        "method": outcome.method,
        "before": before,
        "old_labels": None if check is None else check.figures(),
        "learnt": _share_learnt(outcome.trained, corpus.train),
        "new_labels": list(job.new_names),
        "renamed": changes.renamed,
        "worse_labels": worse,
        "skipped": corpus.was_learnt and not corpus.train,
    }


@verb(UpdateOptions)
@on_main_process
def update(options: UpdateOptions, processes: Processes) -> UpdateResult:
    """Save a copy of a model that has learnt from new rows, or has new or renamed labels.

    The result is that of `train`, with the source's validation metrics under `before`, and what
    became of its labels under `old_labels`. A model that got clearly worse is not saved.

    Example:
        >>> hf_agn.update("ticket-model", "corrections.csv", "ticket-model-2")
        >>> hf_agn.update("ticket-model", output="ticket-model-3", rename={"post": "delivery"})
    """
    overrides = options.overrides()
    if (options.counts_only or not options.has_rows) and _asks_for_training(options):
        what = "--counts-only" if options.counts_only else "An update without rows"
        unused = listing(sorted(overrides.keys() - NOT_OF_TRAINING))
        raise InputError(f"{what} trains nothing, so {unused} would do nothing.")
    folder = model_folder(options.model, options.revision)
    require_outside(options.output, folder)
    source = load_saved(folder, "cpu")
    torch.nn.Module.float(source.model)  # It may have been saved in 16 bits.
    if options.counts_only and source.model.term_statistics is None:
        raise InputError(
            f"{options.model} has no counts: its fusion is not agn. Leave out --counts-only."
        )
    changes = label_changes(source.task, options)
    if options.counts_only and changes.merges:
        raise InputError("Merging labels changes weights. Leave out --counts-only.")
    recipe = own_recipe(folder, source.model.config, overrides, options.device)
    torch.nn.Module.to(source.model, choose_device(recipe.device))
    warn_of_unused_settings(recipe)
    with open_run(options, recipe, {"the model": folder}, processes) as run:
        return _update(run, options, source, changes)

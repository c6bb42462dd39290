"""An update that takes no step on the network: counts, means and the last linear layers change."""

import logging
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.label_means import LabelMeans
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.statistics.adding import add_counts
from hf_agn.statistics.label_means import added, measure_label_means
from hf_agn.tokenization.batches import as_multi_hot, labels_of
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.training.frozen_layers import with_lower_states, working_copy
from hf_agn.training.recipe import Recipe
from hf_agn.training.update.adjusting import MOST_ROWS, Targets, adjust
from hf_agn.training.update.forgetting import from_stand_ins
from hf_agn.training.update.job import UpdateJob
from hf_agn.training.update.new_labels import teach_labels
from hf_agn.training.update.readout import has_linear_classifier
from hf_agn.training.update.rivalry import (
    TAKEN_OF_MADE_UP_ROWS,
    OldRows,
    level_labels,
    real_rows,
    share_taken,
)
from hf_agn.training.update.stand_ins import StandIns

logger = logging.getLogger(__name__)

ENOUGH_REAL_ROWS = 400
CAUTIONS = (1.0, 3.0, 9.0)
ESTABLISHED_ROWS = 30
# Of the stand-ins' accuracy. The more the new rows outnumber the old, the more they may overrule.
BEARABLE_LOSS, LOSS_FOR_ALL_NEW_ROWS = 0.007, 0.05
# How far a new label's logit may be raised, to make up for knowing so little of it. Among several
# labels to a row, it starts from the logit of an absent label.
MOST_RAISED, MOST_RAISED_AMONG_SEVERAL = 6.0, 10.0
ROWS_TO_RAISE = 4  # With more, it is raised less.


def can_adjust(model: BaseClassifier) -> bool:
    """Whether the model has stored anything of its old rows by which to spare them."""
    has_means = model.label_means is not None and has_linear_classifier(model)
    return has_means or model.term_statistics is not None


def counted(job: UpdateJob, recipe: Recipe) -> tuple[BaseClassifier, Dataset]:
    """A copy of the source that has counted the rows, and those rows tokenized."""
    model, rows = job.starting_model(), job.corpus.train
    if rows:
        rows = tokenize_rows(rows, job.source.tokenizer, model.config)
        add_counts(model, rows, recipe.statistics.num_proc)
    return model, rows


def _old_means(
    model: BaseClassifier, job: UpdateJob, stand_ins: StandIns | None, seed: int
) -> LabelMeans | None:
    """For a model that has stored none, those of the stand-ins serve for this update."""
    if model.label_means is not None or stand_ins is None:
        return model.label_means
    labels = stand_ins.labels_for(model.config)
    rows = stand_ins.rows.remove_columns("labels").add_column("labels", labels.tolist())
    means = measure_label_means(model, rows, seed)
    if not means.rows.any():
        return None
    means.rows[: job.kept] = means.rows.new_tensor(job.old_rows)
    return means


def _targets_of_rows(model: BaseClassifier, rows: Dataset, kept: int, seed: int) -> Targets | None:
    """The rows of the old labels. A new label has its own way of learning."""
    truth = as_multi_hot(model.config, labels_of(rows, model.config))
    usable = np.flatnonzero(truth[:, :kept].any(1) | model.config.multi_label)
    chosen = np.sort(np.random.default_rng(seed).permutation(usable)[:MOST_ROWS])
    if len(chosen) == 0:
        return None
    movable = np.arange(truth.shape[1]) < kept
    return Targets(rows.select(chosen, keep_in_memory=True), truth[chosen].astype(float), movable)


def _targets_of_merge(job: UpdateJob, stand_ins: StandIns) -> Targets:
    """The merged labels are to have the scores that their parts had together."""
    new = (0, len(job.new_names))
    merged = np.bincount(job.changes.columns) > 1
    return Targets(stand_ins.rows, np.pad(stand_ins.scores, ((0, 0), new)), np.pad(merged, new))


def _old_rows(model: BaseClassifier, job: UpdateJob, stand_ins: StandIns | None) -> list[OldRows]:
    """What shows the harm to the old labels. Enough real rows need no stand-ins beside them."""
    found, validation = [], job.corpus.validation
    if stand_ins is not None and not (job.is_validated and len(validation) >= ENOUGH_REAL_ROWS):
        found.append(OldRows(stand_ins.rows, stand_ins.truth, TAKEN_OF_MADE_UP_ROWS))
    if job.is_validated:
        rows = tokenize_rows(validation, job.source.tokenizer, model.config)
        found.append(real_rows(model, rows, job.kept))
    return found


def _add_labels(
    model: BaseClassifier, job: UpdateJob, means: LabelMeans | None, old_rows: list[OldRows]
) -> None:
    mix = np.pad(job.changes.combined(job.likenesses), ((0, 0), (0, len(job.new_names))))
    teach_labels(TorchScorer(model, job.source.tokenizer), job.new_labels, mix, means)
    rows = min(job.rows_of_new_labels.values())
    most_raised = MOST_RAISED * min(ROWS_TO_RAISE / max(rows, 1), 1)
    if model.config.multi_label:
        most_raised = MOST_RAISED_AMONG_SEVERAL
    # A label without rows takes texts by their wording alone, which made-up rows show less well.
    part = 1.0 if rows >= MIN_TEXTS else 0.5
    for old in old_rows:
        level_labels(model, old._replace(most_taken=part * old.most_taken), job.is_new, most_raised)
        most_raised = 0


def _cautiously(
    model: BaseClassifier,
    job: UpdateJob,
    targets: Targets,
    means: LabelMeans | None,
    stand_ins: StandIns,
) -> BaseClassifier:
    """Make the boldest change that the stand-ins bear.

    A flood of one label pushes its borders out with nothing to push back, so it starts less bold.
    """
    rows = len(job.corpus.train)
    share = rows / (rows + job.old_rows.sum())
    bearable = from_stand_ins(model, stand_ins).loss + BEARABLE_LOSS + LOSS_FOR_ALL_NEW_ROWS * share
    is_flood = (job.grown_labels & (job.old_rows >= ESTABLISHED_ROWS)).any()
    for caution in CAUTIONS[1:] if is_flood else CAUTIONS:
        changed = working_copy(model)
        adjust(changed, targets, means, caution)
        if from_stand_ins(changed, stand_ins).loss <= bearable:
            return changed
    logger.warning(
        "Fitting these rows would harm other texts, so they are only counted. Check their labels, "
        "or pass --force."
    )
    return model


def _hold_back_grown_labels(model: BaseClassifier, job: UpdateJob, old_rows: list[OldRows]) -> None:
    """Rows of one label alone would teach the model to see that label everywhere."""
    grown = np.pad(job.grown_labels, (0, len(job.new_names)))
    for old in old_rows if grown.any() else ():
        taken = share_taken(job.starting_model(), old, grown)
        level_labels(model, old, grown, most_raised=0, taken=taken)


def adjusted(
    job: UpdateJob, stand_ins: StandIns | None, recipe: Recipe, scratch: Path, force: bool
) -> BaseClassifier:
    """With `force`, the old labels' rows are learnt in full, whatever that costs."""
    seed = recipe.loop.seed
    model, rows = counted(job, recipe)
    means, old_rows = _old_means(model, job, stand_ins, seed), _old_rows(model, job, stand_ins)
    if job.changes.merges and stand_ins is not None:
        adjust(model, _targets_of_merge(job, stand_ins), means)
    if 0 < len(rows) <= MOST_ROWS:
        [rows] = with_lower_states(model, [rows], recipe, scratch)
    if rows and (targets := _targets_of_rows(model, rows, job.kept, seed)) is not None:
        if force or stand_ins is None:
            adjust(model, targets, means)
        else:
            model = _cautiously(model, job, targets, means, stand_ins)
        if not force:
            _hold_back_grown_labels(model, job, old_rows)
    if rows and means is not None:
        means = added(means, measure_label_means(model, rows, seed))
    if job.new_names:
        _add_labels(model, job, means, old_rows)
    if model.label_means is not None:
        model.set_label_means(means)
    return model

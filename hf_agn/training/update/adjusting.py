"""An update that takes no step on the network: counts, means and the last linear layers change."""

from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_agn.data.sampling import sample_rows
from hf_agn.models.label_means import LabelMeans
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.adding import add_counts
from hf_agn.statistics.label_means import measure_label_means, merged_means
from hf_agn.tokenization.batches import as_multi_hot, labels_of
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.setup.frozen_layers import with_lower_states
from hf_agn.training.update.job import UpdateJob
from hf_agn.training.update.new_labels import teach_new_labels
from hf_agn.training.update.rehearsal import MOST_ROWS, Rehearsal
from hf_agn.training.update.solver import Targets, fit_last_layers


def can_adjust(model: BaseClassifier) -> bool:
    """Return whether a model has counts or label means, which an update without training needs."""
    has_means = model.label_means is not None and not model.config.dense_size
    return has_means or model.term_statistics is not None


def counted(job: UpdateJob, recipe: Recipe) -> tuple[BaseClassifier, Dataset]:
    """Return a copy of the source with the new rows added to its counts, and the rows tokenized."""
    model = job.starting_model()
    rows = job.corpus.train
    if rows:
        rows = tokenize_rows(rows, job.source.tokenizer, model.config)
        add_counts(model, rows, recipe.statistics.num_proc)
    return model, rows


def _old_means(
    model: BaseClassifier, job: UpdateJob, rehearsal: Rehearsal | None, seed: int
) -> LabelMeans | None:
    """Return the model's label means, or if it has none, an estimate from the rehearsal rows.

    It is `None` if neither can be had.
    """
    if model.label_means is not None or rehearsal is None:
        return model.label_means
    means = measure_label_means(model, rehearsal.rows, seed)
    means.rows[: job.kept] = means.rows.new_tensor(job.old_rows)
    return means if means.means.any() else None


def _rows_to_fit(model: BaseClassifier, rows: Dataset, kept: int, seed: int) -> list[Targets]:
    """Return the update's rows with their true labels, as targets for fitting the last layers.

    The list has one item, with a sample of up to 4,000 rows, or none. In a single-label task, only
    rows of the first `kept` labels are used, since new labels are fitted separately.
    """
    truth = as_multi_hot(model.config, labels_of(rows, model.config))
    usable = np.flatnonzero(truth[:, :kept].any(1) | (not model.config.kind.is_exclusive))
    chosen = np.sort(sample_rows(usable, seed, MOST_ROWS))
    if len(chosen) == 0:
        return []
    return [Targets(rows.select(chosen, keep_in_memory=True), truth[chosen], 1.0, True)]


def rehearsal_targets(job: UpdateJob, rehearsal: Rehearsal) -> list[Targets]:
    """Return the rehearsal rows with the source's scores, as targets for fitting the last layers.

    Together they weigh as much as all the old training rows, and so resist forgetting.
    """
    weight = job.old_rows.sum() / len(rehearsal.rows)
    return [Targets(rehearsal.rows, rehearsal.scores, weight, job.changes.merges)]


def adjusted(
    job: UpdateJob, rehearsal: Rehearsal | None, recipe: Recipe, scratch: Path, force: bool
) -> BaseClassifier:
    """Return a copy of the source that has learnt the rows and labels, without training.

    Args:
        job: The update.
        rehearsal: Rows that hold the old labels in place, if the model can give any.
        recipe: Gives the seed and the number of workers.
        scratch: The folder for the frozen layers' output.
        force: Fit the new rows without the rehearsal rows, unless labels are merged.
    """
    seed = recipe.loop.seed
    model, rows = counted(job, recipe)
    if 0 < len(rows) <= MOST_ROWS:
        [rows] = with_lower_states(model, [rows], recipe, scratch)
    means = _old_means(model, job, rehearsal, seed)
    targets = _rows_to_fit(model, rows, job.kept, seed) if rows else []
    if rehearsal is not None and (job.changes.merges or (targets and not force)):
        targets += rehearsal_targets(job, rehearsal)
    if targets:
        fit_last_layers(model, targets, means, job.kept)
    if rows and means is not None:
        means = merged_means(means, measure_label_means(model, rows, seed))
    if model.label_means is not None:
        model.set_label_means(means)
    if job.new_names:
        teach_new_labels(model, job, rows, means, rehearsal)
    return model

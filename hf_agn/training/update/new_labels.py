"""Teaching a model a label from its name, its description and whatever rows it has.

The label starts as a mix of the old labels that its texts are taken for. It then gains on those
wherever a text is nearer to its own mean feature, and to its own terms, than to theirs.
"""

import numpy as np
import torch
from datasets import Dataset
from scipy.special import logit

from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.label_means import LabelMeans, whitening
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.label_means import pooled_features
from hf_agn.statistics.linear_path import term_matrix
from hf_agn.statistics.probes import cosine_centroids, mahalanobis_centroids
from hf_agn.task.baseline import UNFAMILIAR
from hf_agn.tokenization.batches import as_multi_hot, labels_of
from hf_agn.tokenization.encoding import encode, tokenize_rows
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training.update.job import UpdateJob
from hf_agn.training.update.readout import (
    add_to_classifier,
    add_to_linear_path,
    counts_in_path,
    counts_under_labels,
    open_linear_path,
)
from hf_agn.training.update.rehearsal import MOST_ROWS, Rehearsal

# In logits, chosen on benchmarks/update_ablation.py. More makes a new label sure of its mistakes.
WEIGHT_OF_FEATURES = 4.0
WEIGHT_OF_TERMS = 9.0
# The share of the old labels' rows that one new label may take, and that several may together. This
# and the numbers below were set by hand.
TAKEN_BY_A_LABEL = 0.004
TAKEN_BY_ALL = 0.01
# In logits. A label that no old row comes near would otherwise get every outlier.
MOST_RAISED = 8.0
# Fewer rows lie too near their own mean to show whether a label is told from the others.
FEWEST_TO_STEEPEN = 10
MOST_STEEPNESS = 4


def _by_features(
    model: BaseClassifier, means: LabelMeans, places: list[int], mix: np.ndarray
) -> None:
    """Change the classifier so that new labels score higher on texts near their label means.

    A new label's logit rises by how much nearer a text is to its mean than to the means of the old
    labels that it resembles, in squared Mahalanobis distance, which is linear in the features. The
    rise is scaled down for a label that lies far away, or it would drown everything else.

    Args:
        model: The model, which is changed in place.
        means: The label means, including those of the new labels.
        places: The new labels' ids.
        mix: `[new labels, labels]`, how much each resembles each old label.
    """
    matrix = whitening(means.covariance).double().numpy()
    usual = max(np.trace(matrix.T @ means.covariance.cpu().double().numpy() @ matrix), 1.0)
    centres = means.means.cpu().double().numpy() @ matrix
    distances = np.square(centres[places] - mix @ centres).sum(1)
    closeness = mahalanobis_centroids(centres, matrix)
    change = np.zeros_like(closeness)
    change[places] = (closeness[places] - mix @ closeness) / distances.clip(min=usual)[:, None]
    add_to_classifier(
        model, WEIGHT_OF_FEATURES * change[:, -1], WEIGHT_OF_FEATURES * change[:, :-1]
    )


def _by_terms(
    model: BaseClassifier, wordings: list[list[list[int]]], places: list[int], mix: np.ndarray
) -> None:
    """Change the linear path so that new labels score higher on texts with their terms.

    A new label's logit rises by how much more a text's terms resemble its counts, by cosine, than
    those of the old labels that it is like. Its name and description are counted as its texts.

    Args:
        model: A model with counts, whose linear path is changed.
        wordings: The token ids of each new label's name and description.
        places: The new labels' ids.
        mix: `[new labels, labels]`, the mix of old labels that each starts as.
    """
    assert model.term_statistics is not None
    entries = model.term_statistics.table.entries()
    counted = entries.keys.numpy()[np.isin(entries.labels, places)]
    named = term_matrix(model.config, [ids for own in wordings for ids in own])[0]
    path = open_linear_path(model, np.union1d(counted, named))
    counts = counts_under_labels(model, path.keys)
    for place, own in zip(places, wordings, strict=True):
        counts[:, place] += np.ravel(counts_in_path(model, path, own).sum(0))
    importance = np.sqrt(path.squares)[:, None]
    centres = cosine_centroids((counts * importance).T).T
    change = np.zeros_like(centres)
    change[:, places] = WEIGHT_OF_TERMS * importance * (centres[:, places] - centres @ mix.T)
    add_to_linear_path(model, path, change)


def is_too_unsure(model: BaseClassifier, rows: Dataset, kept: int) -> bool:
    """Return whether the new labels' rows are predicted correctly, but are often unfamiliar.

    That is, at most 10% are wrong, and over 10% have a familiarity under 0.05. It is false if a new
    label has under ten of the `rows`. The labels after the first `kept` are the new ones.
    """
    config = model.config
    truth = as_multi_hot(config, labels_of(rows, config)).astype(bool)[:, kept:]
    own = np.flatnonzero(truth.any(1))[:MOST_ROWS]
    if truth.sum(0).min() < FEWEST_TO_STEEPEN or not config.strangeness_quantiles:
        return False
    outputs = run_model(model, rows.select(own, keep_in_memory=True), ["scores", "outlier_score"])
    answers = task_of(config).answers(
        outputs.scores.double().numpy(), np.zeros(len(own)), outputs.outlier_score.double().numpy()
    )
    mistakes = (answers.predicted[:, kept:] != truth[own]).any(1).mean()
    return bool(mistakes <= 2 * UNFAMILIAR < (answers.familiarity < UNFAMILIAR).mean())


def teach_new_labels(
    model: BaseClassifier,
    job: UpdateJob,
    rows: Dataset,
    means: LabelMeans | None,
    rehearsal: Rehearsal | None,
) -> None:
    """Set the weights and biases of an update's new labels, without training the network.

    Each learns to outscore the old labels that it resembles, on texts with its features and terms.
    That step is repeated, up to four times in all, while the new labels' own rows get a low
    familiarity, since a policy would mark all such texts unsure.

    Args:
        model: The updated model, which is changed in place.
        job: The update.
        rows: The given rows, tokenized. They are in the counts and the `means` already.
        means: The label means, if any. The new labels' names and descriptions are added to them.
        rehearsal: Rows of the old labels, which bound the biases.
    """
    places = list(range(job.kept, len(job.task.labels)))
    mix = np.pad(job.changes.combined(job.likenesses), ((0, 0), (0, len(places))))
    encoded = [encode(texts, job.source.tokenizer, model.config) for texts in job.wordings]
    if means is not None:
        for place, wordings in zip(places, encoded, strict=True):
            features = torch.from_numpy(pooled_features(model, Dataset.from_dict(wordings)))
            share = len(features) / (len(features) + int(means.rows[place]))
            means.means[place].lerp_(features.mean(0).to(means.means), share)
    for steepness in range(1, MOST_STEEPNESS + 1):
        if means is not None and not model.config.dense_size:
            _by_features(model, means, places, mix)
        if model.term_statistics is not None:
            _by_terms(model, [wordings["input_ids"] for wordings in encoded], places, mix)
        set_new_biases(model, job, rehearsal)
        if steepness == MOST_STEEPNESS or not (rows and is_too_unsure(model, rows, job.kept)):
            break
    if steepness > 1 and model.config.strangeness_weights:
        # A steep label pulls the mean logit down on all other texts, which would favour those.
        model.config.strangeness_weights = model.config.strangeness_weights | {"lead": 0.0}


def _leads(model: BaseClassifier, rows: Dataset, kept: int) -> np.ndarray:
    """Return by how many logits the best new label beats the best old one, on old labels' rows.

    Only rows that the first `kept` labels alone get right count. For multi-label, it is the lead
    over the new label's threshold, on rows without a new label. A positive lead is a mistake.
    """
    config = model.config
    logits = run_model(model, rows, ["logits"]).logits.double().numpy()
    old, new = np.split(logits, [kept], axis=1)
    truth = as_multi_hot(config, labels_of(rows, config)).astype(bool)
    if not config.kind.is_exclusive:
        leads = (new - logit((config.thresholds or [])[kept:])).max(1)
        return np.asarray(leads[~truth[:, kept:].any(1)])
    is_right = truth[np.arange(len(truth)), old.argmax(1)]
    return np.asarray((new.max(1) - old.max(1))[is_right])


def set_new_biases(
    model: BaseClassifier,
    job: UpdateJob,
    rehearsal: Rehearsal | None,
    most_raised: float = MOST_RAISED,
) -> None:
    """Shift the new labels' biases as high as they can go while few old rows get a new label.

    Few is 1% of the old labels' rows at most. Without any such rows, nothing changes.

    Args:
        model: The updated model, which is changed in place.
        job: The update. Its validation rows bound the biases, if they cover the old labels.
        rehearsal: Rows of the old labels, which bound them too.
        most_raised: The most that a bias may rise, in logits.
    """
    # A label without rows takes texts by their wording alone, which rehearsal rows show less well.
    most_taken = TAKEN_BY_ALL / 2 if job.labels_without_rows else TAKEN_BY_ALL
    share = min(TAKEN_BY_A_LABEL * len(job.new_names), most_taken)
    old_rows = [] if rehearsal is None else [(rehearsal.rows, share)]
    if job.is_validated:  # Real rows are lost about half as often as rehearsal rows.
        rows = tokenize_rows(job.corpus.validation, job.source.tokenizer, model.config)
        old_rows.append((rows, min(share, TAKEN_BY_ALL / 2)))
    leads = [(_leads(model, rows, job.kept), taken) for rows, taken in old_rows]
    rooms = [-float(np.quantile(own, 1 - taken)) for own, taken in leads if len(own)]
    if rooms:
        is_new = np.arange(len(job.task.labels)) >= job.kept
        add_to_classifier(model, min(*rooms, most_raised) * is_new)

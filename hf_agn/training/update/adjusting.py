"""Learning from rows without the old ones, by the least change to the classifier and linear path.

The change costs what it would move the old rows' logits by. The counts tell that for each term, and
the label means for each direction of the features. So a rare word takes a correction readily, and
a common one hardly moves. This is a Laplace approximation to training on all the rows again.
"""

from typing import NamedTuple

import numpy as np
from datasets import Dataset
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from hf_agn.models.label_means import LabelMeans, whitening
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.statistics.linear_path import MAX_WEIGHTS, TermWeights, term_matrix
from hf_agn.training.update.readout import (
    add_to_classifier,
    add_to_linear_path,
    counts_in_path,
    counts_under_labels,
    has_linear_classifier,
    open_linear_path,
    outputs_of,
)

# How firmly an old row holds the logits in place, summed over the labels.
STIFFNESS_OF_FEATURES, STIFFNESS_OF_TERMS = 2.0, 1.0
MOST_ROWS, MOST_STEPS = 4096, 60


class Targets(NamedTuple):
    rows: Dataset  # tokenized
    scores: np.ndarray  # [rows, labels]: what the model should say of them
    movable: np.ndarray  # [labels]: those whose logits may change


def _feature_directions(means: LabelMeans, stiffness: float) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and an offset that turn features into directions whose unit steps cost alike."""
    rows = means.rows.cpu().double().clamp(min=1)
    centres = means.means.cpu().double()
    centre = rows @ centres / rows.sum()
    between = (centres - centre).T * rows @ (centres - centre) / rows.sum()
    matrix = np.pad(whitening(means.covariance.cpu() + between).numpy(), ((0, 0), (0, 1)))
    offset = np.eye(1, matrix.shape[1], matrix.shape[1] - 1)[0] - centre.numpy() @ matrix
    unit = (stiffness * float(rows.sum())) ** -0.5
    return unit * matrix, unit * offset


def _term_directions(
    model: BaseClassifier, texts: list[list[int]], stiffness: float
) -> tuple[TermWeights, sparse.csr_matrix, sparse.csr_matrix]:
    """The path, the texts' terms in it, and `[its terms, steps]`, whose unit steps cost alike.

    Only a term that the model has counts of may change, since a weight shows it just as well.
    """
    assert model.term_statistics is not None
    keys, counts = term_matrix(model.config, texts)
    commonest = keys[np.argsort(-np.ravel(counts.sum(0)), kind="stable")]
    stored = commonest[np.isin(commonest, model.term_statistics.table.keys.cpu())]
    keys = np.sort(stored[: MAX_WEIGHTS // len(model.config.label_names)])
    path = open_linear_path(model, keys)
    counts = counts_in_path(model, path, texts)
    norms = np.sqrt(counts @ path.squares).clip(min=1e-6)
    sizes = norms.mean() / np.sqrt(stiffness * (counts_under_labels(model, keys).sum(1) + 1))
    cells = sizes, (np.searchsorted(path.keys, keys), np.arange(len(keys)))
    steps = sparse.csr_matrix(cells, (len(path.keys), len(keys)))
    return path, sparse.diags(1 / norms) @ counts, steps


def _loss(logits: np.ndarray, targets: np.ndarray, multi_label: bool) -> tuple[float, np.ndarray]:
    """The cross-entropy, and its gradient."""
    if multi_label:
        return (np.logaddexp(0, logits) - targets * logits).sum(), expit(logits) - targets
    logs = log_softmax(logits, axis=1)
    return -(targets * logs).sum(), np.exp(logs) - targets


def _least_steps(
    logits: np.ndarray,
    dense: np.ndarray,
    terms: sparse.csr_matrix,
    targets: np.ndarray,
    free: np.ndarray,
    multi_label: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The steps along `dense`'s and `terms`' columns, each `[steps, labels]`, where `free`."""
    size = dense.shape[1]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        steps = point.reshape(free.shape)
        moved = logits + dense @ steps[:size] + terms @ steps[size:]
        loss, errors = _loss(moved, targets, multi_label)
        gradient = (np.concatenate([dense.T @ errors, terms.T @ errors]) + steps) * free
        return loss + point @ point / 2, gradient.ravel()

    options = {"maxiter": MOST_STEPS, "maxcor": 5, "ftol": 1e-4}
    best = minimize(objective, np.zeros(free.size), jac=True, method="L-BFGS-B", options=options)
    steps = best.x.reshape(free.shape)
    return steps[:size], steps[size:]


def adjust(
    model: BaseClassifier, targets: Targets, means: LabelMeans | None, caution: float = 1.0
) -> None:
    """Bring the model's scores for the rows nearer to the targets.

    More `caution` makes the change smaller, and moves it to the terms, which fewer texts share.
    """
    labels, texts = len(model.config.label_names), list(targets.rows["input_ids"])
    terms, counted = sparse.csr_matrix((len(texts), 0)), np.zeros(labels, bool)
    if model.term_statistics is not None:
        stiffness = caution * STIFFNESS_OF_TERMS / labels
        path, counts, term_steps = _term_directions(model, texts, stiffness)
        terms = counts @ term_steps
        counted = (model.term_statistics.table.label_totals[:labels] > 0).cpu().numpy()
    logits, features = outputs_of(model, targets.rows)
    dense = np.zeros((len(texts), 0))
    # A change for fewer texts would be little else than their features.
    are_enough = len(set(map(tuple, texts))) >= MIN_TEXTS
    if means is not None and are_enough and has_linear_classifier(model):
        matrix, offset = _feature_directions(means, caution**3 * STIFFNESS_OF_FEATURES / labels)
        dense = features @ matrix + offset
    free = np.repeat([np.ones(labels, bool), counted], [dense.shape[1], terms.shape[1]], axis=0)
    if not free.any():
        return
    along_features, along_terms = _least_steps(
        logits, dense, terms, targets.scores, free & targets.movable, model.config.multi_label
    )
    if dense.size:
        add_to_classifier(model, (matrix @ along_features).T, offset @ along_features)
    if along_terms.size:
        add_to_linear_path(model, path, term_steps @ along_terms)

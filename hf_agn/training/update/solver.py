"""The least change to the classifier and the linear path that fits some rows.

It minimises the rows' cross-entropy, plus the square of what the change would move the old rows'
logits by. The counts give that cost for each term, and the label means for each direction of the
features. So a rare word takes a correction readily, and a common one hardly moves. This is a
Laplace approximation to training on all the rows again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset
from scipy import sparse
from scipy.optimize import minimize

from hf_agn.models.label_means import LabelMeans, whitening
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS
from hf_agn.statistics.linear_path import MAX_WEIGHTS, TermWeights, term_matrix
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training.update.readout import (
    add_to_classifier,
    add_to_linear_path,
    counts_in_path,
    counts_under_labels,
    open_linear_path,
)

# How firmly an old row holds the logits in place, summed over the labels. At 2, a third as many
# changed labels were learnt on trec. At 0.5, the familiarity of a small model moved too far.
STIFFNESS = 1.0
ABSENT = -1e4  # the logit of a new label, which is taught afterwards
# The bounds on L-BFGS were set by hand.
SEARCH = {"maxiter": 60, "maxcor": 5, "ftol": 1e-4}


class Targets(NamedTuple):
    """Rows for `fit_last_layers`, and the scores that it should give them."""

    rows: Dataset  # tokenized
    scores: np.ndarray  # [rows, labels]: what the model should say of them
    weight: float  # of each row in the loss
    may_move_terms: bool  # whether the weights of these rows' terms may change


def _feature_steps(means: LabelMeans) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix and an offset that whiten features, as `features @ matrix + offset`.

    The last coordinate is constant, for the bias. A unit change of a classifier's weight on any
    coordinate then moves the old rows' logits equally, so one L2 penalty serves for all.
    """
    rows = means.rows.cpu().double().clamp(min=1)
    centres = means.means.cpu().double()
    centre = rows @ centres / rows.sum()
    between = (centres - centre).T * rows @ (centres - centre) / rows.sum()
    matrix = np.pad(whitening(means.covariance.cpu() + between).numpy(), ((0, 0), (0, 1)))
    offset = np.eye(1, matrix.shape[1], matrix.shape[1] - 1)[0] - centre.numpy() @ matrix
    unit = (STIFFNESS * float(rows.mean())) ** -0.5
    return unit * matrix, unit * offset


def _term_steps(
    model: BaseClassifier, given: list[list[int]], texts: list[list[int]]
) -> tuple[TermWeights, sparse.csr_matrix, sparse.csr_matrix]:
    """Prepare to fit the linear path's weights for the terms of some rows, adding those it lacks.

    Only terms whose counts are stored may change, since a weight would reveal a rare term.

    Args:
        model: A model with counts, whose linear path is extended in place.
        given: The token ids of the texts whose terms may change.
        texts: The token ids of all the texts to fit.

    Returns:
        The path; the texts' normalised term counts, `[texts, terms]`; and a `[terms, free terms]`
        matrix that turns the optimiser's variables into weight changes, smaller for common terms.
    """
    assert model.term_statistics is not None
    labels = len(model.config.label_names)
    keys, counts = term_matrix(model.config, given)
    commonest = keys[np.argsort(-np.ravel(counts.sum(0)), kind="stable")]
    stored = commonest[np.isin(commonest, model.term_statistics.table.keys.cpu())]
    keys = np.sort(stored[: MAX_WEIGHTS // labels])
    path = open_linear_path(model, keys)
    counts = counts_in_path(model, path, texts)
    norms = np.sqrt(counts @ path.squares).clip(min=1e-6)
    costs = STIFFNESS / labels * (counts_under_labels(model, keys).sum(1) + 1)
    cells = norms.mean() / np.sqrt(costs), (np.searchsorted(path.keys, keys), np.arange(len(keys)))
    steps = sparse.csr_matrix(cells, (len(path.keys), len(keys)))
    return path, sparse.diags(1 / norms) @ counts, steps


def fit_last_layers(
    model: BaseClassifier, targets: Sequence[Targets], means: LabelMeans | None, kept: int
) -> None:
    """Change the classifier and the linear path, to bring the scores nearer to the targets.

    Args:
        model: The model, which is changed in place.
        targets: The rows, and their wanted scores.
        means: The old rows' label means. Without them, the classifier stays as it is.
        kept: How many labels are old. The new ones, which follow them, do not change.
    """
    labels = len(model.config.label_names)
    kind = model.config.kind
    texts = [ids for part in targets for ids in part.rows[:]["input_ids"]]
    given = [ids for part in targets if part.may_move_terms for ids in part.rows[:]["input_ids"]]
    terms = sparse.csr_matrix((len(texts), 0))
    has_counts = np.zeros(labels, bool)
    if model.term_statistics is not None:
        path, counts, term_steps = _term_steps(model, given, texts)
        terms = counts @ term_steps
        has_counts = (model.term_statistics.table.label_totals[:labels] > 0).cpu().numpy()
    outputs = [run_model(model, part.rows, ["logits", "features"]) for part in targets]
    dense = np.zeros((len(texts), 0))
    # A change for fewer texts would be little else than their features, and give them away.
    are_enough = len(set(map(tuple, given))) >= MIN_TEXTS
    if means is not None and are_enough and not model.config.dense_size:
        matrix, offset = _feature_steps(means)
        features = torch.cat([part.features for part in outputs]).double().numpy()
        dense = features @ matrix + offset
    size = dense.shape[1]
    is_free = np.repeat([np.ones(labels, bool), has_counts], [size, terms.shape[1]], axis=0)
    is_free[:, kept:] = False
    if not is_free.any():
        return
    logits = torch.cat([part.logits for part in outputs]).double().numpy()
    logits[:, kept:] = ABSENT
    scores = np.concatenate([part.scores for part in targets]).astype(float)
    scores[:, kept:] = 0
    weights = np.concatenate([np.full(len(part.rows), part.weight) for part in targets])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the rows' cross-entropy plus an L2 penalty, and the gradient, for L-BFGS.

        `point` is the flattened change to the classifier's and the linear path's weights.
        """
        steps = point.reshape(is_free.shape)
        moved = torch.from_numpy(logits + dense @ steps[:size] + terms @ steps[size:])
        losses = kind.loss(moved, torch.from_numpy(scores), reduction="none").numpy()
        errors = (kind.scores(moved).numpy() - scores) * weights[:, None]
        gradient = (np.concatenate([dense.T @ errors, terms.T @ errors]) + steps) * is_free
        return np.sum(weights @ losses) + point @ point / 2, gradient.ravel()

    best = minimize(objective, np.zeros(is_free.size), jac=True, method="L-BFGS-B", options=SEARCH)
    along_features, along_terms = np.split(best.x.reshape(is_free.shape), [size])
    if along_features.size:
        add_to_classifier(model, offset @ along_features, (matrix @ along_features).T)
    if along_terms.size:
        add_to_linear_path(model, path, term_steps @ along_terms)

"""Reading and changing the last, linear step of a model: its classifier and its linear path.

A change is given in calibrated logits. It leaves the features, and so the label means, as they are.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.linear_path import MAX_WEIGHTS, TermWeights, term_matrix
from hf_agn.tokenization.batches import Numbers
from hf_agn.training.update.relabelling import OUTPUT

# Changes are stored in the linear path, so it must have some say. Set by hand.
LEAST_TRUST = 0.25


@torch.no_grad()
def add_to_classifier(
    model: BaseClassifier, bias: np.ndarray, weights: np.ndarray | float = 0
) -> None:
    """Add to the classifier's `[labels]` bias and its `[labels, features]` weights."""
    for name, change in (("weight", weights), ("bias", bias)):
        values = model.get_parameter(f"{OUTPUT}.{name}")
        values.add_(values.new_tensor(change) / model.calibration.scale)


def counts_under_labels(model: BaseClassifier, keys: np.ndarray) -> np.ndarray:
    """Return how often each term was counted under each label, `[terms, labels]`.

    `keys` are the terms' integer ids. The model must have counts.
    """
    assert model.term_statistics is not None
    counts = model.term_statistics.table.lookup(torch.from_numpy(keys).to(model.device))
    return counts[:, : len(model.config.label_names)].cpu().numpy().astype(float)


def _empty_path(model: BaseClassifier) -> TermWeights:
    """Return a new linear path for the model's commonest terms, with all its weights zero.

    Each term gets an IDF-like factor from its counts, by which a text's length is normalised.
    """
    assert model.term_statistics is not None
    table = model.term_statistics.table
    labels = len(model.config.label_names)
    totals = np.diff(np.append(0, table.counts.cpu().numpy().cumsum())[table.offsets.cpu()])
    kept = np.sort(np.argsort(-totals, kind="stable")[: MAX_WEIGHTS // labels])
    squares = (np.log(totals.max(initial=1) / totals[kept]) + 1) ** 2
    keys = table.keys.cpu().numpy()[kept]
    return TermWeights(keys, np.zeros((len(kept), labels)), squares, np.zeros(labels), 1.0)


def open_linear_path(model: BaseClassifier, keys: np.ndarray) -> TermWeights:
    """Add the terms with the ids `keys` to the model's linear path, and return the path.

    New terms get zero weights, and a model without a path gets one. The path's weight in the scores
    is raised to a minimum, so that later changes to it have an effect.
    """
    path = _empty_path(model) if model.linear_path is None else TermWeights.of(model.linear_path)
    new = np.setdiff1d(keys, path.keys)
    usual = np.median(path.squares) if len(path.squares) else 1.0
    path = TermWeights(
        np.append(path.keys, new),
        np.pad(path.weights, ((0, len(new)), (0, 0))),
        np.append(path.squares, np.full(len(new), usual)),
        path.bias,
        max(path.trust, LEAST_TRUST),
    )
    if len(path.keys) == 0:
        return path
    model.set_linear_path(stored := path.as_path())
    return TermWeights.of(stored)


def counts_in_path(
    model: BaseClassifier, path: TermWeights, texts: Sequence[Numbers]
) -> sparse.csr_matrix:
    """Return how often each term of a linear path occurs in each text, `[texts, terms]`.

    `texts` are token ids.
    """
    keys, counts = term_matrix(model.config, texts)
    _, own, places = np.intersect1d(keys, path.keys, return_indices=True)
    moves = sparse.csr_matrix((np.ones(len(own)), (own, places)), (len(keys), len(path.keys)))
    return counts @ moves


def top_scores_kept(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return a linear path's `new` weights, shifted so that texts' top logits stay as with `old`.

    Both are `[terms, labels]`. Each term's weights are lowered by half of the rise in its highest
    one, which is for a text's top label about half of the time. A softmax ignores the shift, but
    the familiarity depends on the top logit.
    """
    return np.asarray(new - (new.max(1) - old.max(1))[:, None] / 2)


def add_to_linear_path(model: BaseClassifier, path: TermWeights, change: np.ndarray) -> None:
    """Set the model's linear path to `path` plus `change`, which is `[terms, labels]` in logits."""
    if len(path.keys):
        weights = path.weights + change / path.trust
        if model.config.kind.is_exclusive:
            weights = top_scores_kept(path.weights, weights)
        model.set_linear_path(path._replace(weights=weights).as_path())

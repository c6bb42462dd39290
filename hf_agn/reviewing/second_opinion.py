"""Scoring rows' labels with a trained model, which may have memorised the wrong ones.

A model's scores repeat a training row's label. Its features do so less, so most of the weight goes
to a linear probe on those, which is fitted without the row that it scores.
"""

from collections.abc import Sequence

import numpy as np

from hf_agn.inference.chunks import full_chunks
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.statistics.probes import leave_one_out_ridge_scores, ridge_scores
from hf_agn.task import Kind, Text

# The weights are relative to the scores of the SVM in `suspects.py`, which lie mostly between -1
# and 1. These numbers were all set by hand.
FEATURES_WEIGHT = 2.0
SCORES_WEIGHT = 0.25
SCORES_WEIGHT_BESIDE_FEATURES = 0.05
LEAST_SCORE = 1e-6
# The log score of a label that the model lacks, for a row that does not have it.
UNLIKELY = -5.0


def _from_features(features: np.ndarray, targets: np.ndarray, kind: Kind) -> np.ndarray:
    """Return each row's label scores from a ridge regression on the other rows' features.

    `targets` and the result are `[rows, labels]`. For single-label, it is fitted again without the
    rows whose labels it disagrees with. For multi-label, a positive score means that a label
    applies.
    """
    centred = features - features.mean(0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    shares = targets.mean(0)
    residuals = targets - shares
    scores: np.ndarray = leave_one_out_ridge_scores(centred, residuals) + shares
    if not kind.is_exclusive:
        return np.asarray(scores - 0.5)
    agrees = targets[np.arange(len(targets)), scores.argmax(1)] > 0
    scores[agrees] = leave_one_out_ridge_scores(centred[agrees], residuals[agrees]) + shares
    scores[~agrees] = ridge_scores(centred[agrees], residuals[agrees], centred[~agrees]) + shares
    return scores


def second_opinion(
    scorer: Scorer, texts: list[Text], labels: list[list[str]], names: Sequence[str]
) -> dict[str, np.ndarray]:
    """Return a model's score of each row for each label, to help find mislabelled rows.

    A model may have memorised a wrong label. So if it gives features, most of the score comes from
    a linear classifier on those, fitted without the row in question.

    Args:
        scorer: A model, which may have been trained on these rows.
        texts: The rows' texts.
        labels: Each row's label names.
        names: The labels to score. The model need not have them all.

    Returns:
        The rows' scores by label name. For multi-label, a positive one says that the label applies.
    """
    task = scorer.task
    chunks = list(full_chunks(iter(texts), TEXTS_PER_CHUNK))
    targets = np.array([[name in row for name in names] for row in labels], np.float32)
    scores = np.concatenate([scorer.answer(chunk).scores for chunk in chunks])
    logs = np.log(scores.clip(min=LEAST_SCORE))
    if not task.kind.is_exclusive:
        logs -= np.log((1 - scores).clip(min=LEAST_SCORE))
    found = np.where((targets > 0) | (not task.kind.is_exclusive), 0, UNLIKELY)
    for column, name in enumerate(names):
        if name in task.labels:
            found[:, column] = logs[:, task.labels.index(name)]

    parts = [part for part in map(scorer.features, chunks) if part is not None]
    if parts:
        by_features = _from_features(np.concatenate(parts), targets, task.kind)
        found = FEATURES_WEIGHT * by_features + SCORES_WEIGHT_BESIDE_FEATURES * found
    else:
        found = SCORES_WEIGHT * found
    return dict(zip(names, found.T, strict=True))

"""Finding rows whose label disagrees with the term statistics of the other rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from hf_agn.preparation.separating import separate
from hf_agn.preparation.splits import assign_folds
from hf_agn.tables.scripts import UNSPACED_RANGES
from hf_agn.tables.table import Text, halves

FOLDS = 5
# Low, so that the rule cannot bend to the wrong labels that it is to find.
COST = 0.3
MAX_ROWS_FITTED = 50_000
MAX_CHARACTERS = 10_000


def _features(texts: list[Text]) -> Any:
    terms = HashingVectorizer(
        ngram_range=(1, 2),
        token_pattern=rf"[^\W{UNSPACED_RANGES}]+|\S",
        alternate_sign=False,
        norm=None,
    )
    counts = terms.transform(
        " \x00 ".join(half[:MAX_CHARACTERS] for half in halves(t)) for t in texts
    )
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, counts.getnnz(0) > 0])


def _out_of_fold_scores(
    features: Any, labels: list[list[str]], names: list[str], folds: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each label in turn: its id, which rows have it, and how much each row looks like it."""
    random = np.random.default_rng(0)
    others = (random.permutation(np.flatnonzero(folds != fold)) for fold in range(FOLDS))
    fitted = [(rows, features[rows]) for rows in (rows[:MAX_ROWS_FITTED] for rows in others)]
    held_out = [features[folds == fold] for fold in range(FOLDS)]
    for index, name in enumerate(names):
        inside, scores = np.array([name in row for row in labels]), np.zeros(len(labels))
        for fold, (rows, known) in enumerate(fitted):
            weights, bias = separate(known, inside[rows], COST)
            scores[folds == fold] = held_out[fold] @ weights + bias
        yield index, inside, scores


def rank_suspects(
    texts: list[Text], labels: list[list[str]], units: np.ndarray, multi_label: bool
) -> list[tuple[int, list[str], float]]:
    """The rows that disagree, worst first: each one's index, likelier labels, and by how much."""
    names = sorted({name for row in labels for name in row})
    folds = assign_folds(units, labels, FOLDS)
    own, rival = np.full((2, len(texts)), -np.inf)
    rivals = np.zeros(len(texts), dtype=int)
    for index, inside, scores in _out_of_fold_scores(_features(texts), labels, names, folds):
        if multi_label:  # Each label is a question of its own, and the worst answer counts.
            against, own = np.where(inside, -scores, scores), np.zeros(len(texts))
        else:
            against, own = np.where(inside, -np.inf, scores), np.where(inside, scores, own)
        rival, rivals = np.maximum(rival, against), np.where(against > rival, index, rivals)
    margins, found = rival - own, []
    for row in np.argsort(-margins, kind="stable")[: (margins > 0).sum()].tolist():
        likelier = {names[rivals[row]]} ^ set(labels[row] if multi_label else ())
        found.append((row, sorted(likelier), float(margins[row])))
    return found

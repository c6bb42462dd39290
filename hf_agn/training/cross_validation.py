"""Cross-validating a small dataset, so that the final model can train on every row."""

import logging
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset

from hf_agn.data.identity import text_identity
from hf_agn.data.splits import NO_VALIDATION_ROWS, held_out_folds
from hf_agn.data.stored_rows import GROUP, read_rows
from hf_agn.errors import InputError
from hf_agn.evaluation.measures import compute_metrics
from hf_agn.evaluation.predictions import Predictions
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.results import Metrics
from hf_agn.training.calibration import (
    FEW_ROWS_PRIORS,
    HeldOutParts,
    calibrate_on,
    held_out_answers,
    held_out_parts,
)
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.corpus import Corpus
from hf_agn.training.fit import Trained
from hf_agn.training.guessing.self_training import prepare_with_guesses
from hf_agn.training.prepare import TokenizedRows
from hf_agn.training.run import Run
from hf_agn.training.setup.backbone import Backbone

logger = logging.getLogger(__name__)

# Each fold is a whole training, so they are few. Set by hand.
FOLDS = 3


class OutOfFold(NamedTuple):
    """The outputs for training rows, each from a model that was trained without it."""

    rows: np.ndarray  # the numbers of the training rows that were scored
    held_out: HeldOutParts
    folds: int
    overlap: int  # how many of them had a copy among their fold's training rows


def _folds(train: Dataset) -> tuple[list[tuple[np.ndarray, np.ndarray]], int]:
    """Split rows for cross-validation, and return the folds and a count of leaked rows.

    Each fold is a pair of arrays: the row numbers to train on, and those to score. A row whose text
    is also trained on in its fold is not scored, unless that leaves none at all. Only then is the
    count, of such rows that are scored, above 0.
    """
    texts, labels = zip(*read_rows(train), strict=True)
    identities = np.array([text_identity(text) for text in texts])
    marks = held_out_folds(np.array(train[GROUP]), labels, FOLDS)
    # Where copies link too many groups to be kept together, they are not scored.
    unseen = [aside & ~np.isin(identities, identities[~aside]) for aside in marks]
    scored = unseen if np.any(unseen) else marks
    folds = [
        (np.flatnonzero(~aside), np.flatnonzero(rows))
        for aside, rows in zip(marks, scored, strict=True)
        if rows.any()
    ]
    return folds, 0 if np.any(unseen) else int(np.sum(marks))


def cross_validate(
    run: Run, corpus: Corpus, rows: TokenizedRows, backbone: Backbone, recipe: Recipe
) -> OutOfFold | None:
    """Train a model for each fold, with its own counts, and run it on the rows that it left out.

    Returns:
        The out-of-fold outputs, or `None` if no row can be spared and the given validation rows
        have to do.
    """
    folds, overlap = _folds(corpus.train)
    if not folds and not rows.validation:
        raise InputError(NO_VALIDATION_ROWS)
    # With fewer rows, fewer steps make as many epochs.
    loop = recipe.loop
    steps = loop.min_steps * (FOLDS - 1) // FOLDS
    per_label = loop.steps_per_label and math.ceil(loop.steps_per_label * (FOLDS - 1) / FOLDS)
    recipe = replace(recipe, loop=replace(loop, min_steps=steps, steps_per_label=per_label))
    found = []
    for number, (kept, scored) in enumerate(folds, start=1):
        logger.info(f"Cross-validating, since the rows are few: fold {number} of {len(folds)}.")
        fold = rows._replace(train=rows.train.select(kept), validation=rows.train.select([]))
        trained = run.try_out(prepare_with_guesses(run, fold, backbone, recipe), recipe)
        found.append(held_out_parts(trained.model, rows.train.select(scored)))
    if not found:
        return None
    numbers = np.concatenate([scored for _, scored in folds])
    return OutOfFold(numbers, joined(found), len(folds), overlap)


def joined(parts: list[HeldOutParts]) -> HeldOutParts:
    """Concatenate, row-wise, a model's uncalibrated outputs for several sets of held-out rows."""
    return HeldOutParts(*map(torch.cat, zip(*parts, strict=True)))


def out_of_fold_metrics(model: BaseClassifier, corpus: Corpus, found: OutOfFold) -> Metrics:
    """Return the cross-validation metrics, under the final model's calibration and thresholds.

    `found` holds the outputs for training rows, each from a model that was trained without it.
    """
    task = task_of(model.config)
    predictions = Predictions(task, list(task.labels))
    rows = read_rows(corpus.train.select(found.rows))
    predictions.add(held_out_answers(model, found.held_out), rows)
    left_out = len(corpus.train) - len(found.rows)
    return compute_metrics(predictions) | {"left_out": left_out, "overlap": found.overlap}


def fit_on_every_row(
    run: Run, corpus: Corpus, rows: TokenizedRows, backbone: Backbone, recipe: Recipe
) -> tuple[Trained, Metrics | None]:
    """Cross-validate, train on all the rows, and calibrate on the out-of-fold outputs.

    Validation rows that were given join in the calibration.

    Returns:
        The model, and the out-of-fold metrics if there are no validation rows.
    """
    found = cross_validate(run, corpus, rows, backbone, recipe)
    unvalidated = rows._replace(validation=rows.train.select([]))
    trained = run.fit(prepare_with_guesses(run, unvalidated, backbone, recipe), recipe)
    parts = [] if found is None else [found.held_out]
    if rows.validation:
        parts.append(held_out_parts(trained.model, rows.validation))
    calibrate_on(trained.model, joined(parts), not recipe.head.calibrate, FEW_ROWS_PRIORS)
    if found is None or corpus.validation:
        return trained, None
    trained.summary["folds"] = found.folds
    return trained, out_of_fold_metrics(trained.model, corpus, found)

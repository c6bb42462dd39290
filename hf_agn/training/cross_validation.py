"""Cross-validating a small dataset, so that the final model can train on every row."""

import logging
import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch

from hf_agn.data.identity import text_identity
from hf_agn.data.splits import NO_VALIDATION_ROWS, assign_folds, held_out_folds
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
from hf_agn.training.prepare import TokenizedRows, prepare
from hf_agn.training.run import Run
from hf_agn.training.setup.backbone import Backbone

logger = logging.getLogger(__name__)

# Each fold is a whole training, so they are few. Set by hand.
FOLDS = 3


class Folds(NamedTuple):
    """The splits of a cross-validation."""

    splits: list[tuple[np.ndarray, np.ndarray]]  # the row numbers to train on, and those to score
    overlap: int  # how many scored rows have a copy among their fold's training rows


class OutOfFold(NamedTuple):
    """The outputs for training rows, each from a model that was trained without it."""

    rows: np.ndarray  # the numbers of the training rows that were scored
    held_out: HeldOutParts
    folds: Folds

    @classmethod
    def of(cls, folds: Folds, parts: list[HeldOutParts]) -> Self:
        """Join each fold's outputs for its held-out rows."""
        return cls(np.concatenate([scored for _, scored in folds.splits]), joined(parts), folds)


def split_folds(corpus: Corpus, keeps_labels: bool = True) -> Folds:
    """Split the training rows for cross-validation. There are no folds if no row can be spared.

    A row whose text is also trained on in its fold is not scored, unless that leaves none at all.
    With `keeps_labels`, a label's last row is never held out.
    """
    texts, labels = zip(*read_rows(corpus.train), strict=True)
    identities = np.array([text_identity(text) for text in texts])
    units = np.array(corpus.train[GROUP])
    marks = held_out_folds(units, labels, FOLDS)
    if not keeps_labels and len(set(units)) >= FOLDS:
        marks = [assign_folds(units, labels, FOLDS) == fold for fold in range(FOLDS)]
    # Where copies link too many groups to be kept together, they are not scored.
    unseen = [aside & ~np.isin(identities, identities[~aside]) for aside in marks]
    scored = unseen if np.any(unseen) else marks
    splits = [
        (np.flatnonzero(~aside), np.flatnonzero(rows))
        for aside, rows in zip(marks, scored, strict=True)
        if rows.any()
    ]
    if not splits and not corpus.validation:
        raise InputError(NO_VALIDATION_ROWS)
    return Folds(splits, 0 if np.any(unseen) else int(np.sum(marks)))


def for_a_fold(recipe: Recipe) -> Recipe:
    """Return the recipe with fewer steps, which on a fold's fewer rows make as many epochs."""
    loop = recipe.loop
    steps = loop.min_steps * (FOLDS - 1) // FOLDS
    per_label = loop.steps_per_label and math.ceil(loop.steps_per_label * (FOLDS - 1) / FOLDS)
    return replace(recipe, loop=replace(loop, min_steps=steps, steps_per_label=per_label))


def cross_validate(
    run: Run, corpus: Corpus, rows: TokenizedRows, backbone: Backbone, recipe: Recipe
) -> OutOfFold | None:
    """Train a model for each fold, with its own counts, and run it on the rows that it left out.

    Returns:
        The out-of-fold outputs, or `None` if no row can be spared and the given validation rows
        have to do.
    """
    folds = split_folds(corpus)
    recipe = for_a_fold(recipe)
    found = []
    for number, (kept, scored) in enumerate(folds.splits, start=1):
        logger.info(
            f"Cross-validating, since the rows are few: fold {number} of {len(folds.splits)}."
        )
        fold = rows._replace(train=rows.train.select(kept), validation=rows.train.select([]))
        trained = run.try_out(prepare(fold, backbone, recipe), recipe)
        found.append(held_out_parts(trained.model, rows.train.select(scored)))
    return OutOfFold.of(folds, found) if found else None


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
    return compute_metrics(predictions) | {"left_out": left_out, "overlap": found.folds.overlap}


def calibrate_on_folds(
    trained: Trained, corpus: Corpus, rows: TokenizedRows, found: OutOfFold | None, recipe: Recipe
) -> Metrics | None:
    """Calibrate a model of all the rows on the folds' outputs, and on any given validation rows.

    Returns:
        The out-of-fold metrics, if there are no validation rows.
    """
    parts = [] if found is None else [found.held_out]
    if rows.validation:
        parts.append(held_out_parts(trained.model, rows.validation))
    calibrate_on(trained.model, joined(parts), not recipe.head.calibrate, FEW_ROWS_PRIORS)
    if found is None or corpus.validation:
        return None
    trained.summary["folds"] = len(found.folds.splits)
    return out_of_fold_metrics(trained.model, corpus, found)


def fit_on_every_row(
    run: Run, corpus: Corpus, rows: TokenizedRows, backbone: Backbone, recipe: Recipe
) -> tuple[Trained, Metrics | None]:
    """Cross-validate, train on all the rows, and calibrate on the out-of-fold outputs.

    Returns:
        The model, and the out-of-fold metrics if there are no validation rows.
    """
    found = cross_validate(run, corpus, rows, backbone, recipe)
    unvalidated = rows._replace(validation=rows.train.select([]))
    trained = run.fit(prepare(unvalidated, backbone, recipe), recipe)
    return trained, calibrate_on_folds(trained, corpus, rows, found, recipe)

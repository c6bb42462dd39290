"""Checking whether an updated model got worse at the labels that it had before."""

import logging
from typing import Literal, NamedTuple

import numpy as np

from hf_agn.errors import InputError, listing
from hf_agn.evaluation.bounds import ALPHA, p_value
from hf_agn.evaluation.predictions import Predictions
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.results import OldLabels
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training.update.rehearsal import Rehearsal

logger = logging.getLogger(__name__)

# A loss of accuracy past this is clear, unless it may be luck. The source has counted the very
# terms that rehearsal rows consist of, so those overstate what any change costs. Set by hand.
CLEAR_LOSS = {"validation rows": 0.02, "made-up rows": 0.05}


class OldLabelCheck(NamedTuple):
    """Rows of the old labels, and which of them were right before and after an update."""

    source: Literal["validation rows", "made-up rows"]
    truth: np.ndarray  # [rows, kept labels]
    before: np.ndarray
    after: np.ndarray

    @property
    def loss(self) -> float:
        """The fall in the old labels' accuracy after the update. It is negative for a gain."""
        return float(self.before.mean() - self.after.mean())

    @property
    def is_clearly_worse(self) -> bool:
        """Whether accuracy fell by more than is tolerated, and significantly by a sign test.

        The tolerance is 2 points on validation rows, and 5 on made-up rows.
        """
        won = int((self.after > self.before).sum())
        lost = int((self.after < self.before).sum())
        return self.loss > CLEAR_LOSS[self.source] and p_value(won, won + lost, 0.5) <= ALPHA

    def require_no_harm(self, names: tuple[str, ...], force: bool) -> list[str]:
        """Raise an `InputError` if the update clearly lowered the old labels' accuracy.

        Otherwise warn of the labels that now have fewer correct rows, and return them, worst first.
        A small fall on made-up rows is ignored.

        Args:
            names: The kept labels.
            force: Warn, and do not refuse.
        """
        if self.loss <= 0 or (self.source == "made-up rows" and not self.is_clearly_worse):
            return []
        lost = (self.before.astype(int) - self.after) @ self.truth
        worse = [names[label] for label in np.argsort(-lost, kind="stable") if lost[label] > 0]
        fall = (
            f"On {len(self.truth):,} {self.source}, the old labels' accuracy fell from "
            f"{self.before.mean():.1%} to {self.after.mean():.1%}. These lost rows: "
            f"{listing(worse)}."
        )
        if self.is_clearly_worse and not force:
            raise InputError(
                f"The updated model is clearly worse, so it was not saved. {fall} Check the new "
                "rows' labels, or add rows of those labels. To save it anyway, pass --force."
            )
        if worse:
            logger.warning(fall)
        return worse

    def figures(self) -> OldLabels:
        """Return the accuracy before and after the update, and the kind and number of rows used."""
        return {
            "measured_on": self.source,
            "rows": len(self.truth),
            "before": float(self.before.mean()),
            "after": float(self.after.mean()),
        }


def _multi_hot(rows: list[tuple[int, ...]], kept: int) -> np.ndarray:
    """Turn each row's label ids into `[rows, kept]` booleans, ignoring the new labels."""
    found = np.zeros((len(rows), kept), bool)
    for row, labels in enumerate(rows):
        found[row, [label for label in labels if label < kept]] = True
    return found


def from_validation(before: Predictions, after: Predictions, kept: int) -> OldLabelCheck | None:
    """Return which validation rows had their old labels right before an update, and after.

    `before` and `after` are the two models' predictions. Only the first `kept` labels count.

    Returns:
        `None` if no row has an old label.
    """
    truth = _multi_hot(before.references, kept)
    if not truth.any():
        return None
    old = np.flatnonzero(truth.any(1)) if before.task.kind.is_exclusive else np.arange(len(truth))
    was, now = ((_multi_hot(side.predicted, kept) == truth).all(1) for side in (before, after))
    return OldLabelCheck("validation rows", truth[old], was[old], now[old])


def from_rehearsal(model: BaseClassifier, rehearsal: Rehearsal, kept: int) -> OldLabelCheck:
    """Return which rehearsal rows were right before the update, and which the `model` gets right.

    The model must not have been fitted to these rows. Only the first `kept` labels count.
    """
    truth = rehearsal.truth[:, :kept]
    scores = run_model(model, rehearsal.rows, ["scores"]).scores.double().numpy()
    predicted = task_of(model.config).answers(scores, np.zeros(len(scores))).predicted
    was, now = ((side[:, :kept] == truth).all(1) for side in (rehearsal.predicted, predicted))
    return OldLabelCheck("made-up rows", truth, was, now)

"""Setting how high a new or a fast-growing label scores, by what it takes from the other labels."""

from typing import NamedTuple

import numpy as np
from datasets import Dataset
from scipy.special import logit

from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.tokenization.batches import as_multi_hot, labels_of
from hf_agn.training.update.readout import add_to_classifier, outputs_of

# The share of the other labels' rows that one label may take, and that several may together.
# Real rows are lost about half as often as made-up ones.
TAKEN_BY_A_LABEL, TAKEN_OF_MADE_UP_ROWS, TAKEN_OF_REAL_ROWS = 0.004, 0.01, 0.005


class OldRows(NamedTuple):
    rows: Dataset  # tokenized
    truth: np.ndarray  # [rows, kept labels]
    most_taken: float


def real_rows(model: BaseClassifier, tokenized: Dataset, kept: int) -> OldRows:
    truth = as_multi_hot(model.config, labels_of(tokenized, model.config))
    return OldRows(tokenized, truth[:, :kept], TAKEN_OF_REAL_ROWS)


def _leads(model: BaseClassifier, old: OldRows, rivals: np.ndarray) -> np.ndarray:
    """How far the rivals are ahead, on each row that would be right without them."""
    logits = outputs_of(model, old.rows).logits
    truth = np.pad(old.truth, ((0, 0), (0, len(rivals) - old.truth.shape[1])))
    if model.config.multi_label:
        thresholds = np.array(model.config.thresholds or [0.5] * len(rivals))
        leads = (logits - logit(thresholds))[:, rivals].max(1)
        return np.asarray(leads[~truth[:, rivals].any(1)])
    others = np.where(rivals, -np.inf, logits)
    is_right = truth[np.arange(len(truth)), others.argmax(1)]
    return np.asarray((logits[:, rivals].max(1) - others.max(1))[is_right])


def level_labels(
    model: BaseClassifier, old: OldRows, rivals: np.ndarray, most_raised: float, taken: float = 0.0
) -> None:
    """Move the logits of the `rivals`, a mask, until they take just their share of the old rows.

    They may also keep the share that they had `taken` before.
    """
    if len(leads := _leads(model, old, rivals)):
        share = min(TAKEN_BY_A_LABEL * rivals.sum(), old.most_taken) + taken
        room = -float(np.quantile(leads, max(1 - share, 0)))
        add_to_classifier(model, None, min(room, most_raised) * rivals)


def share_taken(model: BaseClassifier, old: OldRows, rivals: np.ndarray) -> float:
    leads = _leads(model, old, rivals)
    return float((leads > 0).mean()) if len(leads) else 0.0

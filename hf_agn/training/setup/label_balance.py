"""Handling class imbalance, with weights in the loss or with the classifier's first biases."""

import numpy as np
import torch
from datasets import Dataset

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.tokenization.batches import labelled_batches
from hf_agn.training.config.settings import LoopSettings

# A label is rare if it has less than this share of the average label's rows. Set by hand.
RARE_SHARE = 0.5


def _rows_by_label(train: Dataset, config: BaseConfig) -> np.ndarray:
    """Return how many rows have each label."""
    rows = torch.zeros(len(config.label_names), dtype=torch.long)
    for _, labels in labelled_batches(train, config):
        rows += config.kind.multi_hot(labels, len(rows)).sum(0)
    return rows.numpy()


def rare_label_weights(rows: np.ndarray) -> list[float] | None:
    """Return loss weights that favour rare labels, or `None` if no label is rare.

    Args:
        rows: How many rows each label has. One that has none gets the weight 1.
    """
    weights = np.sqrt(RARE_SHARE * rows[rows > 0].mean() / rows.clip(min=1)).clip(min=1)
    weights[rows == 0] = 1
    return weights.tolist() if weights.max() > 1 else None


def balance_labels(model: BaseClassifier, train: Dataset, settings: LoopSettings) -> None:
    """Set a new model's loss weight for each label, against class imbalance.

    The setting `class_weights` chooses: `balanced` weighs labels by their inverse frequency, and
    `rare` raises only the rare ones. Unless it is `balanced`, a multi-label model gets no weights,
    and its output biases start at the labels' log odds.
    """
    config = model.config
    counted = _rows_by_label(train, config)
    rows = counted.clip(min=1)
    if not config.kind.is_exclusive:  # Here it is the thresholds that favour rare labels.
        odds = rows / (len(train) - rows).clip(min=1)
        if settings.class_weights == "balanced":
            config.label_weights = (1 / odds).tolist()
        else:  # Otherwise the first epochs go on learning that most labels are mostly absent.
            bias = model.get_parameter("classifier.output.bias")
            bias.data.copy_(torch.tensor(np.log(odds)).float())
    elif settings.class_weights == "balanced":
        config.label_weights = (rows.mean() / rows).tolist()
    elif settings.class_weights == "rare":
        config.label_weights = rare_label_weights(counted)

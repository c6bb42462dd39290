"""What training does about labels that are much rarer than others."""

import logging

import numpy as np
import torch
from datasets import Dataset

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.tokenization.batches import labelled_batches
from hf_agn.training.settings import LoopSettings

logger = logging.getLogger(__name__)

RATIO_WORTH_A_HINT = 20


def _rows_by_label(train: Dataset, config: BaseConfig) -> np.ndarray:
    rows = torch.zeros(len(config.label_names), dtype=torch.long)
    for _, labels in labelled_batches(train, config):
        rows += labels.sum(0) if config.multi_label else labels.bincount(minlength=len(rows))
    return rows.numpy().clip(min=1)


def balance_labels(model: BaseClassifier, train: Dataset, settings: LoopSettings) -> None:
    config = model.config
    rows = _rows_by_label(train, config)
    if config.multi_label:
        odds = rows / (len(train) - rows).clip(min=1)
        if settings.class_weights == "balanced":
            config.label_weights = (1 / odds).tolist()
        else:  # Otherwise the first epochs go on learning that most labels are mostly absent.
            bias = model.get_parameter("classifier.output.bias")
            bias.data.copy_(torch.tensor(np.log(odds)).float())
    elif settings.class_weights == "balanced":
        config.label_weights = (rows.mean() / rows).tolist()
    elif rows.max() >= RATIO_WORTH_A_HINT * rows.min():
        rare, common = (config.label_names[index] for index in (rows.argmin(), rows.argmax()))
        logger.info(
            f'"{rare}" has {rows.min():,} of the training rows and "{common}" {rows.max():,}. If '
            "rare labels matter, add --set class_weights=balanced --set best_epoch_by=macro_f1."
        )

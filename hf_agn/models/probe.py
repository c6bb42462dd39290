"""Detecting that a model was trained further since its familiarity was measured.

The config keeps the model's output for one fixed input, as `probe`. If that output moves, the label
means and the outlier score's quantiles are out of date.
"""

import torch

from .modeling_base import BaseClassifier

TOKENS, FEATURES, LOGITS = 12, 16, 8
# Saving in 16 bits stays within these.
FEATURE_TOLERANCE, LOGIT_TOLERANCE = 0.05, 0.25


@torch.no_grad()
def take_probe(model: BaseClassifier) -> list[list[float]]:
    """Return the model's first features and logits for a fixed input. This sets eval mode."""
    ids = torch.arange(1, TOKENS + 1, device=model.device)[None] * 97 % model.config.vocab_size
    with torch.autocast(model.device.type, enabled=False):
        logits, _, features = model.eval().network_output(ids, torch.ones_like(ids))
    return [features[0, :FEATURES].tolist(), logits[0, :LOGITS].tolist()]


def has_changed(model: BaseClassifier) -> bool:
    """Return whether the model's output for the fixed input has moved from `config.probe`."""
    if model.config.probe is None:
        return False
    features, logits = map(torch.tensor, take_probe(model))
    old_features, old_logits = map(torch.tensor, model.config.probe)
    if (features.shape, logits.shape) != (old_features.shape, old_logits.shape):
        return True
    moved = (features - old_features).norm() > FEATURE_TOLERANCE * old_features.norm()
    return bool(moved or (logits - old_logits).abs().max() > LOGIT_TOLERANCE)


def forget_measurements(model: BaseClassifier) -> None:
    """Remove what was measured on the model's earlier weights.

    That is the label means, the probe, the familiarity, the baseline for drift, and the accuracy
    that the routing policy promises.
    """
    config = model.config
    model.set_label_means(None)
    config.probe = config.strangeness_weights = config.strangeness_quantiles = None
    config.baseline = None
    if config.policy is not None:
        config.policy = config.policy | {"accuracy": None}

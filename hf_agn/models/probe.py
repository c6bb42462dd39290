"""Detecting that a model was trained further since its familiarity was measured.

The config keeps the model's output for one fixed input, as `probe`. If that output moves, the label
means and the outlier score's quantiles are out of date.
"""

import torch

from .modeling_base import BaseClassifier

# The input's length, the step between its ids, and how much of the output is kept. They are
# arbitrary, but the probes of saved models depend on them.
NUM_TOKENS = 12
TOKEN_STEP = 97
NUM_FEATURES = 16
NUM_LOGITS = 8
# Set by hand, wide enough that saving in 16 bits does not count as a change.
FEATURE_TOLERANCE = 0.05  # relative to the features' norm
LOGIT_TOLERANCE = 0.25


@torch.no_grad()
def take_probe(model: BaseClassifier) -> list[list[float]]:
    """Return a fingerprint of the model: its first few features and logits for a fixed input.

    Comparing two shows whether the model was trained in between. This sets eval mode.
    """
    positions = torch.arange(1, NUM_TOKENS + 1, device=model.device)[None]
    ids = positions * TOKEN_STEP % model.config.vocab_size
    with torch.autocast(model.device.type, enabled=False):
        logits, _, features = model.eval().network_output(ids, torch.ones_like(ids))
    return [features[0, :NUM_FEATURES].tolist(), logits[0, :NUM_LOGITS].tolist()]


def has_changed(model: BaseClassifier) -> bool:
    """Return whether the model was trained further since its config recorded a sample output.

    It runs the same fixed input again, and allows for rounding. With no record, it is False.
    """
    if model.config.probe is None:
        return False
    features, logits = map(torch.tensor, take_probe(model))
    old_features, old_logits = map(torch.tensor, model.config.probe)
    if (features.shape, logits.shape) != (old_features.shape, old_logits.shape):
        return True
    moved = (features - old_features).norm() > FEATURE_TOLERANCE * old_features.norm()
    return bool(moved or (logits - old_logits).abs().max() > LOGIT_TOLERANCE)


def forget_measurements(model: BaseClassifier) -> None:
    """Remove from the model what was measured on its earlier weights.

    That is the label means, the sample output that detects further training, the familiarity, the
    baseline for drift, and the accuracy that the policy promises.
    """
    config = model.config
    model.set_label_means(None)
    config.probe = config.strangeness_weights = config.strangeness_quantiles = None
    config.baseline = None
    if config.policy is not None:
        config.policy = config.policy | {"accuracy": None, "recall": None}

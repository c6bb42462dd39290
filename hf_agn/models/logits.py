"""The calibrated mix of the network, the counts' evidence and the linear path into logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class LogitParts(NamedTuple):
    """The output of each part of a model for some texts. A part that the model lacks is `None`."""

    network: Tensor  # [texts, labels], with the direct path's share
    evidence: Tensor | None = None  # [texts, kinds, labels]
    linear: Tensor | None = None  # [texts, labels]


class MixWeights(NamedTuple):
    """The coefficients of `mix_logits`. Calibration fits them on validation rows."""

    scale: Tensor
    shift: Tensor | None
    evidence: Tensor  # [kinds]
    trust: Tensor | None  # the linear path's weight


def mix_logits(parts: LogitParts, weights: MixWeights) -> Tensor:
    """Return the calibrated logits, `[texts, labels]`, from the outputs of a model's components.

    They are the network's logits, scaled and shifted, plus the weighted evidence of the counts,
    plus the linear path's weighted scores. A component that the model lacks adds nothing.
    """
    logits = weights.scale * parts.network
    if weights.shift is not None:
        logits = logits + weights.shift
    if parts.evidence is not None:
        logits = logits + (weights.evidence[:, None] * parts.evidence).sum(1)
    if parts.linear is not None and weights.trust is not None:
        logits = logits + weights.trust * parts.linear
    return logits


class Calibration(nn.Module):
    """A scale for the logits and a further weight for the evidence, fitted on validation rows.

    A sigmoid, unlike a softmax, also depends on a shift of all the logits.
    """

    scale: Tensor
    shift: Tensor | None
    evidence_weights: Tensor

    def __init__(self, kinds: int, shifted: bool = False) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(1))
        self.register_buffer("shift", torch.zeros(1) if shifted else None)
        self.register_buffer("evidence_weights", torch.zeros(kinds))

    def reset_parameters(self) -> None:
        """Reset to the calibration that leaves the logits as they are."""
        nn.init.ones_(self.scale)
        nn.init.zeros_(self.evidence_weights)
        if self.shift is not None:
            nn.init.zeros_(self.shift)

"""The ways in which evidence from the counts reaches the logits without passing the network."""

import torch
from torch import Tensor, nn


class DirectPath(nn.Module):
    """Weighs each kind of term's evidence, `[batch, kinds, labels]`, into `[batch, labels]`."""

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(kinds))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, evidence: Tensor) -> Tensor:
        return (self.weight[:, None] * evidence.to(self.weight.dtype)).sum(1)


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
        nn.init.ones_(self.scale)
        nn.init.zeros_(self.evidence_weights)
        if self.shift is not None:
            nn.init.zeros_(self.shift)

    def forward(self, logits: Tensor, evidence: Tensor | None) -> Tensor:
        if self.training:
            return logits
        calibrated = self.scale * logits.float()
        if self.shift is not None:
            calibrated = calibrated + self.shift
        if evidence is None:
            return calibrated
        return calibrated + (self.evidence_weights[:, None] * evidence).sum(1)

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
    """A scale for the logits and a further weight for the evidence, fitted on validation rows."""

    scale: Tensor
    evidence_weights: Tensor

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(1))
        self.register_buffer("evidence_weights", torch.zeros(kinds))

    def reset_parameters(self) -> None:
        nn.init.ones_(self.scale)
        nn.init.zeros_(self.evidence_weights)

    def forward(self, logits: Tensor, evidence: Tensor | None) -> Tensor:
        if self.training:
            return logits
        calibrated = self.scale * logits.float()
        if evidence is None:
            return calibrated
        return calibrated + (self.evidence_weights[:, None] * evidence).sum(1)

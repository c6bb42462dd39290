"""The way in which evidence from the counts reaches the logits without passing the network."""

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

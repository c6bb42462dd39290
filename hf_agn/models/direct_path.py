"""The direct path, which adds the counts' evidence to the logits without passing the network."""

import torch
from torch import Tensor, nn


class DirectPath(nn.Module):
    """A learnt weight for each kind of term, such as tokens and pairs of tokens."""

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(kinds))

    def reset_parameters(self) -> None:
        """Set the weights to zero, so that the path adds nothing at first."""
        nn.init.zeros_(self.weight)

    def forward(self, evidence: Tensor) -> Tensor:
        """Return what the direct path adds to the logits, `[batch, labels]`.

        That is `evidence`, `[batch, kinds, labels]`, summed with a learnt weight for each kind of
        term: tokens and pairs.
        """
        return (self.weight[:, None] * evidence.to(self.weight.dtype)).sum(1)

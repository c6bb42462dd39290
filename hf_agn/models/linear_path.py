"""The linear path: a learnt weight for each term under each label, summed over a text."""

import torch
from torch import Tensor, nn

from .count_table import find_rows, is_exporting


class LinearPath(nn.Module):
    """A linear classifier on a text's terms, whose scores are added to the network's logits.

    Term `keys[i]` adds `weights[i] * unit` to the scores, and `squares[i]` to the squared norm that
    they are divided by. `trust`, which calibration fits, scales the result.
    """

    keys: Tensor
    weights: Tensor
    squares: Tensor
    unit: Tensor
    bias: Tensor
    trust: Tensor

    def __init__(self, num_terms: int, num_labels: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(num_terms, dtype=torch.int64))
        self.register_buffer("weights", torch.zeros(num_terms, num_labels, dtype=torch.int32))
        self.register_buffer("squares", torch.zeros(num_terms))
        self.register_buffer("unit", torch.zeros(1))
        self.register_buffer("bias", torch.zeros(num_labels))
        self.register_buffer("trust", torch.zeros(1))

    def _save_to_state_dict(
        self, destination: dict[str, Tensor], prefix: str, keep_vars: bool
    ) -> None:
        """Save the weights as 16-bit integers.

        In memory they have 32 bits, because distributed training cannot send 16-bit integers.
        """
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[f"{prefix}weights"] = self.weights.short()

    def reset_parameters(self) -> None:
        """Set all the buffers to zero."""
        for tensor in self.buffers():
            tensor.zero_()

    def forward(self, keys: Tensor, mask: Tensor) -> Tensor:
        """Return each text's score for each label, `[batch, labels]`, before calibration.

        A score is the sum of the text's terms' weights, divided by the text's norm, plus a bias.

        Args:
            keys: The terms' keys, `[batch, tokens, kinds]`. Unknown terms are ignored.
            mask: `[batch, tokens]`, False on padding.
        """
        rows = find_rows(self.keys, keys)
        known = (self.keys[rows] == keys) & mask[..., None]
        if is_exporting():
            sums = (self.weights[rows].float() * known[..., None]).sum((1, 2))
        else:  # Without a row for each padded slot, and in integers, which add up in any order.
            texts = known.nonzero()[:, 0]
            sums = keys.new_zeros(len(keys), len(self.bias))
            sums = sums.index_add_(0, texts, self.weights[rows[known]].long()).float()
        norms = (self.squares[rows].float() * known).sum((1, 2)).clamp(min=1e-12).sqrt()
        return sums * self.unit.float() / norms[:, None] + self.bias.float()

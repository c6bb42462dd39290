"""Attention over a text's tokens, and pooling them into one vector."""

import torch
from torch import Tensor


def attention_weights(
    queries: Tensor, features: Tensor, mask: Tensor, scaled: bool = True
) -> Tensor:
    """`softmax(Ho C^T / sqrt(size))` over the real tokens: `[batch, width, width]`."""
    scores = queries @ features.transpose(1, 2) / (features.shape[-1] ** 0.5 if scaled else 1)
    weights: Tensor = scores.masked_fill(~mask[:, None], torch.finfo(scores.dtype).min).softmax(-1)
    return weights


def pool(vectors: Tensor, mask: Tensor, method: str) -> Tensor:
    """Reduce `[batch, width, size]` to `[batch, size]`. An empty text gives zeros.

    `ends` suits a bidirectional network: the first half of the features is read at the last token
    and the second half at the first.
    """
    present = mask[..., None]
    if method == "mean":
        return (vectors * present).sum(1) / present.sum(1).clamp(min=1)
    if method == "max":
        lowest = torch.finfo(vectors.dtype).min
        return vectors.masked_fill(~present, lowest).max(1).values * present[:, 0]
    size = vectors.shape[-1]
    from_last = {"first": 0, "ends": size // 2, "last": size}[method]
    last = (present.sum(1, keepdim=True) - 1).clamp(min=0)
    index = last * (torch.arange(size, device=mask.device) < from_last)
    return vectors.gather(1, index)[:, 0] * present[:, 0]

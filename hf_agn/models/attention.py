"""Attention over a text's tokens, and pooling them into one vector."""

import torch
from torch import Tensor


def attention_weights(
    queries: Tensor, features: Tensor, mask: Tensor, scaled: bool = True
) -> Tensor:
    """Return how much each token attends to each real token, `[batch, width, width]`.

    This is the AGN paper's `softmax(Ho C^T / sqrt(size))`.

    Args:
        queries: `Ho`, the gate's output, `[batch, width, size]`.
        features: `C`, the tokens' features before the gate, of the same shape.
        mask: `[batch, width]`, False on padding.
        scaled: Whether to divide the scores by `sqrt(size)`.
    """
    scores = queries @ features.transpose(1, 2) / (features.shape[-1] ** 0.5 if scaled else 1)
    weights: Tensor = scores.masked_fill(~mask[:, None], torch.finfo(scores.dtype).min).softmax(-1)
    return weights


def pool(vectors: Tensor, mask: Tensor, method: str) -> Tensor:
    """Reduce `[batch, width, size]` to `[batch, size]`. An empty text gives zeros.

    Args:
        vectors: A vector for each token, padded on the right.
        mask: `[batch, width]`, False on padding.
        method: `mean`, `max`, `first`, `last` or `ends`. `ends` suits a bidirectional network: it
            reads the first half of the features at the last token, and the second half at the
            first.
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

"""Adversarial training: the fast gradient method (FGM) of Miyato, Dai and Goodfellow, 2017."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

TEXT = (-2, -1)  # the axes of one text's vectors


def worst_nudge(vectors: Tensor, gradient: Tensor, share: float) -> Tensor:
    """Move each text's vectors along their gradient, by `share` of their own norm."""
    # Under fp16 a step's scaled gradients may overflow, and then the optimizer skips that step.
    gradient = gradient.float().nan_to_num(0, 0, 0)
    # A sure answer's gradient is so small that its squares would round to zero.
    gradient = gradient / gradient.abs().amax(TEXT, keepdim=True).clamp(min=torch.finfo().tiny)
    unpadded = vectors * gradient.any(-1, keepdim=True)
    size, slope = (values.norm(dim=TEXT, keepdim=True) for values in (unpadded, gradient))
    nudge: Tensor = share * size * gradient / slope.clamp(min=1)
    return nudge.to(vectors.dtype)


def with_adversary(step: Callable[[], Tensor], embeddings: nn.Module, share: float) -> Tensor:
    """Take `step`, a forward and a backward pass, and again with the embeddings made harder.

    The two gradients add up. The loss is the first one's.
    """
    seen: dict[torch.device, Tensor] = {}  # `DataParallel` has a part of the batch on each.

    def watch(_: nn.Module, __: Any, vectors: Tensor) -> None:
        seen.setdefault(vectors.device, vectors.requires_grad_()).retain_grad()

    with embeddings.register_forward_hook(watch):
        loss = step()
    nudges = {
        device: worst_nudge(vectors.detach(), vectors.grad, share)
        for device, vectors in seen.items()
        if vectors.grad is not None
    }
    with embeddings.register_forward_hook(lambda _, __, out: out + nudges.get(out.device, 0)):
        step()
    return loss

"""The gated pyramid of phrases, packed so that nothing is computed on padding.

The nodes of a level lie in one matrix, text after text. A node and its right neighbour in the same
text make a node of the next level, so a whole level of a whole batch is one matrix product.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Level(NamedTuple):
    """One level of a batch's pyramid: a node for each phrase of one length."""

    nodes: Tensor  # [nodes, size]
    starts: Tensor  # [nodes]: each phrase's first token, as an index into the flattened batch
    weights: Tensor | None  # [nodes, 3]: wl, wr and wc; the first level has none


def token_slots(mask: Tensor) -> Tensor:
    """Return the indices of the real tokens in the flattened batch."""
    return mask.flatten().nonzero()[:, 0]


class Pyramid(nn.Module):
    """Composes neighbouring nodes into parents, level by level, with one shared layer.

    In the paper's terms, `composition.weight` is `[[WL, WR], [GL, GR]]` and its bias `[bW, bG]`.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.composition = nn.Linear(2 * size, size + 3)

    def penalty(self) -> Tensor:
        """Return the sum of the squared weights that compose two phrases into one: an L2 penalty.

        This is the AdaSent paper's regulariser, `norm(WL)^2 + norm(WR)^2`.
        """
        return self.composition.weight[: self.size].float().square().sum()

    def compose(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Merge neighbouring phrase vectors, `[nodes, 2, size]`, into those of longer phrases.

        It returns the merged vectors, and the three weights that mixed each. Neighbours `l` and `r`
        give `wl l + wr r + wc tanh(WL l + WR r + bW)`, where the weights are
        `(wl, wr, wc) = softmax(GL l + GR r + bG)`.
        """
        candidate, gates = self.composition(pairs.flatten(1)).split([self.size, 3], dim=1)
        weights = gates.softmax(1).to(pairs.dtype)
        on_pair, on_candidate = weights.split([2, 1], dim=1)
        parents = (on_pair[:, None] @ pairs).squeeze(1).addcmul(on_candidate, candidate.tanh())
        return parents, weights

    def levels(self, nodes: Tensor, mask: Tensor, depth: int) -> Iterator[Level]:
        """Yield the vectors of a batch's phrases of one token, then of two, and so on.

        Each level also has its phrases' first positions, and the weights that composed them.

        Args:
            nodes: The first level, with a row for each real token of `mask`.
            mask: `[batch, width]`, False on the padding, which is on the right.
            depth: How many levels to yield, including the first.
        """
        starts = token_slots(mask)
        columns = torch.arange(mask.shape[1], device=mask.device)
        tokens_after = (mask.sum(1, keepdim=True) - 1 - columns).flatten()[starts]
        neighbours = torch.arange(2, device=mask.device)
        yield Level(nodes, starts, None)
        for height in range(1, depth):
            left = (tokens_after >= height).nonzero()[:, 0]
            tokens_after = tokens_after[left]
            starts = starts[left]
            pairs = nodes.index_select(0, (left[:, None] + neighbours).flatten())
            nodes, weights = self.compose(pairs.view(left.shape[0], 2, self.size))
            yield Level(nodes, starts, weights)


def pool_level(level: Level, mask: Tensor, method: str) -> Tensor:
    """Pool each text's phrase vectors of one length into one vector, `[batch, size]`.

    A text that is shorter than those phrases gets zeros.

    Args:
        level: The vectors of all the batch's phrases of that length.
        mask: The batch's `[batch, width]` mask.
        method: `mean` or `max`, over the text's phrases.
    """
    nodes = level.nodes
    texts = level.starts // mask.shape[1]
    zeros = nodes.new_zeros(mask.shape[0], nodes.shape[1])
    if method == "mean":
        shares = torch.ones_like(nodes[:, :1])
    else:
        # The maximum, as the mean of the entries that reach it: the same value and gradient as
        # `scatter_reduce` gives, whose own backward pass costs as much as composing the level.
        with torch.no_grad():
            index = texts[:, None].expand_as(nodes)
            peaks = zeros.scatter_reduce(0, index, nodes, "amax", include_self=False)
            shares = (nodes - peaks.index_select(0, texts)).sign_().add_(1)
    totals = zeros[:, : shares.shape[1]].index_add(0, texts, shares)
    return zeros.index_add(0, texts, nodes * shares) / totals.clamp(min=1)


def unpack(values: Tensor, starts: Tensor, mask: Tensor) -> Tensor:
    """Lay out phrase vectors, stored without padding, as `[batch, width, size]` with zero fill.

    Args:
        values: A row for each phrase.
        starts: Each phrase's first token in the flattened batch, which is where its row goes.
        mask: The batch's `[batch, width]` mask.
    """
    flat = values.new_zeros(mask.numel(), values.shape[1])
    return flat.index_copy(0, starts, values).view(*mask.shape, -1)

"""AdaSent on padded batches: the peer for speed, and a reference for the tests.

It borrows the parameters of a model with `fusion="none"`, so the two can be compared exactly.
"""

import torch
from torch import Tensor

from hf_agn import AdaSentForSequenceClassification


def compose(layer: torch.nn.Linear, left: Tensor, right: Tensor, merged: bool) -> Tensor:
    """The equations as they are written, or with their four products merged into one."""
    sizes = [left.shape[-1], 3]
    if merged:
        candidate, gates = layer(torch.cat([left, right], dim=-1)).split(sizes, dim=-1)
    else:
        (w_left, w_right), (g_left, g_right) = (
            m.chunk(2, dim=1) for m in layer.weight.split(sizes)
        )
        b_w, b_g = layer.bias.split(sizes)
        candidate = left @ w_left.T + right @ w_right.T + b_w
        gates = left @ g_left.T + right @ g_right.T + b_g
    on_left, on_right, on_candidate = gates.softmax(-1).split(1, dim=-1)
    return on_left * left + on_right * right + on_candidate * candidate.tanh()


def padded_logits(
    model: AdaSentForSequenceClassification,
    input_ids: Tensor,
    attention_mask: Tensor,
    merged: bool = False,
) -> Tensor:
    """The mixture's log probabilities. Texts are padded on the right and none is empty."""
    config, base = model.config, model.adasent
    lengths, width = attention_mask.sum(1), input_ids.shape[1]

    nodes = base.projection(base.word_vectors(input_ids))
    summaries = []
    for height in range(min(width, config.max_levels or width)):
        if height:
            nodes = compose(base.pyramid.composition, nodes[:, :-1], nodes[:, 1:], merged)
        real = (torch.arange(width - height) < (lengths - height)[:, None])[..., None]
        if config.level_pooling == "mean":
            summaries.append((nodes * real).sum(1) / real.sum(1).clamp(min=1))
        else:
            summaries.append(nodes.masked_fill(~real, -1e9).max(1).values * real.any(1))

    levels = torch.stack(summaries, dim=1)
    present = torch.arange(levels.shape[1]) < lengths[:, None]
    beliefs = base.gating_network(levels)[..., 0].masked_fill(~present, -torch.inf).softmax(1)
    return (beliefs[..., None] * model.classifier(levels).softmax(-1)).sum(1).log()

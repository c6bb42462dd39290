"""AdaSent written plainly, on padded batches: the peer for speed, and a reference for the tests.

It borrows the parameters of a model with `fusion="none"`, so the two can be compared exactly.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear

from hf_agn import AdaSentForSequenceClassification


def padded_logits(
    model: AdaSentForSequenceClassification, input_ids: Tensor, attention_mask: Tensor
) -> Tensor:
    """The mixture's log probabilities. Texts are padded on the right and none is empty."""
    config, base = model.config, model.adasent
    size, layer = config.hidden_size, base.pyramid.composition
    lengths, width = attention_mask.sum(1), input_ids.shape[1]

    nodes = base.projection(base.word_vectors(input_ids))
    summaries = []
    for height in range(min(width, config.max_levels or width)):
        if height:
            left, right = nodes[:, :-1], nodes[:, 1:]
            both = linear(torch.cat([left, right], dim=-1), layer.weight, layer.bias)
            candidate, weights = both[..., :size].tanh(), both[..., size:].softmax(-1)
            nodes = (
                weights[..., :1] * left + weights[..., 1:2] * right + weights[..., 2:] * candidate
            )
        real = (torch.arange(width - height) < (lengths - height)[:, None])[..., None]
        if config.level_pooling == "mean":
            summaries.append((nodes * real).sum(1) / real.sum(1).clamp(min=1))
        else:
            summaries.append(nodes.masked_fill(~real, -1e9).max(1).values * real.any(1))

    levels = torch.stack(summaries, dim=1)
    present = torch.arange(levels.shape[1]) < lengths[:, None]
    beliefs = base.gating_network(levels)[..., 0].masked_fill(~present, -torch.inf).softmax(1)
    return (beliefs[..., None] * model.classifier(levels).softmax(-1)).sum(1).log()

"""The pyramid on padded batches, as a graph needs it: a fixed number of levels, none empty."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hf_agn.models.attention import pool
from hf_agn.models.extractors import CBoWExtractor, GrConvExtractor
from hf_agn.models.modeling_adasent import AdaSentModel, Hierarchy
from hf_agn.models.pyramid import Pyramid
from hf_agn.models.term_statistics import Statistics, fit_width
from hf_agn.models.window import Tokens


def _levels(pyramid: Pyramid, nodes: Tensor, mask: Tensor, depth: int) -> Iterator[Tensor]:
    """Each is `[batch, phrases, size]`. What lies past a text's last phrase means nothing."""
    yield nodes
    longest = mask.sum(1).max()
    for height in range(1, depth):
        phrases = (longest - height).clamp(min=1)
        left, right = nodes[:, :phrases], nodes[:, -1:]
        right = torch.cat([nodes[:, 1:], right], dim=1)[:, :phrases]
        composed = pyramid.composition(torch.cat([left, right], dim=-1))
        candidate, weights = composed[..., :-3].tanh(), composed[..., -3:].softmax(-1)
        nodes = weights[..., :1] * left + weights[..., 1:2] * right + weights[..., 2:] * candidate
        yield nodes


def _hierarchy(base: AdaSentModel, tokens: Tokens, statistics: Statistics | None) -> Hierarchy:
    config, mask = base.config, tokens.mask
    nodes = base.projection(base.word_vectors.embed(tokens))
    if base.gate is not None and statistics is not None:
        nodes = nodes + base.gate(nodes, base.gate.spread(statistics.latents, mask.shape[1]))
    depth = min(config.max_levels or config.max_tokens, config.max_tokens)
    lengths, pooled = mask.sum(1, keepdim=True), []
    for height, level in enumerate(_levels(base.pyramid, nodes, mask, depth)):
        present = torch.arange(level.shape[1]) < lengths - height
        pooled.append(pool(level, present, config.level_pooling))
    summaries = torch.stack(pooled, dim=1)
    return Hierarchy([], summaries, base.log_beliefs(summaries, lengths))


def _top_nodes(extractor: GrConvExtractor, depth: int, tokens: Tokens) -> Tensor:
    words, mask = CBoWExtractor.forward(extractor, tokens), tokens.mask
    tokens_after = mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1])
    features = torch.zeros_like(words)
    for height, level in enumerate(_levels(extractor.pyramid, words, mask, depth)):
        reaches_end = (tokens_after == height)[..., None]
        features = torch.where(reaches_end, fit_width(level, mask.shape[1]), features)
    return features


def pad_pyramids(model: Any) -> None:
    base: Any = model.base_model
    extractor: Any = getattr(base, "extractor", None)
    if isinstance(base, AdaSentModel):
        vars(base)["encode"] = partial(_hierarchy, base)
    elif isinstance(extractor, GrConvExtractor):
        vars(extractor)["forward"] = partial(_top_nodes, extractor, model.config.max_tokens)

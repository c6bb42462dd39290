"""The pyramid on padded batches, as a graph needs it: a fixed number of levels, none empty."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hf_agn.models.attention import pool
from hf_agn.models.extractors import CBoWExtractor, GrConvExtractor
from hf_agn.models.modeling_adasent import AdaSentModel, Hierarchy
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.pyramid import Pyramid
from hf_agn.models.term_statistics import Statistics, fit_width
from hf_agn.models.window import Tokens


def _levels(pyramid: Pyramid, nodes: Tensor, mask: Tensor, depth: int) -> Iterator[Tensor]:
    """Yield the levels of AdaSent's pyramid of phrases, each as `[batch, phrases, size]`.

    The first level is the words. Each later one merges neighbouring vectors of the level below, and
    so covers phrases one token longer. Positions past a text's last phrase are meaningless.

    Args:
        pyramid: The module with the weights that merge two neighbours.
        nodes: The words' vectors.
        mask: True for real tokens.
        depth: The number of levels.
    """
    yield nodes
    longest = mask.sum(1).max()
    for height in range(1, depth):
        phrases = (longest - height).clamp(min=1)
        left = nodes[:, :phrases]
        right = nodes[:, -1:]
        right = torch.cat([nodes[:, 1:], right], dim=1)[:, :phrases]
        composed = pyramid.composition(torch.cat([left, right], dim=-1))
        candidate = composed[..., :-3].tanh()
        weights = composed[..., -3:].softmax(-1)
        nodes = weights[..., :1] * left + weights[..., 1:2] * right + weights[..., 2:] * candidate
        yield nodes


class PaddedAdaSent(AdaSentModel):
    """AdaSent computed on padded batches, so that it can be traced."""

    def encode(self, tokens: Tokens, statistics: Statistics | None) -> Hierarchy:
        """Run AdaSent on a padded batch, and return each level's pooled vector and log weight.

        Level n has a vector for each phrase of n tokens. Those vectors are not returned.
        """
        config = self.config
        mask = tokens.mask
        nodes = self.projection(self.word_vectors.embed(tokens))
        if self.gate is not None and statistics is not None:
            nodes = nodes + self.gate(nodes, self.gate.spread(statistics.latents, mask.shape[1]))
        depth = min(config.max_levels or config.max_tokens, config.max_tokens)
        lengths = mask.sum(1, keepdim=True)
        pooled = []
        for height, level in enumerate(_levels(self.pyramid, nodes, mask, depth)):
            present = torch.arange(level.shape[1]) < lengths - height
            pooled.append(pool(level, present, config.level_pooling))
        summaries = torch.stack(pooled, dim=1)
        return Hierarchy([], summaries, self.log_beliefs(summaries, lengths))


class PaddedGrConv(nn.Module):
    """The GrConv extractor computed on padded batches, so that it can be traced."""

    def __init__(self, original: GrConvExtractor, depth: int) -> None:
        super().__init__()
        self.original = original
        self.depth = depth

    def forward(self, tokens: Tokens) -> Tensor:
        """Return, for each token, the vector of the phrase from it to the end of its text.

        The gated recursive network (GrConv) builds it by merging neighbours, level by level.
        """
        words = CBoWExtractor.forward(self.original, tokens)
        mask = tokens.mask
        tokens_after = mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1])
        features = torch.zeros_like(words)
        for height, level in enumerate(_levels(self.original.pyramid, words, mask, self.depth)):
            reaches_end = (tokens_after == height)[..., None]
            features = torch.where(reaches_end, fit_width(level, mask.shape[1]), features)
        return features


def padded_pyramids(model: BaseClassifier) -> dict[str, nn.Module]:
    """Return a replacement for each AdaSent or GrConv module in the model, by module name.

    The originals skip padding in a way that ONNX cannot trace. These work on padded batches.
    """
    replacements: dict[str, nn.Module] = {}
    for name, part in model.named_modules():
        if isinstance(part, AdaSentModel):
            replacements[name] = PaddedAdaSent(part.config)
            replacements[name].load_state_dict(part.state_dict())
        elif isinstance(part, GrConvExtractor):
            replacements[name] = PaddedGrConv(part, model.config.max_tokens)
    return replacements

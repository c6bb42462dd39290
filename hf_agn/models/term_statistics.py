"""From token ids to what the networks use of the counts: V-Net latents and direct evidence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration_base import BaseConfig
from .count_table import CountTable
from .terms import term_keys
from .vnet import VNet
from .window import cut_window, read_tokens

# An unseen term is treated as if it had been seen this often, spread like the labels themselves.
SMOOTHING = 2.0
# Brings the logarithm of a term's total to about the size of its log ratios.
TOTAL_SCALE = 5.0


class Statistics(NamedTuple):
    latents: Tensor  # [batch, window, latent], or [batch, 1, latent] with one latent for a text
    evidence: Tensor  # [batch, kinds, labels]


class ScaledCounts(NamedTuple):
    features: Tensor  # the V-Net's input: [batch, window or 1, size]
    mask: Tensor  # [batch, window or 1]
    evidence: Tensor


def log_ratios(counts: Tensor, label_totals: Tensor) -> Tensor:
    """How much likelier a term is under each label than chance, as logarithms centred on 0."""
    prior = (label_totals + 1) / (label_totals + 1).sum(-1, keepdim=True)
    ratios = (counts / (SMOOTHING * prior)).log1p()
    return ratios - ratios.mean(-1, keepdim=True)


def scale_counts(counts: Tensor, ratios: Tensor, method: str) -> Tensor:
    """What the V-Net sees of a term: an entry for each label, and one for the term's total."""
    totals = counts.sum(-1, keepdim=True)
    if method == "log_ratio":
        return torch.cat([ratios, totals.log1p() / TOTAL_SCALE], dim=-1)
    if method == "share":
        counts = counts / totals.clamp(min=1)
    elif method == "log":
        counts = counts.log1p()
    return nn.functional.pad(counts, (0, 1))


def fit_width(vectors: Tensor, width: int) -> Tensor:
    """Cut or zero-pad `[batch, tokens, size]` to `width` tokens."""
    return nn.functional.pad(vectors, (0, 0, 0, width))[:, :width]


class TermStatistics(nn.Module):
    """The count table and the frozen V-Net. Nothing in here learns with the classifier."""

    def __init__(self, config: BaseConfig) -> None:
        super().__init__()
        self.config = config
        self.table = CountTable(
            config.label_names, config.vocabulary_digest, config.num_terms, config.num_entries
        )
        self.vnet = VNet(config.vnet_input_size, config.vnet_hidden_size, config.latent_size)

    @property
    def is_fitted(self) -> bool:
        return bool(self.table.label_totals.any())

    def set_table(self, table: CountTable) -> None:
        """Replace the counts, and record their size so that a saved model can be rebuilt."""
        CountTable(self.config.label_names, self.config.vocabulary_digest).require_compatible(table)
        self.table = table.to(self.table.keys.device)
        self.config.num_terms, self.config.num_entries = len(table.keys), len(table.counts)

    def scaled_counts(
        self, input_ids: Tensor, attention_mask: Tensor | None, held_out: CountTable | None = None
    ) -> ScaledCounts:
        """Look up each text's TCoL, leaving out the counts in `held_out`, and scale it."""
        config = self.config
        tokens = read_tokens(
            input_ids, attention_mask, limit=config.token_limit, keep_last=config.closing_tokens
        )
        keys = term_keys(tokens.ids, config.term_kinds)
        counts, label_totals = self.table.lookup(keys), self.table.label_totals
        if held_out is not None:
            counts = counts - held_out.lookup(keys)
            label_totals = label_totals - held_out.label_totals
        counts = (counts * tokens.mask[..., None, None]).float()  # [batch, tokens, kinds, labels]
        ratios = log_ratios(counts, label_totals.float())
        # The root keeps long and short texts on one scale, as normalising a TF-IDF vector does.
        evidence = ratios.sum(1) / tokens.mask.sum(1).clamp(min=1).sqrt()[:, None, None]

        window = cut_window(tokens.mask, config.max_tokens, config.closing_tokens)
        features = window.take(scale_counts(counts, ratios, config.count_scaling).flatten(2))
        if config.latent_per == "token":
            return ScaledCounts(features, window.mask, evidence)
        matrix = fit_width(features, config.vnet_tokens).flatten(1)[:, None]
        return ScaledCounts(matrix, torch.ones_like(window.mask[:, :1]), evidence)

    @torch.no_grad()
    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None, held_out: CountTable | None = None
    ) -> Statistics:
        # Full precision, so that statistics worked out here equal those attached beforehand.
        with torch.autocast(input_ids.device.type, enabled=False):
            features, mask, evidence = self.scaled_counts(input_ids, attention_mask, held_out)
            return Statistics(self.vnet(features) * mask[..., None], evidence)

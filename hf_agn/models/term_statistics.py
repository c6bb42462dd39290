"""From token ids to what the networks use of the counts: V-Net latents and direct evidence."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration_base import BaseConfig
from .count_table import CountTable, is_exporting
from .own_counts import OwnCounts
from .privacy import fewest_occurrences, storable
from .terms import term_keys
from .vnet import VNet
from .window import counted_tokens, window_within

# Additive smoothing: each term gets this many more counts, spread like the labels' prior.
# Set by hand, as is the next number. Saved models depend on both.
SMOOTHING = 2.0
# Brings the logarithm of a term's total to about the size of its log ratios.
TOTAL_SCALE = 5.0
# Counts are dense only while they are looked up: this bounds tokens times labels at any moment.
# Set by hand, to limit memory.
CELLS_PER_LOOKUP = 1_000_000

HeldOut = CountTable | OwnCounts | None


class Statistics(NamedTuple):
    """What a network uses of the counts: latents for the gate, and evidence for the logits."""

    latents: Tensor  # [batch, window, latent], or [batch, 1, latent] with one latent for a text
    evidence: Tensor  # [batch, kinds, labels]


class ScaledCounts(NamedTuple):
    """A batch's scaled counts, the mask of its real tokens, and its evidence."""

    features: Tensor  # the V-Net's input: [batch, window or 1, size]
    mask: Tensor  # [batch, window or 1]
    evidence: Tensor


def log_ratios(counts: Tensor, label_totals: Tensor) -> Tensor:
    """Return the log of how much likelier than chance each label is for a term, centred on 0.

    This is `log((count + 2 prior) / (total + 2) / prior)` less its mean over the labels, where 2 is
    the additive smoothing. The total cancels.

    Args:
        counts: Each term's count under each label, `[..., labels]`.
        label_totals: The count of all terms under each label, which gives the prior.
    """
    prior = (label_totals + 1) / (label_totals + 1).sum(-1, keepdim=True)
    ratios = (counts / (SMOOTHING * prior)).log1p()
    return ratios - ratios.mean(-1, keepdim=True)


def log_odds_ratios(counts: Tensor, column_totals: Tensor) -> Tensor:
    """Return multi-label log ratios: a term's smoothed log odds ratio for each label.

    A label's rows are compared with all the other rows.

    Args:
        counts: `[..., labels + 1]`. The last column counts every row.
        column_totals: The count of all terms in each of those columns.
    """
    inside = counts[..., :-1]
    everywhere = counts[..., -1:]
    prior = (column_totals[:-1] + 1) / (column_totals[-1] + 2)
    outside = (everywhere - inside).clamp(min=0) / (SMOOTHING * (1 - prior).clamp(min=1e-6))
    ratios: Tensor = (inside / (SMOOTHING * prior)).log1p() - outside.log1p()
    return ratios


def scale_counts(counts: Tensor, totals: Tensor, ratios: Tensor, method: str) -> Tensor:
    """Return the V-Net's input for each term: an entry for each label, and one for the total.

    Args:
        counts: Each term's count under each label, `[..., labels]`.
        totals: How often each term was counted, `[..., 1]`.
        ratios: Each term's log ratios, `[..., labels]`.
        method: The config's `count_scaling`. With any but `log_ratio`, the total's entry is zero.
    """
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
            config.count_columns, config.vocabulary_digest, config.num_terms, config.num_entries
        )
        self.table.texts_checked = not config.has_rare_terms
        self.vnet = VNet(config.vnet_input_size, config.vnet_hidden_size, config.latent_size)

    @property
    def is_fitted(self) -> bool:
        """Whether the statistics have been fitted.

        A handful of rows may leave no counts, but they do leave a V-Net.
        """
        return bool(self.table.label_totals.any() or self.vnet.is_fitted)

    def set_table(self, table: CountTable) -> None:
        """Replace the model's counts with those of `table`, less the terms too rare to store.

        The config's sizes are updated to match. `table` itself stays as it is.
        """
        config = self.config
        CountTable(config.count_columns, config.vocabulary_digest).require_compatible(table)
        table = storable(table, config)
        self.table = table.to(self.table.keys.device)
        config.num_terms = len(table.keys)
        config.num_entries = len(table.counts)
        path_has_rare_terms = config.has_rare_terms and config.num_weighted_terms > 0
        config.has_rare_terms = path_has_rare_terms or not table.texts_checked

    def _with_borrowed(self, counts: Tensor) -> Tensor:
        """Return `counts`, `[..., labels]`, with a share of similar labels' added to new labels'.

        A new label is one that `update` added, and the config holds the shares. Without them, every
        term that the new label's few rows lack would count against it.
        """
        if not self.config.borrowed_counts:
            return counts
        places = {name: place for place, name in enumerate(self.config.count_columns)}
        loans = [
            (places[borrower], places[lender], float(part))
            for borrower, parts in self.config.borrowed_counts.items()
            for lender, part in parts.items()
            if borrower in places and lender in places
        ]
        if not loans:
            return counts
        borrowers, lenders, parts = (torch.tensor(column) for column in zip(*loans, strict=True))
        moves = (borrowers[:, None] == torch.arange(len(places))) * parts[:, None]
        return counts + counts[..., lenders] @ moves.to(counts.device)

    def scale_terms(self, keys: Tensor, mask: Tensor, held_out: HeldOut) -> tuple[Tensor, Tensor]:
        """Return each token's input to the V-Net, and each text's summed log ratios.

        Args:
            keys: The terms, `[batch, tokens, kinds]`.
            mask: `[batch, tokens]`, False on padding.
            held_out: Counts to subtract from the table's first.

        Returns:
            `[batch, tokens, size]` and `[batch, kinds, labels]`.
        """
        counts = self.table.lookup(keys)
        column_totals = self.table.label_totals
        if held_out is not None:
            counts = counts - held_out.lookup(keys)
            column_totals = column_totals - held_out.label_totals
            # A table of the other rows would lack these terms, and so no new text gets such counts.
            totals = self.config.kind.term_totals(counts)
            counts = counts * (totals >= fewest_occurrences(keys, self.config)[..., None])
        counts = counts.float() * mask[..., None, None]  # [batch, tokens, kinds, columns]
        smoothed_counts = self._with_borrowed(counts)
        smoothed_totals = self._with_borrowed(column_totals.float())
        totals = self.config.kind.term_totals(counts)
        if self.config.kind.is_exclusive:
            ratios = log_ratios(smoothed_counts, smoothed_totals)
        else:
            ratios = log_odds_ratios(smoothed_counts, smoothed_totals)
            counts = counts[..., :-1]
        features = scale_counts(counts, totals, ratios, self.config.count_scaling)
        return features.flatten(2), ratios.sum(1)

    def _tokens_per_lookup(self, texts: int) -> int:
        """Return how many tokens of each text may have their counts in memory at once."""
        return max(CELLS_PER_LOOKUP // (texts * len(self.table.label_totals)), 1)

    def own_counts(self, input_ids: Tensor, attention_mask: Tensor | None) -> OwnCounts:
        """Return a lookup of what each text of a training batch itself added to the counts.

        Subtracting that from the table keeps a text from seeing its own label.
        """
        tokens = counted_tokens(self.config, input_ids, attention_mask)
        keys = term_keys(tokens.ids, self.config.term_kinds)
        return OwnCounts(self.table, keys, tokens.mask, self._tokens_per_lookup(len(keys)))

    def _read(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        held_out: HeldOut,
        encode: Callable[[Tensor], Tensor],
    ) -> ScaledCounts:
        """Return the encoded counts of a batch's window, their mask, and each text's evidence.

        The counts are looked up, reduced by those in `held_out`, scaled as the V-Net's input, and
        passed through `encode`, which is the V-Net or the identity.
        """
        config = self.config
        tokens = counted_tokens(config, input_ids, attention_mask)
        keys = term_keys(tokens.ids, config.term_kinds)
        mask = tokens.mask
        parts: Iterable[tuple[Tensor, Tensor]] = [(keys, mask)]
        if not is_exporting():
            step = self._tokens_per_lookup(len(keys))
            parts = zip(keys.split(step, 1), mask.split(step, 1), strict=True)
        per_token = config.latent_per == "token"
        encoded = []
        sums = torch.zeros((), device=mask.device)
        for part in parts:
            features, ratios = self.scale_terms(*part, held_out)
            encoded.append(encode(features) if per_token else features)
            sums = ratios + sums
        # The root keeps long and short texts on one scale, as normalising a TF-IDF vector does.
        evidence = sums / mask.sum(1).clamp(min=1).sqrt()[:, None, None]

        window = window_within(config, tokens)
        features = window.take(torch.cat(encoded, dim=1))
        if per_token:
            return ScaledCounts(features, window.mask, evidence)
        matrix = fit_width(features, config.vnet_tokens).flatten(1)[:, None]
        return ScaledCounts(encode(matrix), torch.ones_like(window.mask[:, :1]), evidence)

    def scaled_counts(
        self, input_ids: Tensor, attention_mask: Tensor | None, held_out: CountTable | None = None
    ) -> ScaledCounts:
        """Return a batch's input to the V-Net, its mask, and each text's evidence.

        The counts in `held_out` are subtracted first. The input has a number for every token and
        label, so it can be large.
        """
        return self._read(input_ids, attention_mask, held_out, lambda features: features)

    @torch.no_grad()
    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None, held_out: HeldOut = None
    ) -> Statistics:
        """Return a batch's latents and evidence, leaving out the counts in `held_out`."""
        # Full precision, so that statistics worked out here equal those attached beforehand.
        with torch.autocast(input_ids.device.type, enabled=False):
            latents, _, evidence = self._read(input_ids, attention_mask, held_out, self.vnet)
            return Statistics(latents, evidence)

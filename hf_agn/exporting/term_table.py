"""A whole model as one table, for a network that treats each token on its own.

Such a model's vector for a token depends only on that token and the one before it. So the word
vector, counts, V-Net, gate and classifier can be worked out once for every known pair, and for
every token after an unknown one. A text's logits are then three sums over its rows.
"""

from typing import Any

import torch
from torch import Tensor, nn

from hf_agn.exporting.lookups import RowsOf
from hf_agn.models.count_table import find_rows
from hf_agn.models.term_statistics import CELLS_PER_LOOKUP, Statistics
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS, TOKEN_STRIDE, term_keys
from hf_agn.models.window import Tokens, Window, counted_tokens

MAX_CELLS = 32_000_000


def is_sum_of_terms(model: Any) -> bool:
    config = model.config
    if getattr(config, "extractor", None) != "cbow" or not config.uses_statistics:
        return False
    rows = config.vocab_size + max(config.num_terms, config.num_weighted_terms)
    return (
        not (config.gate_attention or config.dense_size or config.marks_second_text)
        and (config.pooling, config.latent_per) == ("mean", "token")
        and config.term_kinds == ["token", "pair"]
        and config.max_tokens == config.token_limit
        and len(_known_pairs(model)) > 0
        and 3 * rows * len(config.label_names) <= MAX_CELLS
    )


def _known_pairs(model: Any) -> Tensor:
    parts = (part for part in (model.term_statistics.table, model.linear_path) if part is not None)
    keys = torch.cat([part.keys for part in parts]).unique()
    pairs: Tensor = keys[keys // KIND_STRIDE == TERM_KINDS["pair"]]
    return pairs


def _rows(model: Any, keys: Tensor) -> Tensor:
    """For `[rows, 2]` keys of a token and a pair: their three addends, and a squared norm."""
    base, calibration, path = model.base_model, model.calibration, model.linear_path
    mask = torch.ones(len(keys), 1, dtype=torch.bool)
    features, ratios = base.term_statistics._scaled(keys[:, None], mask, None)
    statistics = Statistics(base.term_statistics.vnet(features), ratios)
    tokens = Tokens(keys[:, :1] % TOKEN_STRIDE, None, Window(mask * 0, mask))
    network = (
        calibration.scale
        * base.encode(tokens, statistics).pooled
        @ model.classifier.output.weight.T
    )
    direct = linear = torch.zeros_like(network)
    squares = torch.zeros(len(keys), 1)
    if model.direct_path is not None:
        weights = calibration.scale * model.direct_path.weight + calibration.evidence_weights
        direct = (weights[:, None] * ratios).sum(1)
    if path is not None:
        rows = find_rows(path.keys, keys)
        known = path.keys[rows] == keys
        linear = (path.weights[rows] * known[..., None]).sum(1) * path.unit * path.trust
        squares = (path.squares[rows] * known).sum(1, keepdim=True)
    return torch.cat([network, direct, linear, squares], dim=1)


class TermSums(nn.Module):
    """Gives the logits of a model for which `is_sum_of_terms` holds."""

    addends: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        config, pairs = model.config, _known_pairs(model)
        self.config, self.pairs = config, pairs.tolist()
        ids = torch.cat([pairs % TOKEN_STRIDE, torch.arange(config.vocab_size)])
        keys = torch.stack(
            [
                TERM_KINDS["token"] * KIND_STRIDE + ids,
                nn.functional.pad(pairs, (0, config.vocab_size)),
            ],
            1,
        )
        step = max(CELLS_PER_LOOKUP // max(len(config.count_columns), config.hidden_size), 1)
        table = torch.cat(
            [
                torch.zeros(1, 3 * len(config.label_names) + 1),
                *(_rows(model, part) for part in keys.split(step)),
            ]
        )
        # The addends share a row, and so its scale in 8 bits: they must be of about one size.
        addends = table[:, :-1].reshape(len(table), 3, -1)
        self.sizes = addends[: len(pairs) + 1].square().mean((0, 2)).sqrt().clamp(min=1e-12)
        self.register_buffer("addends", (addends / self.sizes[:, None]).flatten(1))
        self.squares = table[:, -1].clone()
        self.bias = model.calibration.scale * model.classifier.output.bias.detach()
        if model.calibration.shift is not None:
            self.bias += model.calibration.shift
        if model.linear_path is not None:
            self.bias += model.linear_path.trust * model.linear_path.bias

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tokens = counted_tokens(self.config, input_ids, attention_mask)
        of_pair = RowsOf.apply(term_keys(tokens.ids, ["pair"])[..., 0], self.pairs)
        rows = torch.where(of_pair > 0, of_pair, tokens.ids + len(self.pairs) + 1) * tokens.mask
        present = tokens.mask.float()
        # As a product, which onnxruntime does several times faster than a sum.
        sums = present[:, None] @ nn.functional.embedding(rows, self.addends)
        lengths = present.sum(1).clamp(min=1)
        norms = self.squares[rows].sum(1).clamp(min=1e-12).sqrt()
        weights = self.sizes / torch.stack([lengths, lengths.sqrt(), norms], dim=1)
        addends = sums.view(-1, 3, len(self.config.label_names))
        logits: Tensor = (weights[:, None] @ addends)[:, 0] + self.bias
        return logits

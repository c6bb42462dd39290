"""Precomputing a student as a `TermTable`, and the module that reads the table in a graph."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from hf_agn.exporting.hashed_rows import HashedRows
from hf_agn.exporting.quantising import LARGEST_VALUE, NARROWEST_TABLE, round_to_8_bits
from hf_agn.inference.backends.term_table import TermTable
from hf_agn.models.configuration_agn import AGNConfig
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import CountTable, find_rows
from hf_agn.models.linear_path import LinearPath
from hf_agn.models.logits import LogitParts, mix_logits
from hf_agn.models.modeling_agn import AGNModel
from hf_agn.models.modeling_base import BaseClassifier, Reading
from hf_agn.models.outlier_score import OutlierScorer
from hf_agn.models.term_statistics import CELLS_PER_LOOKUP, Statistics, TermStatistics
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS, TOKEN_STRIDE, term_keys
from hf_agn.models.window import Tokens, Window, counted_tokens

# The most values in a table: 128 MB in 32 bits. Set by hand.
MAX_CELLS = 32_000_000
OUTPUT = "classifier.output"
# The parts of the outlier score that a table can give, in the order of `TermTable.weights`.
SIGNALS = ("margin", "lead", "novelty")


def _known_pairs(model: BaseClassifier) -> Tensor:
    """Return the sorted ids of the token pairs that have counts or a weight in the linear path."""
    tables = (part for part in model.modules() if isinstance(part, CountTable | LinearPath))
    keys = torch.cat([table.keys for table in tables]).unique()
    pairs: Tensor = keys[keys // KIND_STRIDE == TERM_KINDS["pair"]]
    return pairs


def obstacle_to_a_table(model: BaseClassifier) -> str | None:
    """Return why a model cannot be exported as a table of logits per term, or `None` if it can.

    Only a bag-of-words student with the usual settings, and not too many terms and labels, can.
    """
    config = model.config
    if not (isinstance(config, AGNConfig) and config.extractor == "cbow"):
        return "it is not a student that treats each token on its own"
    if config.marks_second_text:
        return "it reads pairs of texts"
    if not (
        config.uses_statistics
        and not (config.gate_attention or config.dense_size or config.distinct_terms)
        and (config.pooling, config.latent_per) == ("mean", "token")
        and config.term_kinds == ["token", "pair"]
        and config.max_tokens == config.token_limit
        and len(_known_pairs(model)) > 0
    ):
        return "its settings are not those of the student recipe, or it knows no pair of tokens"
    rows = config.vocab_size + max(config.num_terms, config.num_weighted_terms)
    if 3 * rows * len(config.label_names) > MAX_CELLS:
        return "it has too many terms and labels for one table"
    return None


def _rows(model: BaseClassifier, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Compute what single tokens add to a student's logits, as rows of its precomputed table.

    `keys` is `[rows, 2]`: the term id of a token, and that of the pair that it ends, or 0 for none.

    Returns:
        What each row adds to the logits through the network, the counts and the linear path, as
        `[rows, 3, labels]`. Then what it adds to the linear path's squared norm.
    """
    base = cast(AGNModel, model.base_model)
    path = model.linear_path
    counts = cast(TermStatistics, model.term_statistics)
    mask = torch.ones(len(keys), 1, dtype=torch.bool)
    features, ratios = counts.scale_terms(keys[:, None], mask, None)
    statistics = Statistics(counts.vnet(features), ratios)
    tokens = Tokens(keys[:, :1] % TOKEN_STRIDE, None, Window(mask * 0, mask))
    network = base.encode(tokens, statistics).pooled @ model.get_parameter(f"{OUTPUT}.weight").T
    zeros = torch.zeros_like(network)
    evidence = LogitParts(zeros)
    if model.direct_path is not None:
        evidence = LogitParts(model.direct_path(ratios), ratios)
    linear = zeros
    squares = torch.zeros(len(keys))
    if path is not None:
        rows = find_rows(path.keys, keys)
        known = path.keys[rows] == keys
        linear = (path.weights[rows] * known[..., None]).sum(1) * path.unit
        squares = (path.squares[rows] * known).sum(1)
    # Mixing is linear, so each part can be mixed on its own. The shift belongs to the bias.
    weights = model.mix_weights._replace(shift=None)
    parts = LogitParts(network), evidence, LogitParts(zeros, linear=linear)
    return torch.stack([mix_logits(part, weights) for part in parts], dim=1), squares


@torch.no_grad()
def build_term_table(model: BaseClassifier) -> TermTable:
    """Return a table of what each token and each known pair of tokens adds to a student's logits.

    The model must be on the CPU, and be a bag-of-words student that reads each token on its own.
    """
    config = model.config
    pairs = _known_pairs(model)
    ids = torch.cat([pairs % TOKEN_STRIDE, torch.arange(config.vocab_size)])
    token_keys = TERM_KINDS["token"] * KIND_STRIDE + ids
    keys = torch.stack([token_keys, nn.functional.pad(pairs, (0, config.vocab_size))], dim=1)
    step = max(CELLS_PER_LOOKUP // max(len(config.count_columns), config.hidden_size), 1)
    padding = torch.zeros(1, 3, len(config.label_names)), torch.zeros(1)
    blocks = [padding, *(_rows(model, part) for part in keys.split(step))]
    addends, squares = map(torch.cat, zip(*blocks, strict=True))
    linear_bias = None if model.linear_path is None else model.linear_path.bias
    biases = LogitParts(model.get_parameter(f"{OUTPUT}.bias"), linear=linear_bias)
    bias = mix_logits(biases, model.mix_weights)
    # The addends share a row, and so its scale in 8 bits: they must be of about one size.
    sizes = addends[: len(pairs) + 1].square().mean((0, 2)).sqrt().clamp(min=1e-12)
    is_new = nn.functional.pad(cast(Tensor, OutlierScorer(model).is_new)[ids], (1, 0))
    row_values = torch.stack([torch.ones_like(squares), squares, is_new], dim=1)
    signals = [(config.strangeness_weights or {}).get(name, 0.0) for name in SIGNALS]
    weights = torch.cat([sizes, torch.tensor(signals, dtype=torch.float32)])
    arrays = pairs, (addends / sizes[:, None]).flatten(1), row_values, bias, weights
    return TermTable(*(array.numpy() for array in arrays))


def in_8_bits(table: TermTable) -> TermTable:
    """Return a student's table of logits per term in 8 bits, with a scale for each row.

    It is rounded exactly as the ONNX graph's copy is, so a table with few columns stays in floats.
    """
    if table.addends.shape[1] < NARROWEST_TABLE:
        return table
    addends, scales = round_to_8_bits(table.addends, 1, LARGEST_VALUE)
    return table._replace(addends=addends, row_values=np.hstack([scales, table.row_values[:, 1:]]))


class TermSums(nn.Module):
    """A module that computes a student's logits from its `TermTable`, for tracing."""

    addends: Tensor

    def __init__(self, config: BaseConfig, table: TermTable) -> None:
        super().__init__()
        self.config = config
        self.num_pairs = len(table.pairs)
        self.rows_of = HashedRows(torch.from_numpy(table.pairs))
        self.squares = torch.tensor(table.row_values[:, 1])
        self.bias = torch.from_numpy(table.bias)
        self.sizes = torch.tensor(table.weights[:3])
        self.register_buffer("addends", torch.from_numpy(table.addends))

    def read_out(self, input_ids: Tensor, attention_mask: Tensor) -> Reading:
        """Return a student's logits, by summing precomputed table rows, one for each token.

        A token that ends a known pair reads the pair's row. The result has no features.
        """
        tokens = counted_tokens(self.config, input_ids, attention_mask)
        of_pair = self.rows_of(term_keys(tokens.ids, ["pair"])[..., 0])
        rows = torch.where(of_pair > 0, of_pair, tokens.ids + self.num_pairs + 1) * tokens.mask
        present = tokens.mask.float()
        # As a product, which onnxruntime does several times faster than a sum.
        sums = present[:, None] @ nn.functional.embedding(rows, self.addends)
        lengths = present.sum(1).clamp(min=1)
        norms = self.squares[rows].sum(1).clamp(min=1e-12).sqrt()
        weights = self.sizes / torch.stack([lengths, lengths.sqrt(), norms], dim=1)
        addends = sums.view(-1, 3, len(self.config.label_names))
        logits = (weights[:, None] @ addends)[:, 0] + self.bias
        return Reading(logits, LogitParts(logits), features=None)

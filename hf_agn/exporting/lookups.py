"""Export versions of the modules that look terms up, with each term's values precomputed."""

import torch
from torch import Tensor, nn

from hf_agn.exporting.hashed_rows import HashedRows
from hf_agn.models.linear_path import LinearPath
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.term_statistics import CELLS_PER_LOOKUP, HeldOut, TermStatistics

# Past this, the graph keeps the sparse counts and scales them for each text. Set by hand, to bound
# the file's size.
MAX_DENSE_CELLS = 16_000_000


def _with_zero_row(table: Tensor) -> Tensor:
    """Return a lookup table as floats, with a first row of zeros for padding and unknown terms."""
    return torch.cat([torch.zeros_like(table[:1]), table]).float()


class DenseStatistics(TermStatistics):
    """`TermStatistics` with every known term's scaled counts in one dense table."""

    features: Tensor
    ratios: Tensor | None

    def __init__(self, original: TermStatistics) -> None:
        nn.Module.__init__(self)
        self.config = original.config
        self.vnet = original.vnet
        self.table = original.table
        self.rows_of = HashedRows(original.table.keys)
        step = max(CELLS_PER_LOOKUP // len(self.config.count_columns), 1)
        terms = (keys[:, None, None] for keys in original.table.keys.split(step))
        parts = [original.scale_terms(keys, torch.ones_like(keys[..., 0]), None) for keys in terms]
        features, ratios = (torch.cat(column)[:, 0] for column in zip(*parts, strict=True))
        self.register_buffer("features", _with_zero_row(features))
        among_features = self.config.count_scaling == "log_ratio"
        self.register_buffer("ratios", None if among_features else _with_zero_row(ratios))

    def scale_terms(self, keys: Tensor, mask: Tensor, held_out: HeldOut) -> tuple[Tensor, Tensor]:
        """Return each token's input to the V-Net, and each text's summed log ratios of counts.

        Both are looked up by the terms' `keys` in precomputed tables. `mask` is false on padding.
        `held_out`, the counts to subtract in training, is ignored.
        """
        rows = self.rows_of(keys) * mask[..., None]
        features = nn.functional.embedding(rows, self.features)
        if self.ratios is None:
            return features.flatten(2), features.sum(1)[..., :-1]
        return features.flatten(2), nn.functional.embedding(rows, self.ratios).sum(1)


class HashedLinearPath(nn.Module):
    """`LinearPath` with its terms found by a hash table."""

    weights: Tensor
    squares: Tensor

    def __init__(self, original: LinearPath) -> None:
        super().__init__()
        self.rows_of = HashedRows(original.keys)
        self.bias = original.bias
        self.trust = original.trust
        self.register_buffer("weights", _with_zero_row(original.weights * original.unit))
        self.register_buffer("squares", _with_zero_row(original.squares))

    def forward(self, keys: Tensor, mask: Tensor) -> Tensor:
        """Return the linear path's logits, `[texts, labels]`, from the ids (`keys`) of the terms.

        The known terms' weights are summed, divided by the text's norm, and added to the bias.
        """
        rows = (self.rows_of(keys) * mask[..., None]).flatten(1)
        norms = self.squares[rows].sum(1, keepdim=True).clamp(min=1e-12).sqrt()
        return nn.functional.embedding(rows, self.weights).sum(1) / norms + self.bias


def precomputed_lookups(model: BaseClassifier) -> dict[str, nn.Module]:
    """Return export versions of the model's counts module and linear path, by module name.

    They find each term's precomputed values through a hash table. The counts module is not
    replaced if its dense table would be too large.
    """
    replacements: dict[str, nn.Module] = {}
    cells = model.config.num_terms * len(model.config.count_columns)
    if model.term_statistics is not None and 0 < cells <= MAX_DENSE_CELLS:
        name = f"{model.base_model_prefix}.term_statistics"
        replacements[name] = DenseStatistics(model.term_statistics)
    if model.linear_path is not None:
        replacements["linear_path"] = HashedLinearPath(model.linear_path)
    return replacements

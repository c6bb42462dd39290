"""Export versions of the modules that look terms up, with each term's values precomputed."""

from typing import Any

import torch
from torch import Tensor, nn

from hf_agn.models.count_table import find_rows
from hf_agn.models.linear_path import LinearPath
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.term_statistics import CELLS_PER_LOOKUP, HeldOut, TermStatistics

# Past this, the graph keeps the sparse counts and scales them for each text. Set by hand, to bound
# the file's size.
MAX_DENSE_CELLS = 16_000_000


class RowsOf(torch.autograd.Function):
    """A lookup of keys among known ones, which becomes a hash table in ONNX."""

    @staticmethod
    def forward(context: object, keys: Tensor, known: list[int]) -> Tensor:
        """Return each key's place in the sorted `known`, counted from 1, or 0 if it is missing."""
        ascending = torch.tensor(known)
        rows = find_rows(ascending, keys)
        return (rows + 1) * (ascending[rows] == keys)

    @staticmethod
    def symbolic(graph: Any, keys: torch.Value, known: list[int]) -> object:
        """Add an ONNX node that maps each key to its place in `known`, from 1, or to 0 if missing.

        The exporter calls this. It returns the output of the node, a `LabelEncoder` hash table.
        """
        rows = list(range(1, len(known) + 1))
        found = graph.op(
            "ai.onnx.ml::LabelEncoder",
            keys,
            keys_int64s_i=known,
            values_int64s_i=rows,
            default_int64_i=0,
        )
        return found.setType(keys.type())


def _rows(keys: Tensor, mask: Tensor, known: list[int]) -> Tensor:
    """Return each term's row in a lookup table: its key's place in the sorted `known`, from 1.

    Unknown keys get row 0, as does padding, where `mask` is false.
    """
    rows: Tensor = RowsOf.apply(keys, known)
    return rows * mask[..., None]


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
        self.known = original.table.keys.tolist()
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
        rows = _rows(keys, mask, self.known)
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
        self.known = original.keys.tolist()
        self.bias = original.bias
        self.trust = original.trust
        self.register_buffer("weights", _with_zero_row(original.weights * original.unit))
        self.register_buffer("squares", _with_zero_row(original.squares))

    def forward(self, keys: Tensor, mask: Tensor) -> Tensor:
        """Return the linear path's logits, `[texts, labels]`, from the ids (`keys`) of the terms.

        The known terms' weights are summed, divided by the text's norm, and added to the bias.
        """
        rows = _rows(keys, mask, self.known).flatten(1)
        norms = self.squares[rows].sum(1, keepdim=True).clamp(min=1e-12).sqrt()
        return nn.functional.embedding(rows, self.weights).sum(1) / norms + self.bias


def precomputed_lookups(model: BaseClassifier) -> dict[str, nn.Module]:
    """Return export versions of the model's counts module and linear path, by module name.

    They find each term's precomputed values through an ONNX hash table. The counts module is not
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

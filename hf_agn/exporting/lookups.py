"""Stand-ins for the parts that look terms up, with whatever depends on one term precomputed."""

from typing import Any

import torch
from torch import Tensor, nn

from hf_agn.models.count_table import find_rows
from hf_agn.models.linear_path import LinearPath
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.term_statistics import CELLS_PER_LOOKUP, HeldOut, TermStatistics

# Past this, the graph keeps the sparse counts and scales them for each text.
MAX_DENSE_CELLS = 16_000_000


class RowsOf(torch.autograd.Function):
    """Each key's row, counted from 1, or 0 for an unknown key. ONNX does this with a hash table."""

    @staticmethod
    def forward(context: object, keys: Tensor, known: list[int]) -> Tensor:
        ascending = torch.tensor(known)
        rows = find_rows(ascending, keys)
        return (rows + 1) * (ascending[rows] == keys)

    @staticmethod
    def symbolic(graph: Any, keys: torch.Value, known: list[int]) -> object:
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
    rows: Tensor = RowsOf.apply(keys, known)
    return rows * mask[..., None]


def _after_zeros(table: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(table[:1]), table]).float()


class DenseStatistics(TermStatistics):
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
        self.register_buffer("features", _after_zeros(features))
        among_features = self.config.count_scaling == "log_ratio"
        self.register_buffer("ratios", None if among_features else _after_zeros(ratios))

    def scale_terms(self, keys: Tensor, mask: Tensor, held_out: HeldOut) -> tuple[Tensor, Tensor]:
        rows = _rows(keys, mask, self.known)
        features = nn.functional.embedding(rows, self.features)
        if self.ratios is None:
            return features.flatten(2), features.sum(1)[..., :-1]
        return features.flatten(2), nn.functional.embedding(rows, self.ratios).sum(1)


class HashedLinearPath(nn.Module):
    weights: Tensor
    squares: Tensor

    def __init__(self, original: LinearPath) -> None:
        super().__init__()
        self.known = original.keys.tolist()
        self.bias = original.bias
        self.trust = original.trust
        self.register_buffer("weights", _after_zeros(original.weights * original.unit))
        self.register_buffer("squares", _after_zeros(original.squares))

    def forward(self, keys: Tensor, mask: Tensor) -> Tensor:
        rows = _rows(keys, mask, self.known).flatten(1)
        norms = self.squares[rows].sum(1, keepdim=True).clamp(min=1e-12).sqrt()
        return nn.functional.embedding(rows, self.weights).sum(1) / norms + self.bias


def precomputed_lookups(model: BaseClassifier) -> dict[str, nn.Module]:
    """A stand-in for each part that looks terms up, by the part's name."""
    stand_ins: dict[str, nn.Module] = {}
    cells = model.config.num_terms * len(model.config.count_columns)
    if model.term_statistics is not None and 0 < cells <= MAX_DENSE_CELLS:
        name = f"{model.base_model_prefix}.term_statistics"
        stand_ins[name] = DenseStatistics(model.term_statistics)
    if model.linear_path is not None:
        stand_ins["linear_path"] = HashedLinearPath(model.linear_path)
    return stand_ins

"""Writing a model as an ONNX graph."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hf_agn.errors import InputError
from hf_agn.exporting.lookups import precompute_lookups
from hf_agn.exporting.pyramids import pad_pyramids
from hf_agn.exporting.term_table import TermSums, is_sum_of_terms
from hf_agn.inference.extras import from_onnx_extra
from hf_agn.models.modeling_base import BaseClassifier

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
OPSET = 18
# An ONNX file is one protobuf message, which holds 2 GiB, with the graph's own nodes.
MAX_BYTES = 2**31 - 2**24


class Scores(nn.Module):
    """`model` is changed on the way, and is of no other use afterwards."""

    def __init__(self, model: BaseClassifier) -> None:
        super().__init__()
        self.multi_label = model.config.multi_label
        self.model: nn.Module = model
        if is_sum_of_terms(model):
            self.model = TermSums(model)
            return
        precompute_lookups(model)
        pad_pyramids(model)
        for layer in model.modules():
            if isinstance(layer, nn.TransformerEncoderLayer):
                vars(layer.self_attn)["forward"] = partial(_attend, layer.self_attn)

    def forward(self, *inputs: Tensor) -> Tensor:
        output = self.model(*inputs)
        logits: Tensor = output if isinstance(output, Tensor) else output[0]
        return logits.sigmoid() if self.multi_label else logits.softmax(-1)


def _attend(
    layer: nn.MultiheadAttention, hidden: Tensor, *_: Tensor, key_padding_mask: Tensor, **__: Any
) -> tuple[Tensor, None]:
    """Self-attention. Traced, torch's own would keep the example's length for good."""
    projected = nn.functional.linear(hidden, layer.in_proj_weight, layer.in_proj_bias)
    heads = projected.view(hidden.shape[0], -1, 3, layer.num_heads, layer.head_dim)
    queries, keys, values = heads.permute(2, 0, 3, 1, 4).unbind()
    scores = queries @ keys.transpose(2, 3) / layer.head_dim**0.5 + key_padding_mask[:, None, None]
    return layer.out_proj((scores.softmax(-1) @ values).transpose(1, 2).flatten(2)), None


@contextmanager
def quietly() -> Iterator[None]:
    """The tools warn of much that may go wrong. The check that follows shows what did."""
    fused_attention, muted = torch.backends.mha.get_fastpath_enabled(), logging.root.manager.disable
    torch.backends.mha.set_fastpath_enabled(False)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(muted)
        torch.backends.mha.set_fastpath_enabled(fused_attention)


def check_size(module: nn.Module) -> None:
    tensors = (*module.parameters(), *module.buffers())
    size = sum(tensor.numel() * max(tensor.element_size(), 4) for tensor in tensors)
    if size > MAX_BYTES:
        raise InputError(
            f"This model takes {size / 2**30:.1f} GiB in 32 bits, and an export holds 2 GiB, even "
            "with --int8. Serve the saved model, or export a student that `hf-agn distill` makes."
        )


def write_graph(model: BaseClassifier, path: Path, with_types: bool) -> None:
    onnx = from_onnx_extra("onnx")
    nn.Module.to(model, "cpu", torch.float32)
    ids = torch.ones(3, 7, dtype=torch.long)
    example = (ids, (torch.arange(7) < torch.tensor([[7], [4], [2]])).long(), ids * 0)
    names = INPUTS[: 2 + with_types]
    with quietly():
        scores = Scores(model).eval()
        check_size(scores)  # It has more tables than the model.
        # Tracing takes seconds where `torch.export` takes minutes, and it handles plain RNNs.
        torch.onnx.export(
            scores,
            example[: len(names)],
            path,
            input_names=names,
            output_names=["scores"],
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names}
            | {"scores": {0: "texts"}},
            opset_version=OPSET,
            custom_opsets={"ai.onnx.ml": 2},
            dynamo=False,
        )
    graph = onnx.load(path)
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(model.config.label_names)
    onnx.save(graph, path)

"""Writing a model as an ONNX graph, and quantising it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.serving.exporting.lookups import precompute_lookups
from hf_agn.serving.exporting.pyramids import pad_pyramids
from hf_agn.serving.extras import from_onnx_extra

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
OPSET = 18
# Smaller weights take no room worth saving, and rounding them costs more time than it gains.
FEWEST_QUANTISED = 16_000


class Scores(nn.Module):
    def __init__(self, model: BaseClassifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        logits: Tensor = self.model(*inputs, return_dict=True).logits
        return logits.sigmoid() if self.model.config.multi_label else logits.softmax(-1)


@contextmanager
def _quietly() -> Iterator[None]:
    """The tools warn of much that may go wrong. The check that follows shows what did."""
    fused_attention, muted = torch.backends.mha.get_fastpath_enabled(), logging.root.manager.disable
    torch.backends.mha.set_fastpath_enabled(False)
    logging.disable(logging.WARNING)
    handlers = list(logging.root.handlers)  # The quantiser adds one by logging to the root.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.root.handlers = handlers
        logging.disable(muted)
        torch.backends.mha.set_fastpath_enabled(fused_attention)


def write_graph(model: BaseClassifier, path: Path, with_types: bool) -> None:
    """`model` is changed on the way, and is of no other use afterwards."""
    onnx = from_onnx_extra("onnx")
    nn.Module.to(model, "cpu", torch.float32)
    ids = torch.ones(3, 7, dtype=torch.long)
    example = (ids, (torch.arange(7) < torch.tensor([[7], [4], [2]])).long(), ids * 0)
    names = INPUTS[: 2 + with_types]
    with _quietly():
        precompute_lookups(model)
        pad_pyramids(model)
        # Tracing takes seconds where `torch.export` takes minutes, and it handles plain RNNs.
        torch.onnx.export(
            Scores(model).eval(),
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


def _worth_quantising(graph: Any) -> list[str]:
    matrices = {
        w.name
        for w in graph.initializer
        if w.dims[1:] and torch.Size(w.dims).numel() >= FEWEST_QUANTISED
    }
    return [node.name for node in graph.node if matrices.intersection(node.input)]


def quantise_graph(path: Path) -> None:
    """Store the large tables and matrices in 8 bits, and multiply in integers."""
    quantization = from_onnx_extra("onnxruntime.quantization")
    graph = from_onnx_extra("onnx").load(path)
    if not (nodes := _worth_quantising(graph.graph)):
        return
    with _quietly():
        quantization.quantize_dynamic(
            graph,
            path,
            op_types_to_quantize=["MatMul", "Gather", "LSTM"],
            # The quantiser first rewrites each Gemm, under a new name.
            nodes_to_quantize=[*nodes, *(f"{name}_MatMul" for name in nodes)],
            per_channel=True,
            reduce_range=True,  # Full 8-bit products overflow on x86 CPUs without VNNI.
            extra_options={"DefaultTensorType": 1},
        )

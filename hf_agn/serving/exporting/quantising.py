"""Storing a graph's large tables and matrices in 8 bits."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hf_agn.serving.exporting.graph import quietly
from hf_agn.serving.extras import from_onnx_extra

# Smaller ones take no room worth saving, and rounding their inputs costs the time that it gains.
SMALLEST_MATRIX = 50_000
# A scale for each row would outweigh the saving.
NARROWEST_TABLE = 16


def _is_wide(onnx: Any, table: Any) -> bool:
    is_matrix = table.data_type == onnx.TensorProto.FLOAT and len(table.dims) == 2
    return bool(is_matrix and table.dims[1] >= NARROWEST_TABLE)


def _quantise_tables(onnx: Any, graph: Any) -> None:
    """Give each row its own scale. onnxruntime's one for a whole table wipes out the faint rows."""
    weights, nodes = {tensor.name: tensor for tensor in graph.initializer}, []
    make_node, from_array = onnx.helper.make_node, onnx.numpy_helper.from_array
    for node in graph.node:
        table = weights.get(node.input[0]) if node.op_type == "Gather" else None
        if table is None or not _is_wide(onnx, table):
            nodes.append(node)
            continue
        values, name, rows = onnx.numpy_helper.to_array(table), node.output[0], node.input[1]
        scales = abs(values).max(1, keepdims=True).clip(min=1e-30) / 127
        rounded = (values / scales).round().astype(np.int8)
        graph.initializer.extend(
            [from_array(rounded, f"{name}/table"), from_array(scales, f"{name}/scales")]
        )
        nodes += [
            make_node("Gather", [f"{name}/table", rows], [f"{name}/rounded"]),
            make_node("Cast", [f"{name}/rounded"], [f"{name}/cast"], to=onnx.TensorProto.FLOAT),
            make_node("Gather", [f"{name}/scales", rows], [f"{name}/scale"]),
            make_node("Mul", [f"{name}/cast", f"{name}/scale"], [name]),
        ]
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    for field, items in (("node", nodes), ("initializer", kept)):
        graph.ClearField(field)
        getattr(graph, field).extend(items)


def quantise_graph(path: Path) -> None:
    onnx, quantization = map(from_onnx_extra, ("onnx", "onnxruntime.quantization"))
    model = onnx.load(path)
    _quantise_tables(onnx, model.graph)
    large = {w.name for w in model.graph.initializer if math.prod(w.dims) >= SMALLEST_MATRIX}
    products = (node for node in model.graph.node if node.op_type in ("MatMul", "Gemm", "LSTM"))
    names = [node.name for node in products if large.intersection(node.input)]
    if not names:
        onnx.save(model, path)
        return
    with quietly():
        quantization.quantize_dynamic(
            model,
            path,
            op_types_to_quantize=["MatMul", "LSTM"],
            # The quantiser first rewrites each Gemm, under a new name.
            nodes_to_quantize=[*names, *(f"{name}_MatMul" for name in names)],
            per_channel=True,
            reduce_range=True,  # Full 8-bit products overflow on x86 CPUs without VNNI.
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )

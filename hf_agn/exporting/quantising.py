"""Storing a graph's large tables and matrices in 8 bits.

onnxruntime's own quantiser takes one scale for a whole batch's activations, so that a text's scores
depend on its neighbours. Here each token has its own.
"""

import re
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from hf_agn.inference.extras import from_onnx_extra

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

# The fewest weights that are quantised. Smaller matrices take no room worth saving, and rounding
# their inputs costs the time that it gains. Set by hand.
SMALLEST_MATRIX = 50_000
# In a table with fewer columns, a scale for each row would outweigh the saving. Set by hand.
NARROWEST_TABLE = 16
# Weights get 7 bits, as sums of products with 8-bit ones overflow on x86 CPUs without VNNI.
LARGEST_WEIGHT = 63
LARGEST_VALUE = 127
# Products in these modules stay in floats. They take a row for each text, and the last bit of such
# a row can depend on the batch's size.
FLOAT_PRODUCTS = re.compile(r"classifier|vnet|gating_network|strangeness")
RUNTIME_DOMAIN = "com.microsoft"
# A node with this in its name takes a matrix with one row for each token.
FLAT_LAYERS = "flat_layers"
# GELU's minimum is about -0.170 and ReLU's is 0, so their lowest output need not be looked for.
ACTIVATION = "intermediate_act_fn"
ACTIVATION_MIN_MAGNITUDE = 0.171


def round_to_8_bits(values: np.ndarray, axis: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Quantise symmetrically, and return the integers and their scales.

    Args:
        values: The floats.
        axis: The values along this axis share a scale.
        largest: The integer that the largest magnitude becomes.
    """
    scales = abs(values).max(axis, keepdims=True).clip(min=1e-30) / largest
    return (values / scales).round().astype(np.int8), scales.astype(np.float32)


class Quantiser:
    """Copies a graph's nodes, and replaces those that read a large matrix."""

    def __init__(self, onnx: ModuleType, graph: "GraphProto") -> None:
        self.onnx = onnx
        self.graph = graph
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self.nodes: list[NodeProto] = []
        self.rounded_inputs: dict[str, tuple[str, str]] = {}
        self.zeros: str | None = None

    def constant(self, name: str, values: object) -> str:
        """Store `values` as a named constant of the ONNX graph, if new, and return the name."""
        if name not in self.weights:
            self.weights[name] = self.onnx.numpy_helper.from_array(np.asarray(values), name)
        return name

    def add(self, operator: str, inputs: list[str], output: str, **attributes: object) -> str:
        """Append an `operator` node to the new ONNX graph, and return the name of its `output`."""
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def floats(self, name: str) -> np.ndarray | None:
        """Return the ONNX graph's stored tensor of this name, or `None` unless it is float32."""
        tensor = self.weights.get(name)
        if tensor is None or tensor.data_type != self.onnx.TensorProto.FLOAT:
            return None
        return np.asarray(self.onnx.numpy_helper.to_array(tensor))

    def scaled_back(self, rounded: str, scales: str, output: str) -> str:
        """Add ONNX nodes that compute `output = float(rounded) * scales`, and return `output`.

        All three are names of tensors in the graph.
        """
        cast = self.add("Cast", [rounded], f"{output}/cast", to=self.onnx.TensorProto.FLOAT)
        return self.add("Mul", [cast, scales], output)

    def look_up(self, node: "NodeProto", table: np.ndarray) -> None:
        """Replace a `Gather` from a float table with one from an 8-bit table.

        Each row has its own scale, since one for the whole table would round small rows to zero.
        """
        name = node.output[0]
        rows = node.input[1]
        rounded, scales = round_to_8_bits(table, 1, LARGEST_VALUE)
        self.scaled_back(
            self.add("Gather", [self.constant(f"{name}/table", rounded), rows], f"{name}/rounded"),
            self.add("Gather", [self.constant(f"{name}/scales", scales), rows], f"{name}/scale"),
            name,
        )

    def tokens_in_8_bits(self, name: str) -> tuple[str, str]:
        """Add ONNX nodes that round the activations `name` to 8 bits, with a scale per token.

        The nodes are added only once, however many matrix products read them.

        Returns:
            The names of two tensors: the integers, and each token's largest magnitude.
        """
        if name not in self.rounded_inputs:
            last_axis = self.constant("int8/last_axis", [-1])
            sizes = self.add("Abs", [name], f"{name}/sizes")
            peaks = self.add("ReduceMax", [sizes, last_axis], f"{name}/peaks")
            floor = self.constant("int8/floor", np.float32(1e-12))
            scales = self.add("Max", [peaks, floor], f"{name}/scales")
            shares = self.add("Div", [name, scales], f"{name}/shares")
            step = self.constant("int8/step", np.float32(1 / LARGEST_VALUE))
            zero = self.constant("int8/zero", np.uint8(128))
            rounded = self.add("QuantizeLinear", [shares, step, zero], f"{name}/rounded")
            self.rounded_inputs[name] = rounded, scales
        return self.rounded_inputs[name]

    def row_peaks(self, name: str, last_axis: str) -> str:
        """Add ONNX nodes for the largest magnitude in each row of a matrix, and name their output.

        `name` names the matrix, and `last_axis` a constant that holds `[-1]`. The result has a
        positive floor, so that it is safe to divide by.
        """
        highest = self.add("ReduceMax", [name, last_axis], f"{name}/highest", keepdims=0)
        if ACTIVATION in name:
            floor = self.constant("int8/deepest", np.float32(ACTIVATION_MIN_MAGNITUDE))
            return self.add("Max", [highest, floor], f"{name}/peaks")
        lowest = self.add("ReduceMin", [name, last_axis], f"{name}/lowest", keepdims=0)
        depths = self.add("Neg", [lowest], f"{name}/depths")
        floor = self.constant("int8/floor", np.float32(1e-12))
        return self.add("Max", [highest, depths, floor], f"{name}/peaks")

    def rows_in_8_bits(self, name: str) -> tuple[str, str]:
        """Add ONNX nodes that round the 2-D activations `name` to 8 bits, with a scale per row.

        The nodes are added only once. They use ONNX's per-axis quantisation, which takes fewer
        passes over the matrix than dividing by the scales first.

        Returns:
            The names of two tensors: the integers, and the column of their scales.
        """
        if name not in self.rounded_inputs:
            last_axis = self.constant("int8/last_axis", [-1])
            step = self.constant("int8/step", np.float32(1 / LARGEST_VALUE))
            steps = self.add("Mul", [self.row_peaks(name, last_axis), step], f"{name}/steps")
            if self.zeros is None:  # All these matrices have as many rows.
                zero = self.constant("int8/zero", np.uint8(128))
                rows = self.add("Shape", [steps], "int8/rows")
                self.zeros = self.add("Expand", [zero, rows], "int8/zeros")
            inputs = [name, steps, self.zeros]
            rounded = self.add("QuantizeLinear", inputs, f"{name}/rounded", axis=0)
            column = self.add("Unsqueeze", [steps, last_axis], f"{name}/column")
            self.rounded_inputs[name] = rounded, column
        return self.rounded_inputs[name]

    def multiply_rows(self, node: "NodeProto", matrix: np.ndarray) -> None:
        """Replace a `MatMul` of 2-D activations and the weights `matrix` with an 8-bit product.

        The activations have a row for each token, and each row gets its own scale.
        """
        name = node.output[0]
        rows, row_steps = self.rows_in_8_bits(node.input[0])
        rounded, scales = round_to_8_bits(matrix, 0, LARGEST_WEIGHT)
        weights = self.constant(f"{name}/weights", rounded)
        one = self.constant("int8/one", np.float32(1))  # The operator has no scale for each row.
        inputs = [rows, weights, one, self.constant(f"{name}/scales", scales[0]), "int8/zero"]
        product = self.add("MatMulIntegerToFloat", inputs, f"{name}/product", domain=RUNTIME_DOMAIN)
        self.add("Mul", [product, row_steps], name)

    def multiply(self, node: "NodeProto", matrix: np.ndarray) -> None:
        """Replace a `MatMul` or `Gemm` node by the weights `matrix` with an 8-bit product.

        Each token's activations get their own scale. Any bias is added afterwards, in floats.
        """
        if any(setting.name == "transB" and setting.i for setting in node.attribute):
            matrix = matrix.T
        name = node.output[0]
        bias = node.input[2:]
        tokens, token_scales = self.tokens_in_8_bits(node.input[0])
        rounded, scales = round_to_8_bits(matrix, 0, LARGEST_WEIGHT)
        weights = self.constant(f"{name}/weights", rounded)
        inputs = [
            tokens,
            weights,
            "int8/step",
            self.constant(f"{name}/steps", scales[0]),
            "int8/zero",
        ]
        product = self.add("MatMulIntegerToFloat", inputs, f"{name}/product", domain=RUNTIME_DOMAIN)
        scaled = self.add("Mul", [product, token_scales], f"{name}/scaled" if bias else name)
        if bias:
            self.add("Add", [scaled, *bias], name)

    def store_only(self, node: "NodeProto") -> None:
        """Copy a node that still computes in floats, but store its large weights in 8 bits.

        They become floats again on loading, so this only makes the file smaller.
        """
        for index, name in enumerate(node.input):
            values = self.floats(name)
            if values is not None and values.size >= SMALLEST_MATRIX:
                stored = f"{node.output[0]}/{index}"
                rounded, scales = round_to_8_bits(values, -1, LARGEST_VALUE)
                node.input[index] = self.scaled_back(
                    self.constant(f"{stored}/rounded", rounded),
                    self.constant(f"{stored}/scales", scales),
                    stored,
                )
        self.nodes.append(node)

    def copy(self, node: "NodeProto") -> None:
        """Append a node to the new graph, quantised where its weights are large enough."""
        if node.op_type == "Gather":
            table = self.floats(node.input[0])
            if table is not None and table.ndim == 2 and table.shape[1] >= NARROWEST_TABLE:
                return self.look_up(node, table)
        if node.op_type in ("MatMul", "Gemm") and not FLOAT_PRODUCTS.search(node.name):
            matrix = self.floats(node.input[1])
            if matrix is not None and matrix.ndim == 2 and matrix.size >= SMALLEST_MATRIX:
                if FLAT_LAYERS in node.name:
                    return self.multiply_rows(node, matrix)
                return self.multiply(node, matrix)
        if node.op_type in ("MatMul", "Gemm", "LSTM"):
            return self.store_only(node)
        return self.nodes.append(node)

    def rewrite(self) -> None:
        """Quantise the graph in place, and drop the weights that no node reads any more."""
        for node in self.graph.node:
            self.copy(node)
        used = {name for node in self.nodes for name in node.input}
        kept = [tensor for name, tensor in self.weights.items() if name in used]
        for field, items in (("node", self.nodes), ("initializer", kept)):
            self.graph.ClearField(field)
            getattr(self.graph, field).extend(items)


def quantise_graph(path: Path) -> bool:
    """Quantise an ONNX file's large weights to 8 bits, in place.

    Returns whether the graph now also rounds activations, as it does for any 8-bit matrix product.
    """
    onnx = from_onnx_extra("onnx")
    model = onnx.load(path)
    quantiser = Quantiser(onnx, model.graph)
    quantiser.rewrite()
    if quantiser.rounded_inputs:
        model.opset_import.append(onnx.helper.make_opsetid(RUNTIME_DOMAIN, 1))
    onnx.save(model, path)
    return bool(quantiser.rounded_inputs)

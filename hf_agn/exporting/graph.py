"""Writing a model as an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from hf_agn.errors import InputError
from hf_agn.exporting.lean_encoder import lean_encoders
from hf_agn.exporting.lookups import precomputed_lookups
from hf_agn.exporting.pyramids import padded_pyramids
from hf_agn.exporting.term_table import TermSums
from hf_agn.inference.backends.term_table import TermTable
from hf_agn.inference.extras import from_onnx_extra
from hf_agn.models.encoder import encoder_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.outlier_score import OutlierScorer
from hf_agn.tokenization.token_logits import token_logits

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
# Quantising gives `ReduceMax` its axes as an input, which needs opset 18.
OPSET = 18
# An ONNX file is one protobuf message, which holds 2 GiB, with the graph's own nodes.
MAX_BYTES = 2**31 - 2**24


class TraceableAttention(nn.Module):
    """Self-attention for tracing. Torch's own would fix the example's length in the graph."""

    def __init__(self, layer: nn.MultiheadAttention) -> None:
        super().__init__()
        self.layer = layer

    def forward(
        self, hidden: Tensor, *_: Tensor, key_padding_mask: Tensor, **__: object
    ) -> tuple[Tensor, None]:
        """Return multi-head self-attention over `hidden`, and `None` in place of its weights.

        It stands in for `nn.MultiheadAttention` in ONNX tracing. The mask is added to the scores.
        """
        layer = self.layer
        projected = nn.functional.linear(hidden, layer.in_proj_weight, layer.in_proj_bias)
        heads = projected.view(hidden.shape[0], -1, 3, layer.num_heads, layer.head_dim)
        queries, keys, values = heads.permute(2, 0, 3, 1, 4).unbind()
        scores = queries @ keys.transpose(2, 3) / layer.head_dim**0.5
        weights = (scores + key_padding_mask[:, None, None]).softmax(-1)
        return layer.out_proj((weights @ values).transpose(1, 2).flatten(2)), None


def copy_for_export(original: BaseClassifier) -> BaseClassifier:
    """Return a copy of the model on the CPU, in 32 bits."""
    model = copy.deepcopy(original)
    nn.Module.to(model, "cpu", torch.float32)
    return model


def traceable(original: BaseClassifier) -> BaseClassifier:
    """Return a 32-bit CPU copy of the model, with modules swapped for ones that suit ONNX tracing.

    The copy computes the same scores.
    """
    model = copy_for_export(original)
    replacements = padded_pyramids(model) | lean_encoders(model)
    for name, layer in model.named_modules():
        if isinstance(layer, nn.MultiheadAttention):
            replacements[name] = TraceableAttention(layer)
    for name, replacement in (replacements | precomputed_lookups(model)).items():
        model.set_submodule(name, replacement)
    return model


class Outputs(nn.Module):
    """The module that is traced. `names` lists its outputs.

    They are the scores, the outlier score (stored as "strangeness") if the model has a familiarity,
    the features unless the model is a term table, the logits, and for an encoder each token's.
    """

    def __init__(self, model: BaseClassifier, table: TermTable | None) -> None:
        super().__init__()
        self.kind = model.config.kind
        self.model = traceable(model) if table is None else TermSums(model.config, table)
        self.strangeness = None
        if model.config.strangeness_quantiles:
            self.strangeness = OutlierScorer(model).cpu()
        self.names = ["scores"] if self.strangeness is None else ["scores", "strangeness"]
        if table is None:
            self.names.append("features")
        self.names.append("logits")
        self.encoded: list[Any] = []  # the encoder's latest input and output
        if table is None and (encoder := encoder_of(cast(BaseClassifier, self.model))):
            encoder.register_forward_hook(self._keep_encoded)
            self.names.append("token_logits")

    def _keep_encoded(self, encoder: nn.Module, inputs: tuple[Any, ...], features: Tensor) -> None:
        """Keep the tokens that the encoder has just read, and its features for them."""
        self.encoded = [inputs[0], features]

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        """Return the exported graph's outputs, in the order of `names`.

        `inputs` are the token ids, the attention mask and, optionally, the token type ids.
        """
        reading = self.model.read_out(*inputs)
        outputs = [self.kind.scores(reading.logits)]
        if self.strangeness is not None:
            outputs.append(self.strangeness(reading, *inputs[:2]))
        if reading.features is not None:
            outputs.append(reading.features)
        outputs.append(reading.logits)
        if self.encoded:
            tokens, features = self.encoded
            model = cast(BaseClassifier, self.model)
            outputs.append(token_logits(model, tokens, features, inputs[0].shape[1]))
        return outputs


@contextmanager
def _tracing_mode() -> Iterator[None]:
    """Turn off gradients, fused attention and warnings while a model is traced.

    The exporter warns of much that may go wrong. The check of the scores shows what did.
    """
    fused_attention = torch.backends.mha.get_fastpath_enabled()
    muted = logging.root.manager.disable
    torch.backends.mha.set_fastpath_enabled(False)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(muted)
        torch.backends.mha.set_fastpath_enabled(fused_attention)


def check_size(module: nn.Module) -> None:
    """Raise an `InputError` if the module's tensors, in 32 bits, would not fit an ONNX file."""
    tensors = (*module.parameters(), *module.buffers())
    size = sum(tensor.numel() * max(tensor.element_size(), 4) for tensor in tensors)
    if size > MAX_BYTES:
        raise InputError(
            f"This model takes {size / 2**30:.1f} GiB in 32 bits, and an export holds 2 GiB, even "
            "with --int8. Serve the saved model, or export a student that `hf-agn distill` makes."
        )


def write_graph(
    model: BaseClassifier, table: TermTable | None, path: Path, with_types: bool
) -> None:
    """Trace a model, and save it as an ONNX graph for any batch size and length.

    Args:
        model: The model.
        table: A student's precomputed logits for each term. If given, the graph sums these in
            place of running the network.
        path: The file to write.
        with_types: Whether the graph takes token type ids.
    """
    onnx = from_onnx_extra("onnx")
    ids = torch.ones(3, 7, dtype=torch.long)
    example = (ids, (torch.arange(7) < torch.tensor([[7], [4], [2]])).long(), ids * 0)
    names = INPUTS if with_types else INPUTS[:2]
    with _tracing_mode():
        outputs = Outputs(model, table).eval()
        check_size(outputs)  # It has more tables than the model.
        # Tracing takes seconds where `torch.export` takes minutes, and it handles plain RNNs.
        torch.onnx.export(
            outputs,
            example[: len(names)],
            path,
            input_names=names,
            output_names=outputs.names,
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names}
            | {name: {0: "texts"} for name in outputs.names}
            | {name: {0: "texts", 1: "tokens"} for name in outputs.names if name == "token_logits"},
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load(path)
    for output in graph.graph.output:
        if output.name in ("scores", "logits"):
            output.type.tensor_type.shape.dim[1].dim_value = len(model.config.label_names)
    onnx.save(graph, path)


def further_operators(path: Path) -> list[str]:
    """Return a graph's operators that are outside ONNX's default set, as `domain::name`."""
    nodes = from_onnx_extra("onnx").load(path).graph.node
    return sorted({f"{node.domain}::{node.op_type}" for node in nodes if node.domain})

"""A stand-in for BERT and its relatives, with as few steps between the products as will do.

Beside products in 8 bits, those steps take most of a layer's time. onnxruntime's own fused
attention and normalisation are slower on short texts than the plain operators here.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from hf_agn.exporting.quantising import FLAT_LAYERS
from hf_agn.models.encoder import LIKE_BERT, EncoderExtractor
from hf_agn.models.modeling_base import BaseClassifier


class LeanLayer(nn.Module):
    """It takes and gives `[texts * tokens, hidden]`."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer
        own, dense = layer.attention.self, layer.attention.output.dense
        scale = own.attention_head_size**-0.5
        self.query_weight = nn.Parameter(own.query.weight * scale)
        self.query_bias = nn.Parameter(own.query.bias * scale)
        # Attention's weights sum to 1, so the values' bias passes through. The keys' has no effect.
        self.attended_bias = nn.Parameter(dense(own.value.bias))

    def forward(self, hidden: Tensor, padding: Tensor, heads_shape: tuple[int, ...]) -> Tensor:
        layer = self.layer
        own, block = layer.attention.self, layer.attention.output

        def in_heads(values: Tensor) -> Tensor:
            return values.view(heads_shape).transpose(1, 2)

        queries = in_heads(hidden @ self.query_weight.T + self.query_bias)
        keys = in_heads(hidden @ own.key.weight.T)
        values = in_heads(hidden @ own.value.weight.T)
        weights = (queries @ keys.transpose(2, 3) + padding).softmax(-1)
        attended = (weights @ values).transpose(1, 2).reshape(-1, own.all_head_size)
        hidden = block.LayerNorm(attended @ block.dense.weight.T + self.attended_bias + hidden)

        dense, block = layer.intermediate.dense, layer.output
        inner = layer.intermediate.intermediate_act_fn(hidden @ dense.weight.T + dense.bias)
        output: Tensor = block.LayerNorm(inner @ block.dense.weight.T + block.dense.bias + hidden)
        return output


class LeanEncoder(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.embeddings = encoder.embeddings
        self.width = encoder.config.hidden_size
        self.heads = encoder.config.num_attention_heads
        self.add_module(FLAT_LAYERS, nn.ModuleList(map(LeanLayer, encoder.encoder.layer)))

    def forward(
        self, attention_mask: Tensor, return_dict: bool, **tokens: Tensor
    ) -> BaseModelOutput:
        texts, length = attention_mask.shape
        padding = (1 - attention_mask[:, None, None]).float() * torch.finfo(torch.float16).min
        hidden = self.embeddings(**tokens).view(-1, self.width)
        heads_shape = texts, length, self.heads, self.width // self.heads
        padding = padding.expand(-1, -1, length, -1)
        for layer in self.get_submodule(FLAT_LAYERS).children():
            hidden = layer(hidden, padding, heads_shape)
        return BaseModelOutput(last_hidden_state=hidden.view(texts, length, self.width))


def lean_encoders(model: BaseClassifier) -> dict[str, nn.Module]:
    """A stand-in for the encoder, by its name, if its layers are exactly BERT's."""
    return {
        f"{name}.encoder": LeanEncoder(part.encoder)
        for name, part in model.named_modules()
        if isinstance(part, EncoderExtractor)
        and part.encoder.config.model_type in LIKE_BERT
        and part.encoder.config.hidden_act in ("gelu", "gelu_new", "relu")
        and not part.encoder.config.is_decoder
    }

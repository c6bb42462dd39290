"""BERT and its relatives, rewritten for export with few steps between the matrix products.

Beside products in 8 bits, those steps take most of a layer's time. onnxruntime's own fused
attention and normalisation are slower on short texts than the plain operators here.

The layers take the real tokens of a whole batch as one matrix. Only attention sees padding.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from hf_agn.exporting.quantising import FLAT_LAYERS
from hf_agn.models.encoder import LIKE_BERT, EncoderExtractor
from hf_agn.models.modeling_base import BaseClassifier

# On ARM, a softmax adds its last one to three values in another order, so padding would change it.
KEYS_PER_BLOCK = 4
# A padding key repeats a real one, so this leaves it a weight that no sum can show. A far lower
# bias gives subnormal weights, which slow a softmax down severalfold. Set by hand between the two.
PADDING_BIAS = -45.0


class Layout(NamedTuple):
    """Indices that move rows between the unpadded matrix of tokens and attention's padded one.

    The unpadded matrix has a row for each real token and head.
    """

    queries: Tensor  # [texts, heads, length]
    keys: Tensor  # [texts, heads, length in whole blocks]
    bias: Tensor  # [texts, 1, length, length in whole blocks]
    results: Tensor  # [real tokens, heads]


class LeanLayer(nn.Module):
    """A BERT layer without padding, with attention's scale and biases folded into its weights."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer
        own = layer.attention.self
        dense = layer.attention.output.dense
        scale = own.attention_head_size**-0.5
        self.query_weight = nn.Parameter(own.query.weight * scale)
        self.query_bias = nn.Parameter(own.query.bias * scale)
        # Attention's weights sum to 1, so the values' bias passes through. The keys' has no effect.
        self.attended_bias = nn.Parameter(dense(own.value.bias))

    def forward(self, hidden: Tensor, layout: Layout) -> Tensor:
        """Apply one BERT layer to a batch's states without padding, `[real tokens, hidden]`.

        `layout` has the indices that pad the rows for attention and unpad its result.
        """
        layer = self.layer
        own = layer.attention.self
        block = layer.attention.output

        def pick(values: Tensor, rows: Tensor) -> Tensor:
            """Split `values` into a vector per token and head, and return those at `rows`."""
            return nn.functional.embedding(rows, values.view(-1, own.attention_head_size))

        queries = pick(hidden @ self.query_weight.T + self.query_bias, layout.queries)
        keys = pick(hidden @ own.key.weight.T, layout.keys)
        values = pick(hidden @ own.value.weight.T, layout.keys)
        weights = (queries @ keys.transpose(2, 3) + layout.bias).softmax(-1)
        attended = pick(weights @ values, layout.results).view(-1, own.all_head_size)
        hidden = block.LayerNorm(attended @ block.dense.weight.T + self.attended_bias + hidden)

        dense = layer.intermediate.dense
        block = layer.output
        inner = layer.intermediate.intermediate_act_fn(hidden @ dense.weight.T + dense.bias)
        output: Tensor = block.LayerNorm(inner @ block.dense.weight.T + block.dense.bias + hidden)
        return output


class LeanEncoder(nn.Module):
    """A BERT encoder that computes the same states as the original, but skips the padding."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.embeddings = encoder.embeddings
        self.width = encoder.config.hidden_size
        self.heads = encoder.config.num_attention_heads
        self.add_module(FLAT_LAYERS, nn.ModuleList(map(LeanLayer, encoder.encoder.layer)))

    def forward(
        self, attention_mask: Tensor, return_dict: bool, **tokens: Tensor
    ) -> BaseModelOutput:
        """Run the BERT encoder on real tokens only, and return its last states, padded again.

        `tokens` are the embedding layer's inputs. No text may start with padding.
        """
        texts, length = attention_mask.shape
        extra = (KEYS_PER_BLOCK - length % KEYS_PER_BLOCK) % KEYS_PER_BLOCK
        key_mask = torch.cat([attention_mask, attention_mask.new_zeros(texts, extra)], 1)
        # Each place's row among the real tokens. Padding has that of its text's last token.
        key_rows = (key_mask.flatten().cumsum(0) - 1).view(texts, -1)
        real = attention_mask.flatten().nonzero()[:, 0]
        heads = torch.arange(self.heads)
        keys = key_rows[:, None] * self.heads + heads[:, None]
        text_of = (real // length)[:, None]
        place_of = (real % length)[:, None]
        layout = Layout(
            queries=keys[:, :, :length],
            keys=keys,
            bias=((1 - key_mask[:, None, None]) * PADDING_BIAS).expand(-1, -1, length, -1),
            results=(text_of * self.heads + heads) * length + place_of,
        )
        hidden = self.embeddings(**tokens).view(-1, self.width)[real]
        for layer in self.get_submodule(FLAT_LAYERS).children():
            hidden = layer(hidden, layout)
        return BaseModelOutput(last_hidden_state=hidden[key_rows[:, :length]])


def packable_encoders(model: BaseClassifier) -> dict[str, nn.Module]:
    """Return the model's encoders whose layers are exactly BERT's, by module name.

    An export can run these on a batch's real tokens alone, skipping the padding.
    """
    return {
        f"{name}.encoder": part.encoder
        for name, part in model.named_modules()
        if isinstance(part, EncoderExtractor)
        and part.encoder.config.model_type in LIKE_BERT
        and part.encoder.config.hidden_act in ("gelu", "gelu_new", "relu")
        and not part.encoder.config.is_decoder
    }


def lean_encoders(model: BaseClassifier) -> dict[str, nn.Module]:
    """Return an equivalent that skips padding for each BERT-like encoder, by module name."""
    return {name: LeanEncoder(encoder) for name, encoder in packable_encoders(model).items()}

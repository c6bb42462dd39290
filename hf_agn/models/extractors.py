"""The extractors, which turn tokens into the feature map `C`: one vector for each token."""

from typing import Any

import torch
from torch import Tensor, nn

from .configuration_agn import AGNConfig
from .pyramid import Pyramid, token_slots, unpack
from .window import Tokens
from .word_vectors import WordVectors

EXTRACTORS: dict[str, type["Extractor"]] = {}


class Extractor(nn.Module):
    """Maps `Tokens` to `[batch, width, config.hidden_size]`. Padding must not change the result.

    A subclass that gives a `name` becomes a choice for `from_backbone` and `hf-agn train --model`.
    """

    pooling = "max"  # unless the config says otherwise

    def __init_subclass__(cls, name: str | None = None, **kwargs: object) -> None:
        """Register a subclass that gives a `name` in `EXTRACTORS`."""
        super().__init_subclass__(**kwargs)
        if name is not None:
            EXTRACTORS[name] = cls

    def __init__(self, config: AGNConfig) -> None:
        super().__init__()

    def get_input_embeddings(self) -> nn.Module:
        """Return the module that maps token ids to vectors."""
        raise NotImplementedError


class WordVectorExtractor(Extractor):
    """The base of the small extractors, which start from a table of word vectors.

    `forward` maps a batch, padded on the right, to `[batch, width, config.hidden_size]`. Its result
    must not depend on the padding.

    Args:
        config: The model's config. Its `vector_size` is the size of the word vectors.

    Example:
        >>> class Bag(hf_agn.WordVectorExtractor, name="bag"):
        ...     def __init__(self, config):
        ...         super().__init__(config)
        ...         self.dense = torch.nn.Linear(config.vector_size, config.hidden_size)
        ...
        ...     def forward(self, tokens):
        ...         return self.dense(self.word_vectors.embed(tokens)).tanh()
    """

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        self.word_vectors = WordVectors(config)

    def get_input_embeddings(self) -> nn.Module:
        """Return the table of word vectors."""
        return self.word_vectors


def split_hidden_size(config: AGNConfig, parts: int, what: str) -> int:
    """Return `hidden_size / parts`, or raise a `ValueError` if that is not a whole number.

    Args:
        config: The model's config.
        parts: How many equal parts the features are split into.
        what: The parts' name in the error, such as `attention heads`.
    """
    if config.hidden_size % parts:
        raise ValueError(
            f"hidden_size is {config.hidden_size}, which cannot be shared among {parts} {what}. "
            f"Give a multiple of {parts}."
        )
    return config.hidden_size // parts


def nonempty_mask(mask: Tensor) -> Tensor:
    """Return `mask` with each row's first position set to True.

    An empty text then has something to attend to: a softmax over nothing is undefined.
    """
    return mask | (torch.arange(mask.shape[1], device=mask.device) == 0)


def reverse_texts(vectors: Tensor, mask: Tensor) -> Tensor:
    """Reverse each row's tokens and leave its padding on the right."""
    columns = torch.arange(mask.shape[1], device=mask.device)
    index = torch.where(mask, mask.sum(1, keepdim=True) - 1 - columns, columns)
    return vectors.gather(1, index[..., None].expand_as(vectors))


class CNNExtractor(WordVectorExtractor, name="cnn"):
    """Kim's (2014) convolutions of several widths, each centred on its token."""

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        self.kernel_sizes = list(config.kernel_sizes)
        filters = split_hidden_size(config, len(self.kernel_sizes), "kernel sizes")
        self.convolutions: Any = nn.ModuleList(
            nn.Conv1d(config.vector_size, filters, size) for size in self.kernel_sizes
        )

    def forward(self, tokens: Tokens) -> Tensor:
        """Return the ReLU of all filters' outputs at each token."""
        vectors = self.word_vectors.embed(tokens)
        batch, width, size = vectors.shape
        # A product with each token's neighbourhood is faster on a CPU than `conv1d`, and the same.
        widest = max(self.kernel_sizes)
        padded = nn.functional.pad(vectors, (0, 0, (widest - 1) // 2, widest // 2))
        around = torch.cat([padded[:, at : at + width] for at in range(widest)], -1).flatten(0, 1)
        maps = []
        for span, layer in zip(self.kernel_sizes, self.convolutions, strict=True):
            first = (widest - 1) // 2 - (span - 1) // 2
            filters = layer.weight.transpose(1, 2).flatten(1)
            seen = around[:, first * size : (first + span) * size]
            maps.append(nn.functional.linear(seen, filters, layer.bias))
        return torch.cat(maps, dim=-1).view(batch, width, -1).relu()


class LSTMExtractor(WordVectorExtractor, name="lstm"):
    """A BiLSTM. Two plain LSTMs run faster on a CPU than a packed one, and export to ONNX."""

    recurrence: type[nn.LSTM | nn.RNN] = nn.LSTM

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        size = split_hidden_size(config, 2, "directions")
        self.rightward = self.recurrence(config.vector_size, size, batch_first=True)
        self.leftward = self.recurrence(config.vector_size, size, batch_first=True)

    def forward(self, tokens: Tokens) -> Tensor:
        """Return the two directions' states at each token, side by side."""
        vectors = self.word_vectors.embed(tokens)
        with torch.autocast("cpu", enabled=False):  # Many CPUs have no LSTM in bf16.
            rightward, _ = self.rightward(vectors)
            leftward, _ = self.leftward(reverse_texts(vectors, tokens.mask))
        return torch.cat([rightward, reverse_texts(leftward, tokens.mask)], dim=-1)


class TransformerExtractor(WordVectorExtractor, name="transformer"):
    """A Transformer encoder trained from scratch, with sinusoidal positions."""

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        size = config.hidden_size
        heads = config.transformer_heads
        split_hidden_size(config, heads, "attention heads")
        self.projection = nn.Linear(config.vector_size, size)
        # The feed-forward width, twice the hidden size, was set by hand.
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(size, heads, 2 * size, batch_first=True, norm_first=True)
            for _ in range(config.transformer_blocks)
        )
        block: Any
        for block in self.blocks:  # Only residual dropout, which lets attention use a fused kernel.
            block.self_attn.dropout = block.dropout.p = 0.0
        self.norm = nn.LayerNorm(size)

    def forward(self, tokens: Tokens) -> Tensor:
        """Return the last block's output at each token, after a layer norm."""
        vectors = self.projection(self.word_vectors.embed(tokens))
        _, width, size = vectors.shape
        positions = torch.arange(width, device=vectors.device)[:, None]
        # The base of 10,000 is that of Vaswani and others (2017).
        angles = positions / 10_000 ** (torch.arange(0, size, 2, device=vectors.device) / size)
        position_encoding = torch.cat([angles.sin(), angles.cos()], dim=-1)[:, :size]
        # Projected word vectors start small, and positions must not drown them.
        hidden = vectors * size**0.5 + position_encoding.to(vectors.dtype)
        for block in self.blocks:
            hidden = block(hidden, src_key_padding_mask=~nonempty_mask(tokens.mask))
        features: Tensor = self.norm(hidden)
        return features


class CBoWExtractor(WordVectorExtractor, name="cbow"):
    """A continuous bag of words: the mean of the word vectors, blind to their order."""

    pooling = "mean"

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        self.projection = nn.Linear(config.vector_size, config.hidden_size)

    def forward(self, tokens: Tokens) -> Tensor:
        """Return each token's word vector, projected to `hidden_size`."""
        features: Tensor = self.projection(self.word_vectors.embed(tokens))
        return features


class RNNExtractor(WordVectorExtractor, name="rnn"):
    """A plain recurrent network, read at its last state."""

    pooling = "last"

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        self.rightward = nn.RNN(config.vector_size, config.hidden_size, batch_first=True)

    def forward(self, tokens: Tokens) -> Tensor:
        """Return the network's state after each token."""
        features: Tensor = self.rightward(self.word_vectors.embed(tokens))[0]
        return features


class BidirectionalRNNExtractor(LSTMExtractor, name="brnn"):
    """Two plain recurrent networks, each read at its last state."""

    pooling = "ends"
    recurrence = nn.RNN


class GrConvExtractor(CBoWExtractor, name="grconv"):
    """GrConv, the gated recursive convolutional network: a full pyramid, read at its top node.

    The first token's feature is that node, so the pooling is `first`.
    """

    pooling = "first"

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        self.pyramid = Pyramid(config.hidden_size)

    def forward(self, tokens: Tokens) -> Tensor:
        """Return, for each token, a vector for the phrase from that token to the text's end.

        Neighbouring vectors are merged level by level into those of ever longer phrases, so the
        first token's stands for the whole text.
        """
        mask = tokens.mask
        words = super().forward(tokens).flatten(0, 1)
        lengths = mask.sum(1)
        width = mask.shape[1]
        levels = self.pyramid.levels(words[token_slots(mask)], mask, max(int(lengths.max()), 1))
        edges = []
        for height, (nodes, starts, _) in enumerate(levels, start=1):
            reaches_end = starts % width + height == lengths[starts // width]
            edges.append((nodes[reaches_end], starts[reaches_end]))
        nodes, starts = map(torch.cat, zip(*edges, strict=True))
        return unpack(nodes, starts, mask)


def small_extractor_names() -> list[str]:
    """Return the names of the extractors that start from word vectors, such as `cnn`."""
    return [name for name, kind in EXTRACTORS.items() if issubclass(kind, WordVectorExtractor)]

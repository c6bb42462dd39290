"""The table of word vectors under every network that has no encoder."""

from torch import Tensor, nn

from .backbones import VECTOR_SCALE
from .configuration_base import BaseConfig
from .window import Tokens


class Mark(nn.Embedding):
    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=VECTOR_SCALE)


class WordVectors(nn.Embedding):
    def __init__(self, config: BaseConfig) -> None:
        super().__init__(config.vocab_size, config.embedding_size)
        self.dropout = nn.Dropout(config.embedding_dropout)
        # Without an encoder's segments, this is how a network can tell a pair's texts apart.
        marked = config.marks_second_text
        self.second_text = Mark(1, config.embedding_size) if marked else None

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=VECTOR_SCALE)

    def forward(self, input: Tensor) -> Tensor:
        vectors: Tensor = self.dropout(super().forward(input))
        return vectors

    def marked(self, vectors: Tensor, second: Tensor | None) -> Tensor:
        if self.second_text is None or second is None:
            return vectors
        return vectors + second[..., None] * self.second_text.weight[0]

    def embed(self, tokens: Tokens) -> Tensor:
        """`[batch, width, embedding_size]`, with zeros on padding."""
        return self.marked(self(tokens.ids), tokens.second) * tokens.mask[..., None]

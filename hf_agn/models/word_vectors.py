"""The table of word vectors under every network that has no encoder."""

from torch import Tensor, nn

from .backbones import VECTOR_SCALE
from .configuration_base import BaseConfig
from .window import Tokens


class WordVectors(nn.Embedding):
    def __init__(self, config: BaseConfig) -> None:
        super().__init__(config.vocab_size, config.embedding_size)
        self.dropout = nn.Dropout(config.embedding_dropout)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=VECTOR_SCALE)

    def forward(self, input: Tensor) -> Tensor:
        vectors: Tensor = self.dropout(super().forward(input))
        return vectors

    def embed(self, tokens: Tokens) -> Tensor:
        """`[batch, width, embedding_size]`, with zeros on padding."""
        vectors: Tensor = self(tokens.ids)
        return vectors * tokens.mask[..., None]

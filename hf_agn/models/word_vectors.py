"""The table of word vectors under every network that has no encoder."""

from torch import Tensor, nn

from .backbones import VECTOR_SCALE
from .configuration_base import BaseConfig
from .window import Tokens


class Mark(nn.Embedding):
    """A learnt vector that is added to the tokens of a pair's second text."""

    def reset_parameters(self) -> None:
        """Draw a random vector at the scale of the word vectors."""
        nn.init.normal_(self.weight, std=VECTOR_SCALE)


class WordVectors(nn.Embedding):
    """An embedding table with dropout, an optional narrowing projection, and a mark for pairs."""

    def __init__(self, config: BaseConfig) -> None:
        super().__init__(config.vocab_size, config.embedding_size)
        self.dropout = nn.Dropout(config.embedding_dropout)
        sizes = config.embedding_size, config.narrowed_size
        self.narrowing = nn.Linear(*sizes, bias=False) if config.narrowed_size else None
        # Without an encoder's segments, this is how a network can tell a pair's texts apart.
        marked = config.marks_second_text
        self.second_text = Mark(1, config.vector_size) if marked else None

    def reset_parameters(self) -> None:
        """Fill the table with random normal vectors, at the scale that pretrained ones get too."""
        nn.init.normal_(self.weight, std=VECTOR_SCALE)

    def forward(self, input: Tensor) -> Tensor:
        """Return these token ids' vectors, after dropout and any projection to a smaller size."""
        vectors: Tensor = self.dropout(super().forward(input))
        return vectors if self.narrowing is None else self.narrowing(vectors)

    def fold(self, config: BaseConfig) -> None:
        """Multiply the table by its learnt projection to a smaller size, and drop the projection.

        `config` is updated to match. In eval mode the output stays the same, and the table takes
        less room. A table without such a projection is left as it is.
        """
        if self.narrowing is not None:
            self.weight = nn.Parameter(self.narrowing(self.weight).detach())
            self.embedding_dim = config.embedding_size = config.narrowed_size
            self.narrowing = None
            config.narrowed_size = 0

    def marked(self, vectors: Tensor, second: Tensor | None) -> Tensor:
        """Return `vectors` with a learnt segment vector added on the second text of a pair.

        `second` is True on that text's tokens. A model without such a vector adds nothing.
        """
        if self.second_text is None or second is None:
            return vectors
        return vectors + second[..., None] * self.second_text.weight[0]

    def embed(self, tokens: Tokens) -> Tensor:
        """Return a batch's word vectors, `[batch, width, vector_size]`, with zeros on padding."""
        return self.marked(self(tokens.ids), tokens.second) * tokens.mask[..., None]

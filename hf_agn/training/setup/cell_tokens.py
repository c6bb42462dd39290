"""Giving a new model and its tokenizer a token for each known value of the feature columns."""

from collections.abc import Sequence
from typing import cast

import torch
from tokenizers import AddedToken
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from hf_agn.data.labels import in_words
from hf_agn.models.backbones import vocabulary_digest
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.task.features import Feature


def _starting_vectors(table: Tensor, pieces: list[list[int]]) -> Tensor:
    """Return a vector for each new token: the mean of its words' rows in `table`, plus noise.

    The noise tells apart values whose words are alike or unknown, such as ranges of numbers. It is
    as large as the mean, and the sum is as long as a usual row.
    """
    means = torch.stack([table[ids].sum(0) for ids in pieces])
    noise = torch.randn_like(means)
    mixed = nn.functional.normalize(means) + nn.functional.normalize(noise)
    vectors: Tensor = nn.functional.normalize(mixed) * table.norm(dim=1).median()
    return vectors


@torch.no_grad()
def add_cell_tokens(
    model: BaseClassifier, tokenizer: PreTrainedTokenizerBase, features: Sequence[Feature]
) -> None:
    """Add the features' tokens to the tokenizer, and their vectors to the model, in place.

    A token that the tokenizer has already, as a teacher's does, keeps its vector.
    """
    vocabulary = tokenizer.get_vocab()
    words = {
        token: in_words(f"{feature.name} {value}")
        for feature in features
        for token, value in zip(feature.tokens, feature.values, strict=True)
        if token not in vocabulary
    }
    if not words:
        return
    pieces = tokenizer(list(words.values()), add_special_tokens=False)["input_ids"]
    # Found before normalising, so that no other spelling in a user's text can become one.
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in words])
    ids = cast(list[int], tokenizer.convert_tokens_to_ids(list(words)))
    config = model.config
    config.vocab_size = max(config.vocab_size, max(ids) + 1)
    config.vocabulary_digest = vocabulary_digest(tokenizer)
    embeddings = cast(nn.Embedding, model.get_input_embeddings())
    added = max(config.vocab_size - len(embeddings.weight), 0)
    table = nn.functional.pad(embeddings.weight, (0, 0, 0, added))
    table[ids] = _starting_vectors(embeddings.weight, pieces)
    embeddings.weight = nn.Parameter(table, embeddings.weight.requires_grad)
    embeddings.num_embeddings = len(table)
    if (encoder_config := getattr(config, "encoder_config", None)) is not None:
        encoder_config.vocab_size = len(table)
    if model.term_statistics is not None:
        model.term_statistics.table.vocabulary_digest = config.vocabulary_digest

"""What a model takes from a pretrained tokenizer or encoder: config fields and word vectors."""

import hashlib
import json
import os
import re
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerBase

from .setting import Fields

RANDOM_VECTORS = "random"
# The spread of word vectors at the start of training, whatever their source. Set by hand.
VECTOR_SCALE = 0.25


def vocabulary_digest(tokenizer: PreTrainedTokenizerBase) -> str:
    """Return a short hash of the tokenizer's vocabulary.

    Counts are kept by token id, so they mean something only with the same vocabulary.
    """
    vocabulary = json.dumps(sorted(tokenizer.get_vocab().items()))
    return hashlib.sha256(vocabulary.encode()).hexdigest()[:16]


def saved_tokenizer(source: str | None, digest: str | None) -> PreTrainedTokenizerBase | None:
    """Load the tokenizer saved with a model. Return `None` if it is missing or does not match.

    Args:
        source: The model's folder or Hub id.
        digest: The hash that its vocabulary must have, or `None` to accept any.
    """
    if not source:
        return None
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError, KeyError):
        return None
    return tokenizer if digest in (None, vocabulary_digest(tokenizer)) else None


def _separator_id(tokenizer: PreTrainedTokenizerBase) -> int | None:
    """Return the id of the token that marks the end of a pair's first text, if there is one."""
    pair = tokenizer("a", "a", return_special_tokens_mask=True)
    marks = "".join(map(str, pair["special_tokens_mask"]))
    between = re.search("0(1+)0", marks)
    if between is None:
        return None
    ids: list[int] = pair["input_ids"]
    separator = ids[between.start(1)]
    return None if separator in ids[: between.start(1)] else separator


def tokenizer_settings(tokenizer: PreTrainedTokenizerBase) -> Fields:
    """Return the config fields that follow from a tokenizer, such as `vocab_size`."""
    special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    return {
        "separator_token_id": _separator_id(tokenizer),
        "vocab_size": max(tokenizer.get_vocab().values()) + 1,
        "vocabulary_digest": vocabulary_digest(tokenizer),
        "pad_token_id": tokenizer.pad_token_id,
        "closing_tokens": [*reversed(special), 0].index(0),
    }


def load_encoder(source: str) -> Any:
    """Load a pretrained encoder in 32 bits. No code is fetched: neither its own, nor kernels."""
    return AutoModel.from_pretrained(
        source, dtype=torch.float32, trust_remote_code=False, use_kernels=False
    )


def load_word_vectors(
    source: str | Tensor | None, tokenizer: PreTrainedTokenizerBase
) -> Tensor | None:
    """Return a vector for each token id, or `None` if they are to be random.

    Args:
        source: The vectors themselves, an encoder's id or folder, or `"random"`. With `None`, they
            come from the model that the tokenizer was loaded from, if there is one.
        tokenizer: The tokenizer whose ids index the vectors.
    """
    if isinstance(source, Tensor):
        return source
    if source is None:
        source = str(tokenizer.name_or_path)
        if os.path.isdir(source) and not os.path.exists(os.path.join(source, "config.json")):
            return None
    if source in ("", RANDOM_VECTORS):
        return None
    vectors: Tensor = load_encoder(source).get_input_embeddings().weight.detach()
    return vectors


def reduce_vectors(vectors: Tensor, size: int) -> Tensor:
    """Centre word vectors, and reduce them to at most `size` dimensions by PCA.

    The result is scaled to the standard deviation that random word vectors start with. Rows of
    zeros stand for words without a vector, and stay zero.
    """
    known = vectors.any(dim=1, keepdim=True)
    centred = (vectors.float() - vectors.float().sum(0) / known.sum().clamp(min=1)) * known
    if size < centred.shape[1]:
        _, directions = torch.linalg.eigh((centred.T @ centred).double())
        centred = centred @ directions[:, -size:].float()
    spread = (centred.square().mean(1).sum() / known.sum().clamp(min=1)).sqrt()
    return centred * (VECTOR_SCALE / spread.clamp(min=1e-12))


def prompt_settings(tokenizer: PreTrainedTokenizerBase, prompt: str | None) -> Fields:
    """Return the config fields that make an encoder read `prompt` before each text."""
    if prompt is None:
        return {}
    special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    ids = tokenizer(prompt.rstrip(" "), add_special_tokens=False)["input_ids"]
    return {"prompt_token_ids": ids or None, "prompt_start": special.index(0)}

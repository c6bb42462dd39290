"""Trying one candidate encoder or set of word vectors, frozen, on a sample of the rows."""

from typing import NamedTuple, cast

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedTokenizerBase
from transformers.initialization import no_init_weights

from hf_agn.models.backbones import load_word_vectors
from hf_agn.models.modeling_agn import AGNForSequenceClassification
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.task import halves
from hf_agn.tokenization.encoding import encode
from hf_agn.tokenization.languages import foreign_share
from hf_agn.training.choice.blocks import BlockReader, WindowShape
from hf_agn.training.choice.depth import features_by_depth
from hf_agn.training.choice.estimate import Sample, estimate_accuracy
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.hardware import cpu_precision
from hf_agn.training.setup.backbone import load_tokenizer
from hf_agn.training.setup.conventions import prompt_and_pooling
from hf_agn.utils.devices import choose_device

# It bounds the time of a trial, and was set by hand.
TOKENS_READ = 128


class Trial(NamedTuple):
    """A candidate's estimated accuracy, its cost, and the share of texts that are foreign to it."""

    name: str
    estimate: float
    cost: int  # the weights that each token passes through
    foreign_share: float
    reader: BlockReader | None = None  # of long texts
    foreign_unlabelled: float = 0.0  # that share among the unlabelled texts
    by_depth: dict[int, np.ndarray] | None = None  # its features if cut to each depth


def frozen_encoder(
    name: str, recipe: Recipe, window: int
) -> tuple[BaseClassifier, PreTrainedTokenizerBase]:
    """Load an encoder with its own prompt and pooling, to read `window` tokens of a text."""
    tokenizer = load_tokenizer(name)
    reading = prompt_and_pooling(recipe, name)
    with no_init_weights():  # Only the encoder is used, and it gets the pretrained weights.
        model = AGNForSequenceClassification.from_backbone(
            name, tokenizer, fusion="none", max_tokens=window, **reading
        )
    torch.nn.Module.to(model, choose_device(recipe.device))
    return model.eval(), tokenizer


def block_reader(name: str, sample: Sample, recipe: Recipe) -> BlockReader:
    """Load an encoder, and return what gives its features for any window of the sample's texts."""
    texts = [halves(text)[0] for text in sample.texts]
    return BlockReader(*frozen_encoder(name, recipe, TOKENS_READ), texts, recipe)


@torch.no_grad()
def try_encoder(name: str, sample: Sample, recipe: Recipe, by_blocks: bool = False) -> Trial:
    """Estimate the accuracy of a linear probe on an encoder's pooled features.

    It reads a text's first 128 tokens. With `by_blocks` it reads 64 at each end, and the result
    keeps what was read, for choosing a window.
    """
    reader = None
    by_depth = None
    if by_blocks:
        reader = block_reader(name, sample, recipe)
        model = reader.model
        tokenizer = reader.tokenizer
        features = reader.features(WindowShape(TOKENS_READ, TOKENS_READ // 2))
    else:
        window = min(recipe.architecture["max_tokens"], TOKENS_READ)
        model, tokenizer = frozen_encoder(name, recipe, window)
        rows = Dataset.from_dict(encode(sample.texts, tokenizer, model.config))
        with cpu_precision(recipe):
            by_depth = features_by_depth(model, rows)
        features = by_depth[max(by_depth)]
    return Trial(
        name,
        estimate_accuracy(features, sample.targets),
        model.num_parameters(exclude_embeddings=True),
        foreign_share((halves(text)[0] for text in sample.texts), tokenizer),
        reader,
        foreign_share(sample.unlabelled, tokenizer),
        by_depth,
    )


def try_word_vectors(name: str, sample: Sample, recipe: Recipe) -> Trial:
    """Estimate the accuracy of a linear probe on the mean of each text's word vectors."""
    tokenizer = load_tokenizer(name)
    table = cast(Tensor, load_word_vectors(name, tokenizer))
    texts = [" ".join(halves(text)) for text in sample.texts]
    encoded = tokenizer(texts, truncation=True, max_length=TOKENS_READ)["input_ids"]
    features = torch.stack([table[ids].sum(0) / max(len(ids), 1) for ids in encoded])
    estimate = estimate_accuracy(features.numpy(), sample.targets)
    of_rows = foreign_share(texts, tokenizer)
    return Trial(name, estimate, 1, of_rows, None, foreign_share(sample.unlabelled, tokenizer))

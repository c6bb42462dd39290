"""Turning a corpus and a backbone into a model and rows that are ready for the `Trainer`."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from datasets import Dataset, concatenate_datasets
from transformers import PreTrainedTokenizerBase

from hf_agn.data.stored_rows import GROUP
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.adding import add_counts
from hf_agn.statistics.counting import count_terms
from hf_agn.statistics.map_step import attach_statistics, fit_statistics
from hf_agn.tokenization.encoding import for_the_network, tokenize_rows
from hf_agn.tokenization.stored_states import STATES
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.corpus import Corpus
from hf_agn.training.loop.hardware import cpu_precision, on_device
from hf_agn.training.setup.backbone import Backbone
from hf_agn.training.setup.frozen_layers import working_copy
from hf_agn.training.setup.head_start import (
    damp_gate,
    give_head_start,
    has_head_start,
    head_scale,
)
from hf_agn.training.setup.label_balance import balance_labels

# Beside guesses, the labelled rows are repeated until they are half as many, up to this often.
# Set by hand.
MOST_COPIES = 4


class TokenizedRows(NamedTuple):
    """The tokenized splits that a model is trained with."""

    train: Dataset
    validation: Dataset  # may be empty
    extra: Dataset | None = None  # counted, but not trained on
    unlabelled: Dataset | None = None
    guessed: Dataset | None = None  # some of those with guessed labels, to train on
    counts_guesses: bool = False  # whether they are counted too


@dataclass(frozen=True)
class TrainingData:
    """A model whose statistics are fitted, and its tokenized rows."""

    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    train: Dataset  # for the network, with statistics attached
    labelled: Dataset  # the counted rows, for the linear path, with plain labels
    validation: Dataset  # Without any, the last epoch is kept, and is not calibrated.
    gate_scale: float = 1.0  # multiplies the gate's learning rate


def _fit_or_add_statistics(
    model: BaseClassifier, train: Dataset, extra: Dataset | None, recipe: Recipe
) -> None:
    """Fit a new model's counts and V-Net, or add the rows to a trained model's counts."""
    statistics = model.term_statistics
    workers = recipe.statistics.num_proc
    if statistics is None:
        return
    if statistics.vnet.is_fitted:
        add_counts(model, train, workers)
        return
    more = None if extra is None else count_terms(model.config, extra, num_proc=workers)
    fit_statistics(
        model,
        train,
        seed=recipe.loop.seed,
        group_column=GROUP,
        extra_counts=more,
        shuffled_counts=recipe.statistics.shuffled_counts,
        num_proc=workers,
    )


def tokenize_corpus(corpus: Corpus, backbone: Backbone) -> TokenizedRows:
    """Tokenize the training and validation rows, and any rows that only add to the counts."""
    tokenize = partial(tokenize_rows, tokenizer=backbone.tokenizer, config=backbone.model.config)
    extra = None if corpus.extra is None else tokenize(corpus.extra)
    return TokenizedRows(tokenize(corpus.train), tokenize(corpus.validation), extra)


def prepare(rows: TokenizedRows, backbone: Backbone, recipe: Recipe) -> TrainingData:
    """Return a copy of the backbone's model that is ready to train, with its rows.

    The counts are fitted, and each training row gets its statistics. An untrained model also gets
    its label weights and, where that applies, its head start.
    """
    model = working_copy(backbone.model)
    tokenizer = backbone.tokenizer
    guessed = rows.guessed or None
    learnt = rows.train
    if guessed is not None:
        learnt = concatenate_datasets(list(filter(None, (rows.train, guessed))))
    train = learnt if rows.counts_guesses else rows.train  # the rows that are counted
    _fit_or_add_statistics(model, train, rows.extra, recipe)
    attach = partial(
        attach_statistics, model, group_column=GROUP, num_proc=recipe.statistics.num_proc
    )
    attached = for_the_network(attach(train))
    if guessed is not None:
        if not rows.counts_guesses:
            uncounted = for_the_network(attach(guessed, out_of_fold=False))
            attached = concatenate_datasets([attached, uncounted])
        copies = min(math.ceil(len(guessed) / 2 / max(len(rows.train), 1)), MOST_COPIES)
        attached = attached.select(
            [*range(len(learnt)), *list(range(len(rows.train))) * (copies - 1)]
        )

    model.calibration.reset_parameters()
    if backbone.is_trained:
        return TrainingData(model, tokenizer, attached, train, rows.validation)
    balance_labels(model, learnt, recipe.loop)
    scale = head_scale(recipe, model.config, len(learnt))
    if has_head_start(recipe, model.config.kind):
        if recipe.backbone.trained_layers == 0:
            damp_gate(model)
        with on_device(model, recipe), cpu_precision(recipe, STATES in train.column_names):
            give_head_start(
                model, learnt, recipe.loop.seed, tokenizer, recipe.head.label_name_weight, scale
            )
    return TrainingData(model, tokenizer, attached, train, rows.validation, scale)

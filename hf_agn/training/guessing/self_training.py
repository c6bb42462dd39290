"""Self-training: learning from unlabelled texts, under the model's most confident pseudo-labels."""

import math
import uuid
from dataclasses import replace

import numpy as np
import pyarrow
import torch
from datasets import Dataset, concatenate_datasets
from scipy.special import softmax

from hf_agn.data.sampling import sample_rows
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.statistics.label_means import pooled_features
from hf_agn.statistics.map_step import attach_statistics
from hf_agn.statistics.probes import Scaling, fit_logistic
from hf_agn.task import Task, Text
from hf_agn.tokenization.batches import labels_of, token_columns
from hf_agn.tokenization.encoding import encode, lengths_of
from hf_agn.tokenization.stored_states import STATES
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.hardware import cpu_precision
from hf_agn.training.prepare import TokenizedRows, TrainingData, prepare
from hf_agn.training.run import Run
from hf_agn.training.setup.backbone import Backbone
from hf_agn.training.setup.head_start import has_head_start, set_classifier

# These numbers were all set by hand. docs/methods/benchmarks.md gives their gain.
MOST_TEXTS = 4000
# The share of each label's pseudo-labels that each round keeps.
SHARES = (0.3, 0.5, 0.7)
# The weight of a pseudo-labelled text, where a labelled row has 1.
GUESS_WEIGHT = 0.3
# The labelled rows are repeated until they are at least this share of what the network sees.
LABELLED_SHARE = 0.2


def tokenize_unlabelled(texts: list[Text], backbone: Backbone) -> Dataset:
    """Tokenize texts into a dataset in memory, with their lengths and no labels."""
    columns = encode(texts, backbone.tokenizer, backbone.model.config)
    table = pyarrow.table({**columns, "length": list(map(len, columns["input_ids"]))})
    return Dataset(table, fingerprint=uuid.uuid4().hex)


def most_confident(guesses: np.ndarray, confidence: np.ndarray, share: float) -> np.ndarray:
    """Return the numbers of the most confident rows of each predicted label, ascending.

    Each label keeps the same share, so that easy labels crowd out no other.

    Args:
        guesses: Each row's predicted label id, or its zeros and ones.
        confidence: A score for each row.
        share: The share to keep.
    """
    kinds = np.unique(guesses, axis=0, return_inverse=True)[1].ravel()
    ranked = np.lexsort((-confidence, kinds))
    place = np.arange(len(ranked)) - np.searchsorted(kinds[ranked], kinds[ranked])
    return np.sort(ranked[place < np.rint(share * np.bincount(kinds)[kinds[ranked]])])


@torch.no_grad()
def _refit_classifier(data: TrainingData, unlabelled: Dataset, seed: int) -> int:
    """Refit the model's output layer in place, on labelled rows and pseudo-labelled texts.

    It is a logistic regression on frozen features. Each of three rounds labels the unlabelled texts
    anew, and learns from a larger share of the most confident.

    Returns:
        How many pseudo-labelled texts the last round learnt from.
    """
    model = data.model
    order = sample_rows(len(data.labelled), seed, MOST_TEXTS)
    rows = data.labelled.select(np.sort(order), keep_in_memory=True)
    known = pooled_features(model, rows)
    labels = labels_of(rows, model.config).numpy()
    if len(np.unique(labels)) < 2:
        return 0
    others = pooled_features(model, unlabelled)
    weights, bias = (
        part.detach().numpy() for part in model.get_submodule("classifier.output").parameters()
    )
    logits = (others @ weights.T + bias) / data.gate_scale
    scaling = Scaling.of(known)
    known = scaling.apply(known)
    others = scaling.apply(others)
    for share in SHARES:
        guesses = logits.argmax(1)
        kept = most_confident(guesses, softmax(logits, 1).max(1), share)
        weights, bias = fit_logistic(
            np.concatenate([known, others[kept]]),
            np.concatenate([labels, guesses[kept]]),
            logits.shape[1],
            np.repeat([1, GUESS_WEIGHT], [len(known), len(kept)]),
        )
        logits = others @ weights.T + bias
    set_classifier(
        model, data.gate_scale * weights / scaling.spread, data.gate_scale * bias, scaling.centre
    )
    return len(kept)


def _with_guesses(
    data: TrainingData, unlabelled: Dataset, scores: np.ndarray, task: Task
) -> TrainingData:
    """Add the most confident pseudo-labelled texts to the rows that the network trains on.

    The counts and the linear path hold true labels alone.

    Args:
        data: The prepared model and its rows.
        unlabelled: Tokenized texts.
        scores: A first model's scores for them.
        task: That model's task, which turns scores into labels.
    """
    answers = task.answers(scores, lengths_of(unlabelled))
    kept = most_confident(answers.predicted, answers.confidence, SHARES[-1])
    if len(kept) == 0:
        return data
    predicted = answers.predicted[kept].astype(int)
    labels = task.kind.targets(predicted)
    guessed = unlabelled.select(kept).add_column("labels", labels.tolist())
    guessed = attach_statistics(data.model, guessed, out_of_fold=False)
    guessed = guessed.select_columns(data.train.column_names).cast(data.train.features)
    copies = math.ceil(LABELLED_SHARE / (1 - LABELLED_SHARE) * len(guessed) / len(data.train))
    train = concatenate_datasets([data.train] * copies + [guessed])
    return replace(data, train=train, guessed_rows=len(guessed))


def prepare_with_guesses(
    run: Run, rows: TokenizedRows, backbone: Backbone, recipe: Recipe
) -> TrainingData:
    """Return a model that is ready to train, and its rows, pseudo-labelling any unlabelled texts.

    The model's counts are fitted and its classifier is initialised. If there are unlabelled texts,
    a classifier with a head start is then refitted with them. Without a head start, a first model
    is trained to label them, and the most confident join the training rows.
    """
    data = prepare(rows, backbone, recipe)
    if not rows.unlabelled:
        return data
    if has_head_start(recipe, data.model.config.kind):
        with cpu_precision(recipe, STATES in rows.unlabelled.column_names):
            guessed = _refit_classifier(data, rows.unlabelled, recipe.loop.seed)
        return replace(data, guessed_rows=guessed)
    first = run.try_out(data, recipe)
    scorer = TorchScorer(first.model, first.tokenizer)
    tokens = rows.unlabelled.select_columns(token_columns(rows.unlabelled))[:]
    return _with_guesses(data, rows.unlabelled, scorer.answer_tokens(tokens).scores, scorer.task)

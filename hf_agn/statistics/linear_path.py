"""Fitting the linear path: an SVM on terms, scaled by how much their counts differ by label."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from transformers import PreTrainedTokenizerBase

from hf_agn.data.sampling import sample_rows
from hf_agn.errors import InputError
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import CountTable
from hf_agn.models.kinds import ModelKind
from hf_agn.models.linear_path import LinearPath
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import storable
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS, term_keys
from hf_agn.models.window import counted_tokens
from hf_agn.statistics.counting import count_terms
from hf_agn.statistics.map_step import statistics_of
from hf_agn.statistics.probes import fit_svm
from hf_agn.task.features import CELL_TOKEN
from hf_agn.tokenization.batches import (
    TOKENS_PER_BATCH,
    Numbers,
    as_multi_hot,
    labelled_batches,
    pad_texts,
    unpadded_texts,
)
from hf_agn.tokenization.lengths import group_by_length

FIRST_TOKEN_KEY = TERM_KINDS["token"] * KIND_STRIDE
# The SVM's `C`. This and the numbers below were set by hand.
COST = 0.5
# With `distinct_terms`. It was chosen by cross-validation on the training rows of four long sets.
COST_OF_DISTINCT_TERMS = 2.0
# A token has many character n-grams, so each counts for less than a term.
SPELLING_WEIGHT = 1 / 3
# A feature column's cell, against a usual text's norm. It was chosen by cross-validation on the
# training rows of two sets.
CELL_WEIGHT = 0.3
# The path's weight until calibration has fitted one.
USUAL_TRUST = 0.5
# Bounds on the saved weights, and on the sample of rows that they are learnt from.
MAX_WEIGHTS = 3_000_000
MAX_TOKENS = 1_000_000
MAX_TOKENS_OF_LONG_TEXTS = 4_000_000
MAX_TOKENS_TIMES_LABELS = 50_000_000


class Sample(NamedTuple):
    """The rows that the SVM is fitted to, as bags of terms."""

    keys: np.ndarray  # [terms], ascending
    counts: sparse.csr_matrix  # [rows, terms]
    multi_hot: np.ndarray  # [rows, labels]


class TermWeights(NamedTuple):
    """The contents of a `LinearPath` as NumPy arrays, with its weights not quantised."""

    keys: np.ndarray
    weights: np.ndarray  # [terms, labels]
    squares: np.ndarray
    bias: np.ndarray
    trust: float

    @classmethod
    def of(cls, path: LinearPath) -> "TermWeights":
        """Return a linear path's contents as NumPy arrays, with its integer weights as floats."""
        parts = path.keys, path.weights * path.unit.float(), path.squares.float(), path.bias.float()
        keys, weights, squares, bias = (part.cpu().numpy() for part in parts)
        return cls(keys, weights, squares, bias, float(path.trust))

    def as_path(self) -> LinearPath:
        """Return these arrays as a model's linear path, sorted by term and rounded to 16 bits."""
        order = np.argsort(self.keys)
        unit = max(abs(self.weights).max(), 1e-12) / np.iinfo(np.int16).max
        found = {"keys": self.keys[order], "weights": (self.weights[order] / unit).round()}
        found |= {"squares": self.squares[order], "bias": self.bias}
        found |= {"unit": np.array([unit]), "trust": np.array([self.trust])}
        path = LinearPath(*self.weights.shape)
        path.load_state_dict({name: torch.tensor(values) for name, values in found.items()})
        return path


def term_matrix(
    config: BaseConfig, texts: Sequence[Numbers]
) -> tuple[np.ndarray, sparse.csr_matrix]:
    """Return the ascending keys of tokenized texts' terms, and their `[texts, terms]` counts."""
    keys = []
    owners = []
    lengths = [min(len(text), config.token_limit) for text in texts]
    for group in group_by_length(lengths, TOKENS_PER_BATCH):
        tokens = counted_tokens(config, *pad_texts([texts[row] for row in group]))
        keys.append(term_keys(tokens.ids, config.term_kinds)[tokens.mask].flatten().numpy())
        owners.append(np.repeat(group, tokens.mask.sum(1).numpy() * len(config.term_kinds)))
    found, columns = np.unique(np.concatenate(keys), return_inverse=True)
    cells = np.ones(len(columns)), (np.concatenate(owners), columns)
    counts = sparse.csr_matrix(cells, (len(texts), len(found)))
    return found, counts.sign() if config.distinct_terms else counts


def _sample(config: BaseConfig, dataset: Dataset, seed: int) -> Sample:
    """Return the term keys, term counts and labels of random rows, to fit the linear path on.

    Rows are drawn until a budget of tokens is spent, which is smaller where labels are many.
    """
    labels = len(config.label_names)
    most = MAX_TOKENS_OF_LONG_TEXTS if config.distinct_terms else MAX_TOKENS
    room = min(most, MAX_TOKENS_TIMES_LABELS // labels)
    order = sample_rows(len(dataset), seed, room)
    kept = []
    multi_hot = []
    for batch, targets in labelled_batches(dataset.select(order, keep_in_memory=True), config):
        texts = unpadded_texts(batch)
        lengths = np.array([min(len(text), config.token_limit) for text in texts])
        lengths = lengths[: np.searchsorted(lengths.cumsum(), room) + 1]
        kept += texts[: len(lengths)]
        multi_hot.append(as_multi_hot(config, targets[: len(lengths)]))
        room -= lengths.sum()
        if room <= 0:
            break
    return Sample(*term_matrix(config, kept), np.concatenate(multi_hot))


def _within_table(sample: Sample, table: CountTable, kind: ModelKind) -> Sample:
    """Return the sampled training rows with only the terms and labels that `table` stores.

    A single-label row whose label is not stored is dropped. A weight reveals a term and its label
    as a count does, so the same rule of privacy applies.
    """
    multi_hot = (
        sample.multi_hot & (table.label_totals[: sample.multi_hot.shape[1]] > 0).cpu().numpy()
    )
    rows = np.flatnonzero(multi_hot.any(1)) if kind.is_exclusive else np.arange(len(multi_hot))
    stored = np.isin(sample.keys, table.keys.cpu().numpy())
    return Sample(sample.keys[stored], sample.counts[rows][:, stored], multi_hot[rows])


def _commonest(sample: Sample) -> Sample:
    """Return the sampled training rows with only their most frequent terms.

    As many stay as fit the linear path's limit on weights, at one for each term and label.
    """
    totals = np.ravel(sample.counts.sum(0))
    ranked = np.argsort(-totals, kind="stable")[: max(MAX_WEIGHTS // sample.multi_hot.shape[1], 1)]
    kept = np.sort(ranked[totals[ranked] > 0])
    return Sample(sample.keys[kept], sample.counts[:, kept], sample.multi_hot)


def _importance(counts: sparse.csr_matrix, multi_hot: np.ndarray) -> np.ndarray:
    """Return a weight for each term, higher if it is rare and tells the labels apart.

    It is the term's IDF, times the root of the range, over labels, of its smoothed log frequency.
    `counts` is `[rows, terms]`, and `multi_hot` is `[rows, labels]`.
    """
    present = (counts > 0).astype(np.float32).T.tocsr()
    rows = np.ravel(present.sum(1))
    spread = np.zeros(len(rows))
    columns = multi_hot if multi_hot.shape[1] > 1 else np.hstack([multi_hot, ~multi_hot])
    sizes = np.ravel(present.sum(0)) @ columns + len(rows)
    step = max(MAX_WEIGHTS // columns.shape[1], 1)
    for start in range(0, len(rows), step):
        by_label = (present[start : start + step] @ sparse.csr_matrix(columns)).toarray()
        spread[start : start + step] = np.ptp(np.log((by_label + 1) / sizes), axis=1)
    importance: np.ndarray = (np.log((1 + len(multi_hot)) / (1 + rows)) + 1) * np.sqrt(spread)
    return importance


def _cell_ids(tokenizer: PreTrainedTokenizerBase | None) -> list[int]:
    """Return the ids of the tokens that stand for the values of feature columns."""
    added = {} if tokenizer is None else tokenizer.added_tokens_decoder
    return [index for index, token in added.items() if CELL_TOKEN.fullmatch(token.content)]


def _with_heavy_cells(
    features: sparse.csr_matrix, sample: Sample, cell_ids: list[int]
) -> sparse.csr_matrix:
    """Scale up the features of cells, so that each weighs a fixed share of a usual text.

    As one term among hundreds, a cell could get only a small weight from the SVM.

    Args:
        features: Each term's features, the sample's terms first.
        sample: The rows.
        cell_ids: The ids of the cells' tokens.
    """
    cells = np.flatnonzero(np.isin(sample.keys - FIRST_TOKEN_KEY, cell_ids))
    if len(cells) == 0:
        return features
    squares = np.ravel(features.power(2).sum(1))
    usual_norm = np.sqrt(np.median(sample.counts @ squares[: len(sample.keys)]))
    factors = np.ones(len(squares))
    factors[cells] = CELL_WEIGHT * usual_norm / np.sqrt(squares[cells]).clip(min=1e-6)
    return (sparse.diags(factors) @ features).tocsr()


@functools.lru_cache(maxsize=1)  # It takes seconds, and each fold of a run has the same vocabulary.
def _character_ngrams(spellings: tuple[str, ...]) -> sparse.csr_matrix:
    """Return which character 2- to 5-grams each spelling has, `[spellings, n-grams]`."""
    grams = CountVectorizer(analyzer="char", ngram_range=(2, 5), binary=True)
    return grams.fit_transform(spellings)


def _spellings(
    tokenizer: PreTrainedTokenizerBase, size: int, seen: np.ndarray
) -> sparse.csr_matrix:
    """Return which character n-grams each token has, as sparse `[size, n-grams]`.

    Args:
        tokenizer: Gives the tokens' spellings.
        size: The number of tokens in the model's vocabulary.
        seen: The ids of the tokens in the sample. Only their n-grams are kept.
    """
    spelled = [""] * size
    special = {*tokenizer.all_special_ids, *_cell_ids(tokenizer)}
    for token, index in tokenizer.get_vocab().items():
        if index not in special and index < size:
            spelled[index] = f"{token[2:]} " if token.startswith("##") else f" {token} "
    grams = _character_ngrams(tuple(spelled))
    return grams[:, np.flatnonzero(grams[seen].getnnz(0))].sorted_indices()


def _features(
    sample: Sample, config: BaseConfig, tokenizer: PreTrainedTokenizerBase | None
) -> tuple[np.ndarray, sparse.csr_matrix]:
    """Return the keys of the linear path's terms, and a sparse row of SVM features for each.

    Each term of the sample has one feature to itself, higher if the term tells labels apart. With a
    tokenizer, a token also has its character n-grams, and tokens that only share n-grams with the
    sample follow the sample's terms.
    """
    keys = sample.keys
    own = sparse.diags(_importance(sample.counts, sample.multi_hot), format="csr")
    is_token = keys // KIND_STRIDE == TERM_KINDS["token"]
    seen = keys[is_token] - FIRST_TOKEN_KEY
    if tokenizer is None or np.isin(seen, tokenizer.all_special_ids + _cell_ids(tokenizer)).all():
        return keys, own
    grams = _spellings(tokenizer, config.vocab_size, seen)
    grams = grams @ sparse.diags(
        _importance(sample.counts[:, is_token] @ grams[seen], sample.multi_hot)
    )
    grams = (grams * SPELLING_WEIGHT).tocsr()
    # A token that training never saw still gets the weights of its n-grams, while there is room.
    unseen = np.setdiff1d(np.flatnonzero(grams.getnnz(1)), seen)
    unseen = unseen[: max(MAX_WEIGHTS // sample.multi_hot.shape[1] - len(keys), 0)]
    blank = sparse.csr_matrix((len(keys) - len(seen), grams.shape[1]))  # Tokens sort before pairs.
    own.resize(len(keys) + len(unseen), len(keys))
    features = sparse.hstack([own, sparse.vstack([grams[seen], blank, grams[unseen]])], "csr")
    return np.concatenate([keys, unseen + FIRST_TOKEN_KEY]), features


def fit_linear_path(
    model: BaseClassifier,
    dataset: Dataset,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    seed: int = 0,
) -> None:
    """Fit a linear SVM on the terms that the model has counted, and set it as the linear path.

    Call it after training and before `calibrate`, which decides how much its scores add to the
    logits. A model that uses no statistics is left as it is.

    Args:
        model: A trained classifier.
        dataset: Its tokenized training rows. A large dataset is sampled.
        tokenizer: With it, tokens that are spelled alike share what is learnt.
        seed: Decides the sample.

    Example:
        >>> trainer.train()
        >>> hf_agn.fit_linear_path(model, train, tokenizer)
        >>> hf_agn.calibrate(model, validation)
    """
    statistics = statistics_of(model)
    if statistics is None:
        return
    if len(dataset) == 0:
        raise InputError("There are no training rows to fit the linear path on.")
    config = model.config
    table = statistics.table
    if not statistics.is_fitted:
        table = storable(count_terms(config, dataset), config)
    sample = _commonest(_within_table(_sample(config, dataset, seed), table, config.kind))
    if len(sample.keys) == 0:
        model.set_linear_path(None)
        return
    keys, features = _features(sample, config, tokenizer)
    if config.feature_columns:
        features = _with_heavy_cells(features, sample, _cell_ids(tokenizer or config.tokenizer))
    squares = np.ravel(features.power(2).sum(1))
    known = len(sample.keys)
    # This norm adds up over terms, so the saved model can work it out from one number for each.
    norms = np.sqrt(sample.counts @ squares[:known]).clip(min=1e-6)
    rows = (sparse.diags(1 / norms) @ sample.counts @ features[:known]).tocsr()
    weights = np.zeros((len(keys), sample.multi_hot.shape[1]))
    bias = np.zeros(sample.multi_hot.shape[1])
    cost = COST_OF_DISTINCT_TERMS if config.distinct_terms else COST
    for label, has_label in enumerate(sample.multi_hot.T):
        learnt, bias[label] = fit_svm(rows, has_label, cost, config.label_weights is not None)
        weights[:, label] = features @ learnt

    model.set_linear_path(TermWeights(keys, weights, squares, bias, USUAL_TRUST).as_path())
    config.has_rare_terms = config.has_rare_terms or not table.texts_checked

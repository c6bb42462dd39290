"""Measuring each label's mean feature, and the covariance that the labels share."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_agn.data.labels import in_words
from hf_agn.data.sampling import sample_rows
from hf_agn.data.stored_rows import SOURCE
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.label_means import LabelMeans
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import MIN_TEXTS, UNKNOWN_GROUP
from hf_agn.models.probe import forget_measurements, has_changed, take_probe
from hf_agn.tokenization.batches import labelled_batches, unpadded_texts
from hf_agn.tokenization.encoding import encode
from hf_agn.tokenization.model_outputs import run_model

# The sample that the means are measured on. Set by hand: more rows would add time, and little
# precision.
SAMPLE_ROWS = 1536
FEWEST_OF_A_LABEL = 16


class LabelSample(NamedTuple):
    """Distinct texts of each label that has enough of them for its mean to reveal none."""

    rows: np.ndarray  # numbers in the dataset; a row with several labels may stand several times
    labels: np.ndarray  # one for each of those
    totals: np.ndarray  # [labels], all the rows of each sampled label


def pooled_features(model: BaseClassifier, rows: Dataset) -> np.ndarray:
    """Return the classifier's input for each tokenized row, `[rows, hidden]`."""
    return run_model(model, rows, ["features"]).features.numpy()


def name_features(model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
    """Return the pooled features of each label's name, read as a text, `[labels, hidden]`."""
    names = list(map(in_words, model.config.label_names))
    return pooled_features(model, Dataset.from_dict(encode(names, tokenizer, model.config)))


def sample_labels(config: BaseConfig, dataset: Dataset, seed: int) -> LabelSample:
    """Draw distinct texts of each label, up to the same number for each, to measure its mean.

    It returns their row numbers, their labels, and each label's number of rows in the dataset. A
    label with fewer than three texts or groups is left out, for privacy.
    """
    num_labels = len(config.label_names)
    each = max(SAMPLE_ROWS // num_labels, FEWEST_OF_A_LABEL)
    order = sample_rows(len(dataset), seed)
    texts: dict[int, dict[bytes, int]] = defaultdict(dict)
    sources: dict[int, set[object]] = defaultdict(set)
    totals = np.zeros(num_labels, np.int64)
    first = 0
    shuffled = dataset.select(order, keep_in_memory=True)
    for batch, labels in labelled_batches(shuffled, config, more=[SOURCE]):
        ids = [row.tobytes() for row in unpadded_texts(batch)]
        for row, label in zip(*map(Tensor.tolist, config.kind.table_cells(labels)), strict=True):
            if label == num_labels:  # the column of all rows
                continue
            totals[label] += 1
            if len(texts[label]) < each and ids[row] not in texts[label]:
                texts[label][ids[row]] = int(order[first + row])
                sources[label].add(batch.get(SOURCE, ids)[row])
        first += len(ids)
    kept = [label for label in texts if len(sources[label] - {UNKNOWN_GROUP}) >= MIN_TEXTS]
    pairs = [(row, label) for label in kept for row in texts[label].values()]
    rows, of_rows = np.array(pairs, np.int64).reshape(-1, 2).T
    return LabelSample(rows, of_rows, totals * np.isin(np.arange(num_labels), kept))


def _blurred_covariance(residuals: np.ndarray) -> np.ndarray:
    """Return the covariance of rows less their label's mean, with small eigenvalues averaged.

    It keeps one direction for every three rows. With all of them, it would reveal each row.
    """
    variances, directions = np.linalg.eigh(residuals.T @ residuals / max(len(residuals), 1))
    if (blurred := len(variances) - len(residuals) // MIN_TEXTS) > 0:
        variances[:blurred] = variances[:blurred].mean()
    return np.asarray((directions * variances) @ directions.T)


def measure_label_means(model: BaseClassifier, dataset: Dataset, seed: int) -> LabelMeans:
    """Return the label means and covariance of a sample of tokenized rows.

    A label with too few texts gets a row count of 0, and a mean of zeros.
    """
    config = model.config
    found = LabelMeans(len(config.label_names), config.hidden_size)
    sample = sample_labels(config, dataset, seed)
    if len(sample.rows) == 0:
        return found
    rows, places = np.unique(sample.rows, return_inverse=True)
    features = pooled_features(model, dataset.select(rows, keep_in_memory=True))[places]
    means = np.zeros(found.means.shape)
    np.add.at(means, sample.labels, features)
    means /= np.bincount(sample.labels, minlength=len(means)).clip(min=1)[:, None]
    found.rows.copy_(torch.from_numpy(sample.totals))
    found.means.copy_(torch.from_numpy(means))
    found.covariance.copy_(torch.from_numpy(_blurred_covariance(features - means[sample.labels])))
    return found


def merged_means(first: LabelMeans, second: LabelMeans) -> LabelMeans:
    """Return the means and covariance of two sets of rows together.

    A label that has no rows in either keeps its mean in `first`.
    """
    total = LabelMeans(*first.means.shape)
    rows = first.rows.cpu()
    more = second.rows.cpu()
    total.rows.copy_(rows + more)
    share = more / total.rows.clamp(min=1)
    total.means.copy_(first.means.cpu().float().lerp(second.means, share[:, None]))
    overall = float(more.sum() / total.rows.sum().clamp(min=1))
    total.covariance.copy_(first.covariance.cpu().float().lerp(second.covariance, overall))
    return total


def fit_label_means(
    model: BaseClassifier, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, *, seed: int = 0
) -> None:
    """Store each label's mean feature in the model, for its familiarity and for `update`.

    Call it after training and before `calibrate`. A label with fewer than three texts gets the
    features of its name, since its mean would give them away.

    Args:
        model: A trained classifier.
        dataset: Its tokenized training rows. A large dataset is sampled.
        tokenizer: The model's tokenizer.
        seed: Decides the sample.

    Example:
        >>> trainer.train()
        >>> hf_agn.fit_label_means(model, train, tokenizer)
        >>> hf_agn.calibrate(model, validation)
    """
    if has_changed(model):
        forget_measurements(model)
    found = measure_label_means(model, dataset, seed)
    if not found.rows.all():
        found.means[found.rows == 0] = torch.from_numpy(name_features(model, tokenizer))[
            found.rows == 0
        ]
    model.set_label_means(found if found.rows.any() else None)
    model.config.probe = take_probe(model)

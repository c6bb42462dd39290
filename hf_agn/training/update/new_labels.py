"""Teaching a model a label from its name, its description and whatever rows it has.

The label starts as a mix of the old labels that its texts are taken for. It then gains on those
wherever a text is nearer to its own mean feature, and to its own terms, than to theirs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset

from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.label_means import LabelMeans, whitening
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.label_means import in_words, pooled_features
from hf_agn.statistics.linear_path import term_matrix
from hf_agn.task import Text
from hf_agn.tokenization.encoding import encode
from hf_agn.training.update.readout import (
    add_to_classifier,
    add_to_linear_path,
    counts_in_path,
    counts_under_labels,
    has_linear_classifier,
    open_linear_path,
)

# In logits. An encoder's features know more of a label that they were not trained on.
WEIGHT_OF_FEATURES, WEIGHT_OF_ENCODER_FEATURES, WEIGHT_OF_TERMS = 3.0, 10.0, 9.0


class NewLabel(NamedTuple):
    place: int
    wordings: list[str]  # its name and description
    likeness: np.ndarray  # a weight for each old label, summing to 1


def new_label(
    source: TorchScorer, place: int, name: str, description: str, texts: Sequence[Text]
) -> NewLabel:
    wordings = list(filter(None, [in_words(name), description])) or [name]
    labels = len(source.task.labels)
    if source.task.multi_label:  # There it does not compete with the labels that it is like.
        return NewLabel(place, wordings, np.full(labels, 1 / labels))
    return NewLabel(place, wordings, source.answer([*wordings, *texts]).scores.mean(0))


def _by_features(
    model: BaseClassifier, means: LabelMeans, places: list[int], mix: np.ndarray
) -> None:
    """Add each label's gain in squared Mahalanobis distance, which is linear in the features."""
    matrix = whitening(means.covariance).double().numpy()
    usual = max(np.trace(matrix.T @ means.covariance.cpu().double().numpy() @ matrix), 1.0)
    weight = WEIGHT_OF_ENCODER_FEATURES if model.config.network == "encoder" else WEIGHT_OF_FEATURES
    centres = means.means.cpu().double().numpy() @ matrix
    slopes, offsets = 2 * centres @ matrix.T, -np.square(centres).sum(1)
    weights, bias = np.zeros_like(slopes), np.zeros_like(offsets)
    weights[places], bias[places] = slopes[places] - mix @ slopes, offsets[places] - mix @ offsets
    add_to_classifier(model, weight / usual * weights, weight / usual * bias)


def _by_terms(
    model: BaseClassifier, wordings: list[list[list[int]]], places: list[int], mix: np.ndarray
) -> None:
    """Add each label's gain in the cosine between a text's terms and the label's counts."""
    assert model.term_statistics is not None
    entries = model.term_statistics.table.entries()
    counted = entries.keys.numpy()[np.isin(entries.labels, places)]
    named = term_matrix(model.config, [ids for own in wordings for ids in own])[0]
    path = open_linear_path(model, np.union1d(counted, named))
    counts = counts_under_labels(model, path.keys)
    for place, own in zip(places, wordings, strict=True):
        counts[:, place] += np.ravel(counts_in_path(model, path, own).sum(0))
    importance = np.sqrt(path.squares)[:, None]
    centres = counts * importance / np.linalg.norm(counts * importance, axis=0).clip(min=1e-9)
    change = np.zeros_like(centres)
    change[:, places] = WEIGHT_OF_TERMS * importance * (centres[:, places] - centres @ mix.T)
    add_to_linear_path(model, path, change)


def teach_labels(
    scorer: TorchScorer, labels: list[NewLabel], mix: np.ndarray, means: LabelMeans | None
) -> None:
    """`mix` is `[new, all labels]`. The `means` have the rows already, and get the wordings."""
    model, places = scorer.model, [label.place for label in labels]
    encoded = [encode(label.wordings, scorer.tokenizer, model.config) for label in labels]
    if means is not None:
        for place, wordings in zip(places, encoded, strict=True):
            features = torch.from_numpy(pooled_features(model, Dataset.from_dict(wordings)))
            share = len(features) / (len(features) + int(means.rows[place]))
            means.means[place].lerp_(features.mean(0).to(means.means), share)
        if has_linear_classifier(model):
            _by_features(model, means, places, mix)
    if model.term_statistics is not None:
        _by_terms(model, [wordings["input_ids"] for wordings in encoded], places, mix)

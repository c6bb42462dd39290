"""The head start: initialising the classifier as a linear probe on the pretrained features."""

import numpy as np
import torch
from datasets import Dataset
from scipy.special import log_softmax
from transformers import PreTrainedTokenizerBase

from hf_agn.data.sampling import sample_rows
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.gate import AdaptiveGate
from hf_agn.models.kinds import ModelKind
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.label_means import name_features, pooled_features
from hf_agn.statistics.probes import Scaling, fit_logistic
from hf_agn.task import Kind
from hf_agn.tokenization.batches import label_column, labels_of
from hf_agn.training.config.recipe import Recipe

# The probe's sample. These numbers were all set by hand.
SAMPLE_ROWS = 1024
ROWS_PER_LABEL = 8
# The more labels, the less sure of its rows the regression is, and the less it needs scaling.
LABELS_FOR_FULL_SCALE = 50
# Multiplies the gate's first weights, where the encoder stays frozen.
GATE_DAMPING = 0.01


def has_head_start(recipe: Recipe, kind: Kind | ModelKind) -> bool:
    """Return whether the classifier is to start from a logistic regression, and not at random.

    The recipe must ask for it, the task must be single-label, and the classifier must have no
    hidden layer.
    """
    return recipe.head.head_start and kind.is_exclusive and not recipe.architecture["dense_size"]


def _rows_of_each(config: BaseConfig) -> int:
    """Return the most rows of each label that the head start's logistic regression is fitted to."""
    return max(SAMPLE_ROWS // len(config.label_names), ROWS_PER_LABEL)


def _are_few(config: BaseConfig, rows: int) -> bool:
    """Return whether a training set of `rows` rows is no larger than the head start's sample.

    That is about 1,024 rows, or 8 for each label if that is more.
    """
    return rows <= _rows_of_each(config) * len(config.label_names)


def head_scale(recipe: Recipe, config: BaseConfig, rows: int) -> float:
    """Return the factor that scales down a head start's weights, and the gate's learning rate.

    It is below 1 only with few training `rows` and an encoder that trains: a classifier that is
    sure of those rows from the start would leave the encoder nothing to learn.
    """
    if not (has_head_start(recipe, config.kind) and _are_few(config, rows)):
        return 1.0
    if recipe.backbone.trained_layers == 0:
        return 1.0
    for_labels = min(len(config.label_names) / LABELS_FOR_FULL_SCALE, 1.0)
    return max(recipe.head.head_start_scale, for_labels)


def _some_of_each(labels: np.ndarray, each: int, seed: int) -> np.ndarray:
    """Return the sorted indices of a random sample that has up to `each` rows of every label."""
    shuffled = sample_rows(len(labels), seed)
    rows = shuffled[np.argsort(labels[shuffled], kind="stable")]
    place_in_label = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[place_in_label < each])


@torch.no_grad()
def set_classifier(
    model: BaseClassifier, weights: np.ndarray, bias: np.ndarray, centre: np.ndarray
) -> None:
    """Overwrite the model's output layer with a linear classifier fitted on centred features.

    Args:
        model: The model to change.
        weights: `[labels, features]`.
        bias: `[labels]`.
        centre: What that classifier subtracts from the features. It is folded into the bias.
    """
    model.get_parameter("classifier.output.weight").copy_(torch.tensor(weights).float())
    shifted = bias - weights @ centre
    model.get_parameter("classifier.output.bias").copy_(torch.tensor(shifted).float())


def _mute_statistics(model: BaseClassifier) -> None:
    """Zero the gate's weights for the counts' latents, so that they add nothing to the features.

    A training row's own counts would reveal its label to the head start. Training learns these
    weights afterwards, from counts that leave the row out.
    """
    for gate in model.modules():
        if isinstance(gate, AdaptiveGate):
            gate.statistical.weight.zero_()
            gate.statistical.bias.zero_()


@torch.no_grad()
def damp_gate(model: BaseClassifier) -> None:
    """Shrink the gate's initial weights, so that it passes the encoder's features almost intact.

    Random weights only blur the features, unless the encoder's layers train and make up for it.
    """
    for gate in model.modules():
        if isinstance(gate, AdaptiveGate):
            gate.semantic.weight.mul_(GATE_DAMPING)
            gate.semantic.bias.mul_(GATE_DAMPING)


def _name_directions(model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
    """Encode each label's name as a text, and return the features, `[labels, features]`.

    They are centred on their mean, and scaled to an average norm of 1.
    """
    features = name_features(model, tokenizer)
    directions: np.ndarray = features - features.mean(0)
    directions /= max(np.linalg.norm(directions, axis=1).mean(), 1e-6)
    return directions


def likeliest_weight(scores: np.ndarray, labels: np.ndarray, most: float) -> float:
    """Return how much weight to give the similarity of texts to the labels' names.

    It is the factor, of nine from 0 to `most`, under which `softmax(factor * scores)` gives the
    true labels the highest likelihood.

    Args:
        scores: `[rows, labels]`, how like each label's name a row is. Where the names are codes or
            mislead, the factor is 0.
        labels: Each row's label id.
        most: The highest factor to try.
    """
    rows = np.arange(len(labels))
    weights = np.linspace(0, most, 9)
    return float(max(weights, key=lambda w: log_softmax(w * scores, axis=1)[rows, labels].sum()))


@torch.no_grad()
def give_head_start(
    model: BaseClassifier,
    train: Dataset,
    seed: int,
    tokenizer: PreTrainedTokenizerBase | None = None,
    name_weight: float = 0.0,
    scale: float = 1.0,
) -> None:
    """Set the classifier to a logistic regression on the untrained model's features.

    A random classifier sends noise into a pretrained encoder, which few rows cannot make up for.

    Args:
        model: A single-label model, which is changed in place.
        train: Its tokenized training rows. A large dataset is sampled.
        seed: Decides the sample.
        tokenizer: With it, the features of the labels' names are added where the rows are few.
        name_weight: The highest weight that the names may get.
        scale: Multiplies the classifier's weights and bias.
    """
    config = model.config
    targets = train.with_format("arrow")[label_column(train)][:].to_numpy()
    rows = train.select(_some_of_each(targets, _rows_of_each(config), seed), keep_in_memory=True)
    _mute_statistics(model)
    features = pooled_features(model, rows)
    labels = labels_of(rows, config).numpy()
    if len(np.unique(labels)) < 2:
        return
    scaling = Scaling.of(features)
    features = scaling.apply(features)
    weights, bias = fit_logistic(features, labels, len(config.label_names))
    # More rows say all that the names do.
    if tokenizer is not None and name_weight and _are_few(config, len(train)):
        names = _name_directions(model, tokenizer)
        weights = weights + likeliest_weight(features @ names.T, labels, name_weight) * names
    set_classifier(model, scale * weights / scaling.spread, scale * bias, scaling.centre)

"""Starting the classifier from what the untrained model's features already say of the labels."""

import re

import numpy as np
import torch
from datasets import Dataset
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from transformers import PreTrainedTokenizerBase

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.gate import AdaptiveGate
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.tokenization.batches import label_column, labelled_inputs
from hf_agn.tokenization.encoding import encode
from hf_agn.training.settings import HeadSettings

ROWS = 1024
ROWS_PER_LABEL = 8
COST = 30.0
BIAS_WITHOUT_ROWS = -10.0  # A `ClassLabel` may name a label that no training row has.
# The more labels, the less sure of its rows the regression is, and the less it needs scaling.
LABELS_FOR_FULL_SCALE = 50


def _can_have_one(config: BaseConfig) -> bool:
    return not (config.multi_label or config.dense_size)


def _rows_of_each(config: BaseConfig) -> int:
    return max(ROWS // len(config.label_names), ROWS_PER_LABEL)


def _are_few(config: BaseConfig, rows: int) -> bool:
    return rows <= _rows_of_each(config) * len(config.label_names)


def head_scale(settings: HeadSettings, config: BaseConfig, rows: int) -> float:
    """What the classifier's first weights, and the gate's learning rate, are multiplied by.

    A head that is sure of a few rows from the start leaves the encoder nothing to learn from them.
    """
    if not (settings.head_start and _can_have_one(config) and _are_few(config, rows)):
        return 1.0
    return max(settings.head_start_scale, min(len(config.label_names) / LABELS_FOR_FULL_SCALE, 1.0))


def _some_of_each(labels: np.ndarray, each: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    rows = shuffled[np.argsort(labels[shuffled], kind="stable")]
    place_in_label = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[place_in_label < each])


def _features(model: BaseClassifier, rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """With their labels, in no particular order."""
    batches = labelled_inputs(rows, model.config, model.device)
    found = [
        (model.base_model(**inputs).pooler_output.cpu(), targets) for inputs, targets in batches
    ]
    features, labels = (torch.cat(column).numpy() for column in zip(*found, strict=True))
    return features, labels


def _regression(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the bias of each label that occurs."""
    # Heavier rows mean a lighter penalty, whose own argument differs between scikit-learn versions.
    heavier = np.full(len(labels), COST)
    probe = LogisticRegression(tol=1e-3, max_iter=500).fit(features, labels, heavier)
    weights, bias = probe.coef_, probe.intercept_
    if len(weights) == 1:  # For two labels, scikit-learn gives only their difference.
        return np.vstack([-weights, weights]) / 2, np.append(-bias, bias) / 2
    return weights, bias


def _mute_statistics(model: BaseClassifier) -> None:
    """A row's own counts give its label away. Training lets the statistics in, out of fold."""
    for gate in model.modules():
        if isinstance(gate, AdaptiveGate):
            gate.statistical.weight.zero_()
            gate.statistical.bias.zero_()


def in_words(label: str) -> str:
    """`card_not_working` and `CardNotWorking` become words that an encoder knows."""
    return re.sub(r"[_/.:-]+|(?<=[a-z])(?=[A-Z])", " ", label).strip()


def _name_directions(model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
    """How each label's name differs from the others, `[labels, features]`, about 1 long."""
    names = model.config.label_names
    encoded = encode(list(map(in_words, names)), tokenizer, model.config)
    features, labels = _features(model, Dataset.from_dict({**encoded, "label": range(len(names))}))
    directions: np.ndarray = features[labels.argsort()] - features.mean(0)
    directions /= max(np.linalg.norm(directions, axis=1).mean(), 1e-6)
    return directions


def likeliest_weight(scores: np.ndarray, labels: np.ndarray, most: float) -> float:
    """How far the rows bear out `scores`: not at all, where the names are codes or mislead."""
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
    """A random classifier sends a pretrained encoder noise, which few rows cannot make up for."""
    config = model.config
    if not _can_have_one(config):
        return
    targets = train.with_format("arrow")[label_column(train)][:].to_numpy()
    rows = train.select(_some_of_each(targets, _rows_of_each(config), seed), keep_in_memory=True)
    _mute_statistics(model)
    features, labels = _features(model.eval(), rows)
    present = np.unique(labels)
    if len(present) < 2:
        return
    centre = features.mean(0)
    spread = max(np.linalg.norm(features - centre, axis=1).mean(), 1e-6)
    features = (features - centre) / spread
    weights = np.zeros((len(config.label_names), features.shape[1]))
    bias = np.full(len(config.label_names), BIAS_WITHOUT_ROWS)
    weights[present], bias[present] = _regression(features, labels)
    # More rows say all that the names do.
    if tokenizer is not None and name_weight and _are_few(config, len(train)):
        names = _name_directions(model, tokenizer)
        weights = weights + likeliest_weight(features @ names.T, labels, name_weight) * names
    weights, bias = scale * weights / spread, scale * bias
    model.get_parameter("classifier.output.weight").copy_(torch.tensor(weights).float())
    model.get_parameter("classifier.output.bias").copy_(
        torch.tensor(bias - weights @ centre).float()
    )

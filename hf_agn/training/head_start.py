"""Starting the classifier from what the untrained model's features already say of the labels."""

import numpy as np
import torch
from datasets import Dataset
from sklearn.linear_model import LogisticRegression

from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.preparation.batches import label_column, labelled_inputs

ROWS = 1024
ROWS_PER_LABEL = 8
COST = 30.0


def _some_of_each(labels: np.ndarray, each: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    rows = shuffled[np.argsort(labels[shuffled], kind="stable")]
    place_in_label = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[place_in_label < each])


@torch.no_grad()
def give_head_start(model: BaseClassifier, train: Dataset, seed: int) -> None:
    """A random classifier sends a pretrained encoder noise, which few rows cannot make up for."""
    config = model.config
    if config.multi_label or config.dense_size:
        return
    given = train.with_format("arrow")[label_column(train)][:].to_numpy()
    each = max(ROWS // len(config.label_names), ROWS_PER_LABEL)
    rows = train.select(_some_of_each(given, each, seed), keep_in_memory=True)
    base = model.eval().base_model
    batches = labelled_inputs(rows, config, model.device)
    found = [(base(**inputs).pooler_output.cpu(), labels) for inputs, labels in batches]
    features, labels = (torch.cat(column).numpy() for column in zip(*found, strict=True))
    if len(np.unique(labels)) < len(config.label_names):
        return
    centre = features.mean(0)
    spread = max(np.linalg.norm(features - centre, axis=1).mean(), 1e-6)
    probe = LogisticRegression(C=COST, tol=1e-3, max_iter=500).fit(
        (features - centre) / spread, labels
    )
    weights, bias = probe.coef_ / spread, probe.intercept_
    if len(weights) == 1:  # For two labels, scikit-learn gives only their difference.
        weights, bias = np.vstack([-weights, weights]) / 2, np.append(-bias, bias) / 2
    model.get_parameter("classifier.output.weight").copy_(torch.tensor(weights))
    model.get_parameter("classifier.output.bias").copy_(torch.tensor(bias - weights @ centre))

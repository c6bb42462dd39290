"""Fitting, on validation rows, how far to trust the network and the counts."""

from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset
from scipy.optimize import minimize
from torch import Tensor

from hf_agn.errors import InputError
from hf_agn.evaluation.thresholds import choose_thresholds
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.modeling_base import BaseClassifier, classification_loss
from hf_agn.statistics.linear_path import USUAL_TRUST
from hf_agn.tokenization.batches import labelled_inputs

# Each weight is pulled towards "no change" as by a Gaussian prior, which matters only when
# validation rows are few or all answered correctly.
SCALE_PRIOR, EVIDENCE_PRIOR, SHIFT_PRIOR, TRUST_PRIOR = 0.5, 0.25, 2.0, 1.0
# More rows than this times the labels would add memory, and no precision to a few weights.
MAX_CELLS = 5_000_000


class Voices(NamedTuple):
    """What each part of a model says of some rows. A part that the model lacks says zeros."""

    logits: Tensor  # [rows, labels]
    evidence: Tensor  # [rows, kinds, labels]
    linear: Tensor  # [rows, labels]


class Weights(NamedTuple):
    scale: Tensor
    shift: Tensor
    evidence: Tensor
    trust: Tensor

    def mix(self, voices: Voices) -> Tensor:
        counted = (self.evidence[:, None] * voices.evidence).sum(1) + self.trust * voices.linear
        return self.scale * voices.logits + self.shift + counted


@torch.no_grad()
def _uncalibrated(model: BaseClassifier, dataset: Dataset) -> tuple[Voices, Tensor]:
    config, parts = model.config, []
    if len(dataset) > (most := MAX_CELLS // len(config.label_names)):
        dataset = dataset.select(np.linspace(0, len(dataset) - 1, most, dtype=int))
    for inputs, labels in labelled_inputs(dataset, config, model.device):
        logits = model(**inputs, return_dict=True).logits
        tokens = inputs["input_ids"], inputs["attention_mask"]
        evidence = logits.new_zeros(len(logits), len(config.term_kinds), logits.shape[1])
        if model.term_statistics is not None and config.uses_direct_path:
            evidence = model.term_statistics(*tokens).evidence
        linear = logits * 0 if model.linear_path is None else model.linear_scores(*tokens)
        parts.append((*(said.cpu().double() for said in (logits, evidence, linear)), labels))
    *voices, labels = map(torch.cat, zip(*parts, strict=True))
    return Voices(*voices), labels


def fit_weights(config: BaseConfig, voices: Voices, labels: Tensor) -> Weights:
    """Find the likeliest weights. The linear path's may fall to zero, but not below."""
    spreads = [SCALE_PRIOR, SHIFT_PRIOR, TRUST_PRIOR, *[EVIDENCE_PRIOR] * voices.evidence.shape[1]]

    def weights_at(changes: Tensor) -> Weights:
        return Weights(changes[0].exp(), changes[1], changes[3:], USUAL_TRUST + changes[2])

    def loss_of(mixed: Tensor) -> Tensor:
        if config.multi_label:  # Unweighted: here it is the thresholds that favour rare labels.
            return torch.nn.functional.binary_cross_entropy_with_logits(
                mixed, labels.double(), reduction="sum"
            )
        return classification_loss(config, mixed, labels) * len(labels)

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        changes = torch.tensor(point, requires_grad=True)
        surprise = (changes / changes.new_tensor(spreads)).square().sum() / 2
        loss = (loss_of(weights_at(changes).mix(voices)) + surprise) / len(labels)
        return loss.item(), torch.autograd.grad(loss, changes)[0].numpy()

    bounds = [(-USUAL_TRUST if index == 2 else None, None) for index in range(len(spreads))]
    best = minimize(objective, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", bounds=bounds)
    return weights_at(torch.tensor(best.x))


def calibrate(model: BaseClassifier, dataset: Dataset, *, thresholds_only: bool = False) -> None:
    """Fit the scale of the logits, and the weights of the counts' paths, on validation rows.

    `dataset` is tokenized, has a `label` as in training, and was not trained on. The result is
    saved with the model and applies in eval mode only. The model is left in eval mode. A
    multi-label model also gets `config.thresholds`.

    Example:
        >>> trainer.train()
        >>> hf_agn.calibrate(model, validation)
        >>> model.save_pretrained("ticket-model")
    """
    if len(dataset) == 0:
        raise InputError("There are no validation rows to calibrate on.")
    config, calibration = model.config, model.eval().calibration
    calibration.train()  # An earlier calibration must not shape the logits.
    try:
        voices, labels = _uncalibrated(model, dataset)
    finally:
        calibration.eval()
    if not thresholds_only:
        # Apple's GPUs take no float64.
        weights = Weights(*(weight.float() for weight in fit_weights(config, voices, labels)))
        calibration.scale.copy_(weights.scale)
        calibration.evidence_weights.copy_(weights.evidence)
        if calibration.shift is not None:
            calibration.shift.copy_(weights.shift)
        if model.linear_path is not None:
            model.linear_path.trust.copy_(weights.trust)
    if config.multi_label:
        logits, evidence, linear = (said.float().to(model.device) for said in voices)
        trust = 0 if model.linear_path is None else model.linear_path.trust
        scores = (calibration(logits, evidence) + trust * linear).sigmoid()
        config.thresholds = choose_thresholds(scores.cpu().numpy(), labels.numpy())

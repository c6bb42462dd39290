"""Fitting, on validation rows, how far to trust the network and the counts."""

import numpy as np
import torch
from datasets import Dataset
from scipy.optimize import minimize
from torch import Tensor

from hf_agn.errors import InputError
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.modeling_base import BaseClassifier, classification_loss
from hf_agn.preparation.batches import group_by_length, labelled_batches, model_inputs
from hf_agn.training.thresholds import choose_thresholds

TOKENS_PER_BATCH = 4096
# Each weight is pulled towards "no change" as by a Gaussian prior, which matters only when
# validation rows are few or all answered correctly.
SCALE_PRIOR, EVIDENCE_PRIOR, SHIFT_PRIOR = 0.5, 0.25, 2.0
# More rows than this times the labels would add memory, and no precision to a few weights.
MAX_CELLS = 5_000_000


@torch.no_grad()
def _uncalibrated(model: BaseClassifier, dataset: Dataset) -> tuple[Tensor, Tensor, Tensor]:
    """Logits, evidence and labels. Evidence is zero for a model without the direct path."""
    config, parts = model.config, []
    if len(dataset) > (most := MAX_CELLS // len(config.label_names)):
        dataset = dataset.select(np.linspace(0, len(dataset) - 1, most, dtype=int))
    for batch, labels in labelled_batches(dataset, config):
        for rows in group_by_length(list(map(len, batch["input_ids"])), TOKENS_PER_BATCH):
            inputs = model_inputs(batch, rows, model.device)
            logits = model(**inputs, return_dict=True).logits
            evidence = logits.new_zeros(len(rows), len(config.term_kinds), logits.shape[1])
            if model.term_statistics is not None and config.uses_direct_path:
                tokens = inputs["input_ids"], inputs["attention_mask"]
                evidence = model.term_statistics(*tokens).evidence
            parts.append((logits.cpu().double(), evidence.cpu().double(), labels[rows]))
    logits, evidence, labels = map(torch.cat, zip(*parts, strict=True))
    return logits, evidence, labels


def fit_weights(
    config: BaseConfig, logits: Tensor, evidence: Tensor, labels: Tensor
) -> tuple[float, float, list[float]]:
    """Find the likeliest values in `scale * logits + shift + weights . evidence`."""

    def loss_of(mixed: Tensor) -> Tensor:
        if config.multi_label:  # Unweighted: here it is the thresholds that favour rare labels.
            return torch.nn.functional.binary_cross_entropy_with_logits(
                mixed, labels.double(), reduction="sum"
            )
        return classification_loss(config, mixed, labels) * len(labels)

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(point, requires_grad=True)
        log_scale, shift, weights = values[0], values[1], values[2:]
        mixed = log_scale.exp() * logits + shift + (weights[:, None] * evidence).sum(1)
        spreads = values.new_tensor([SCALE_PRIOR, SHIFT_PRIOR, *[EVIDENCE_PRIOR] * len(weights)])
        loss = (loss_of(mixed) + (values / spreads).square().sum() / 2) / len(labels)
        return loss.item(), torch.autograd.grad(loss, values)[0].numpy()

    best = minimize(objective, np.zeros(2 + evidence.shape[1]), jac=True, method="L-BFGS-B").x
    return float(np.exp(best[0])), float(best[1]), best[2:].tolist()


def calibrate(model: BaseClassifier, dataset: Dataset, *, thresholds_only: bool = False) -> None:
    """Fit the scale of the logits and the weight of the direct path on validation rows.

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
        logits, evidence, labels = _uncalibrated(model, dataset)
    finally:
        calibration.eval()
    if not thresholds_only:
        scale, shift, weights = fit_weights(config, logits, evidence, labels)
        calibration.scale.fill_(scale)
        calibration.evidence_weights.copy_(torch.tensor(weights))
        if calibration.shift is not None:
            calibration.shift.fill_(shift)
    if config.multi_label:
        scores = calibration(logits.to(model.device), evidence.to(model.device)).sigmoid()
        config.thresholds = choose_thresholds(scores.cpu().numpy(), labels.numpy())

"""Fitting, on validation rows, how far to trust the network and the counts."""

import numpy as np
import torch
from datasets import Dataset
from scipy.optimize import minimize
from torch import Tensor, nn

from hf_agn.errors import InputError
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.preparation.batches import group_by_length, labelled_batches, pad_rows, pad_texts

TOKENS_PER_BATCH = 4096
# Each weight is pulled towards "no change" as by a Gaussian prior, which matters only when
# validation rows are few or all answered correctly.
SCALE_PRIOR, EVIDENCE_PRIOR = 0.5, 0.25


@torch.no_grad()
def _uncalibrated(model: BaseClassifier, dataset: Dataset) -> tuple[Tensor, Tensor, Tensor]:
    """Logits, evidence and labels. Evidence is zero for a model without the direct path."""
    kinds = len(model.config.term_kinds)
    parts = []
    for batch, labels in labelled_batches(dataset, len(model.config.label_names)):
        for rows in group_by_length(list(map(len, batch["input_ids"])), TOKENS_PER_BATCH):
            inputs = {"attention_mask": pad_texts([batch["input_ids"][row] for row in rows])[1]}
            inputs |= {k: pad_rows([v[row] for row in rows], torch.long) for k, v in batch.items()}
            inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
            logits = model(**inputs, return_dict=True).logits
            evidence = logits.new_zeros(len(rows), kinds, logits.shape[1])
            if model.term_statistics is not None and model.config.uses_direct_path:
                tokens = inputs["input_ids"], inputs["attention_mask"]
                evidence = model.term_statistics.scaled_counts(*tokens).evidence
            parts.append((logits.cpu().double(), evidence.cpu().double(), labels[rows]))
    logits, evidence, labels = map(torch.cat, zip(*parts, strict=True))
    return logits, evidence, labels


def fit_weights(logits: Tensor, evidence: Tensor, labels: Tensor) -> tuple[float, list[float]]:
    """Find the likeliest `scale` and `weights` for `scale * logits + weights . evidence`."""

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(point, requires_grad=True)
        log_scale, weights = values[0], values[1:]
        mixed = log_scale.exp() * logits + (weights[:, None] * evidence).sum(1)
        prior = (log_scale / SCALE_PRIOR).square() + (weights / EVIDENCE_PRIOR).square().sum()
        loss = (nn.functional.cross_entropy(mixed, labels, reduction="sum") + prior / 2) / len(
            labels
        )
        return loss.item(), torch.autograd.grad(loss, values)[0].numpy()

    best = minimize(objective, np.zeros(1 + evidence.shape[1]), jac=True, method="L-BFGS-B").x
    return float(np.exp(best[0])), best[1:].tolist()


def calibrate(model: BaseClassifier, dataset: Dataset) -> None:
    """Fit the scale of the logits and the weight of the direct path on validation rows.

    `dataset` is tokenized, has an integer `label`, and was not trained on. The result is saved
    with the model and applies in eval mode only. The model is left in eval mode.

    Example:
        >>> trainer.train()
        >>> hf_agn.calibrate(model, validation)
        >>> model.save_pretrained("ticket-model")
    """
    if len(dataset) == 0:
        raise InputError("There are no validation rows to calibrate on.")
    model.eval()
    model.calibration.train()  # An earlier calibration must not shape the logits.
    try:
        scale, weights = fit_weights(*_uncalibrated(model, dataset))
    finally:
        model.calibration.eval()
    model.calibration.scale.fill_(scale)
    model.calibration.evidence_weights.copy_(torch.tensor(weights))

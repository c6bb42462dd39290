"""Fitting, on validation rows, how far to trust the network and the counts."""

import numpy as np
import torch
from datasets import Dataset
from scipy.optimize import minimize
from torch import Tensor

from hf_agn.errors import InputError
from hf_agn.evaluation.thresholds import choose_thresholds
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.logits import LogitParts, MixWeights, mix_logits, to_scores
from hf_agn.models.modeling_base import BaseClassifier, classification_loss
from hf_agn.statistics.linear_path import USUAL_TRUST
from hf_agn.tokenization.batches import labelled_inputs

# Each weight is pulled towards "no change" as by a Gaussian prior, which matters only when
# validation rows are few or all answered correctly.
SCALE_PRIOR, EVIDENCE_PRIOR, SHIFT_PRIOR, TRUST_PRIOR = 0.5, 0.25, 2.0, 1.0
# More rows than this times the labels would add memory, and no precision to a few weights.
MAX_CELLS = 5_000_000


@torch.no_grad()
def _uncalibrated(model: BaseClassifier, dataset: Dataset) -> tuple[LogitParts, Tensor]:
    """The parts in float64 on the CPU, and the labels. A part that the model lacks is zeros."""
    config, batches = model.config, []
    if len(dataset) > (most := MAX_CELLS // len(config.label_names)):
        dataset = dataset.select(np.linspace(0, len(dataset) - 1, most, dtype=int))
    for inputs, labels in labelled_inputs(dataset, config, model.device):
        logits = model(**inputs, return_dict=True).logits
        tokens = inputs["input_ids"], inputs["attention_mask"]
        evidence = logits.new_zeros(len(logits), len(config.term_kinds), logits.shape[1])
        if model.term_statistics is not None and config.uses_direct_path:
            evidence = model.term_statistics(*tokens).evidence
        linear = (
            torch.zeros_like(logits) if model.linear_path is None else model.linear_scores(*tokens)
        )
        batches.append((*(part.cpu().double() for part in (logits, evidence, linear)), labels))
    *parts, labels = map(torch.cat, zip(*batches, strict=True))
    return LogitParts(*parts), labels


def fit_weights(config: BaseConfig, parts: LogitParts, labels: Tensor) -> MixWeights:
    """Find the likeliest weights. The linear path's may fall to zero, but not below."""
    spreads = [SCALE_PRIOR, SHIFT_PRIOR, TRUST_PRIOR, *[EVIDENCE_PRIOR] * len(config.term_kinds)]

    def weights_at(changes: Tensor) -> MixWeights:
        return MixWeights(changes[0].exp(), changes[1], changes[3:], USUAL_TRUST + changes[2])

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
        loss = (loss_of(mix_logits(parts, weights_at(changes))) + surprise) / len(labels)
        return loss.item(), torch.autograd.grad(loss, changes)[0].numpy()

    bounds = [(-USUAL_TRUST if index == 2 else None, None) for index in range(len(spreads))]
    best = minimize(objective, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", bounds=bounds)
    return weights_at(torch.tensor(best.x))


def calibrate(model: BaseClassifier, dataset: Dataset, *, thresholds_only: bool = False) -> None:
    """Fit the scale of the logits, and the weights of the counts' paths, on validation rows.

    The result is saved with the model and applies in eval mode only, in which the model is left. A
    multi-label model also gets `config.thresholds`.

    Args:
        model: A trained classifier.
        dataset: Tokenized rows that were not trained on, with a `label` as in training.
        thresholds_only: Choose a multi-label model's thresholds, and change nothing else.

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
        parts, labels = _uncalibrated(model, dataset)
    finally:
        calibration.eval()
    if not thresholds_only:
        for stored, fitted in zip(
            model.mix_weights, fit_weights(config, parts, labels), strict=True
        ):
            if stored is not None and fitted is not None:
                stored.copy_(fitted.float())  # Apple's GPUs take no float64.
    if config.multi_label:
        single = LogitParts._make(None if part is None else part.float() for part in parts)
        on_cpu = MixWeights._make(None if w is None else w.cpu() for w in model.mix_weights)
        scores = to_scores(mix_logits(single, on_cpu), multi_label=True)
        config.thresholds = choose_thresholds(scores.numpy(), labels.numpy())

"""Calibrating a model on held-out rows: the mix of its logits, its thresholds and familiarity."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset
from scipy.optimize import minimize
from torch import Tensor

from hf_agn.errors import InputError
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.logits import LogitParts, MixWeights, mix_logits
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.outlier_score import Signals, outlier_signals, weighted
from hf_agn.models.probe import forget_measurements, has_changed, take_probe
from hf_agn.statistics.linear_path import USUAL_TRUST
from hf_agn.task import Answers
from hf_agn.task.baseline import Baseline
from hf_agn.tokenization.batches import labels_of
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training.familiarity import fit_familiarity


class Priors(NamedTuple):
    """The standard deviations of Gaussian priors that pull each weight towards "no change".

    They matter only when the rows are few or all answered correctly. `usual_trust` is the
    exception: it is the mean of the prior on the linear path's weight.
    """

    scale: float
    shift: float
    trust: float
    evidence: float
    usual_trust: float


# The priors and the bound below were set by hand.
USUAL_PRIORS = Priors(scale=0.5, shift=2.0, trust=1.0, evidence=0.25, usual_trust=USUAL_TRUST)
# The counts of a few rows are mostly chance, so their weights are held closer to zero.
FEW_ROWS_PRIORS = Priors(scale=0.5, shift=2.0, trust=0.5, evidence=0.05, usual_trust=0.0)
# More rows than this times the labels would add memory, and no precision to a few weights.
MAX_CELLS = 5_000_000


class HeldOutParts(NamedTuple):
    """The uncalibrated parts of a model's logits for held-out rows, and the rows' labels.

    The parts are on the CPU and in float64. One that the model lacks is zeros.
    """

    network: Tensor  # [rows, labels]
    evidence: Tensor  # [rows, term kinds, labels]
    linear: Tensor  # [rows, labels]
    text_signals: Tensor  # [rows, 2], the novelty and the distance
    labels: Tensor

    @property
    def parts(self) -> LogitParts:
        """The network's logits, the counts' evidence and the linear path's scores, together."""
        return LogitParts(self.network, self.evidence, self.linear)


def held_out_parts(model: BaseClassifier, dataset: Dataset) -> HeldOutParts:
    """Run a model on tokenized, labelled rows, and return its uncalibrated outputs.

    They are the network's logits, the counts' evidence, the linear path's scores and two outlier
    signals, with the rows' labels. The model is left in eval mode.
    """
    outputs = run_model(model.eval(), dataset, ["network", "evidence", "linear", "text_signals"])
    return HeldOutParts(
        outputs.network.double(),
        outputs.evidence.double(),
        outputs.linear.double(),
        outputs.text_signals.double(),
        labels_of(dataset, model.config),
    )


def fit_weights(
    config: BaseConfig, parts: LogitParts, labels: Tensor, priors: Priors = USUAL_PRIORS
) -> MixWeights:
    """Fit the weights that mix the network's logits, the evidence and the linear path's scores.

    They minimise the loss on held-out rows under Gaussian priors, and include a shift of all the
    logits. The linear path's weight may fall to zero, but not below.

    Args:
        config: The model's config.
        parts: Those three outputs for held-out rows, uncalibrated and in float64.
        labels: Those rows' label ids, or zeros and ones.
        priors: How far each weight may stray from its default.
    """
    spreads = [
        priors.scale,
        priors.shift,
        priors.trust,
        *[priors.evidence] * len(config.term_kinds),
    ]

    def weights_at(changes: Tensor) -> MixWeights:
        """Convert the optimizer's vector into the weights that mix a model's outputs into logits.

        It holds the log of the network's scale, the shift, the change from the linear path's
        default weight, and then the evidence's weights.
        """
        return MixWeights(
            changes[0].exp(), changes[1], changes[3:], priors.usual_trust + changes[2]
        )

    # Among several labels it is the thresholds that favour rare ones, and not the weights.
    label_weights = config.label_weights if config.kind.is_exclusive else None

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the mean held-out loss plus the priors' penalty, and its gradient.

        `point` is the optimizer's vector of calibration weights, as changes from their defaults.
        """
        changes = torch.tensor(point, requires_grad=True)
        penalty = (changes / changes.new_tensor(spreads)).square().sum() / 2
        logits = mix_logits(parts, weights_at(changes))
        loss = (config.kind.loss(logits, labels, label_weights, "sum") + penalty) / len(labels)
        return loss.item(), torch.autograd.grad(loss, changes)[0].numpy()

    bounds = [(-priors.usual_trust if index == 2 else None, None) for index in range(len(spreads))]
    best = minimize(objective, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", bounds=bounds)
    return weights_at(torch.tensor(best.x))


def _calibrated_logits(model: BaseClassifier, held_out: HeldOutParts) -> Tensor:
    """Return the held-out rows' logits under the model's present calibration.

    They are mixed from the rows' uncalibrated outputs, in float32 as the model does.
    """
    single = LogitParts(
        held_out.network.float(), held_out.evidence.float(), held_out.linear.float()
    )
    on_cpu = MixWeights._make(None if w is None else w.cpu() for w in model.mix_weights)
    return mix_logits(single, on_cpu)


def calibrated_scores(model: BaseClassifier, held_out: HeldOutParts) -> np.ndarray:
    """Return the held-out rows' probabilities under the model's present calibration."""
    return model.config.kind.scores(_calibrated_logits(model, held_out)).numpy()


def _signals(model: BaseClassifier, held_out: HeldOutParts) -> Signals:
    """Return each validation row's signs of being an outlier, such as a low margin."""
    logits = _calibrated_logits(model, held_out)
    return outlier_signals(logits, held_out.linear, held_out.text_signals, model.config.kind)


def held_out_answers(model: BaseClassifier, held_out: HeldOutParts) -> Answers:
    """Return a calibrated model's answers for the held-out rows, without running it again."""
    outlier_scores = weighted(_signals(model, held_out), model.config.strangeness_weights or {})
    scores = calibrated_scores(model, held_out)
    return task_of(model.config).answers(scores, np.zeros(len(scores)), outlier_scores.numpy())


def calibrate_familiarity(model: BaseClassifier, held_out: HeldOutParts) -> None:
    """Fit the familiarity on held-out rows, and store it and the drift baseline in the config.

    The model's output for a fixed input is stored too, to detect later training. Rows of the none
    label are out of scope, so the familiarity is fitted without them, unless there are no others.
    """
    config = model.config
    labels = held_out.labels
    ordinary_rows = held_out
    if config.none_label in config.label_names:
        none = config.label_names.index(config.none_label)
        ordinary = ~config.kind.multi_hot(labels, len(config.label_names))[:, none]
        if ordinary.any():
            ordinary_rows = HeldOutParts(*(part[ordinary] for part in held_out))
    fit_familiarity(config, _signals(model, ordinary_rows))
    answers = held_out_answers(model, held_out)  # An inbox has its share of the others too.
    config.baseline = asdict(
        Baseline.of(config.label_names, answers.predicted, answers.familiarity)
    )
    config.probe = take_probe(model)


def calibrate_on(
    model: BaseClassifier, held_out: HeldOutParts, thresholds_only: bool, priors: Priors
) -> None:
    """Calibrate a model in place, from outputs that were already computed for held-out rows.

    This fits the weights that mix the network, the evidence and the linear path into logits, then a
    multi-label model's thresholds, and then the familiarity.

    Args:
        model: The model to calibrate.
        held_out: Outputs for rows that were not trained on, from this model or from its folds.
        thresholds_only: Leave the logit weights, and so the scores, as they are.
        priors: How far each weight may stray from its default.
    """
    config = model.config
    if not thresholds_only:
        weights = fit_weights(config, held_out.parts, held_out.labels, priors)
        for stored, fitted in zip(model.mix_weights, weights, strict=True):
            if stored is not None and fitted is not None:
                stored.copy_(fitted.float())  # Apple's GPUs take no float64.
    scores = calibrated_scores(model, held_out)
    thresholds = task_of(config).kind.choose_thresholds(scores, held_out.labels.numpy())
    config.thresholds = list(thresholds) or None
    calibrate_familiarity(model, held_out)


def calibrate(model: BaseClassifier, dataset: Dataset, *, thresholds_only: bool = False) -> None:
    """Fit the scale of the logits, and the weights of the counts' paths, on validation rows.

    The result is saved with the model and applies in eval mode only, in which the model is left.
    The rows also give the model its familiarity, and a multi-label model its `config.thresholds`.

    Args:
        model: A trained classifier.
        dataset: Tokenized rows that were not trained on, with a `label` as in training.
        thresholds_only: Leave the scores as they are.

    Example:
        >>> trainer.train()
        >>> hf_agn.calibrate(model, validation)
        >>> model.save_pretrained("ticket-model")
    """
    if len(dataset) == 0:
        raise InputError("There are no validation rows to calibrate on.")
    if has_changed(model):
        forget_measurements(model)
    if (policy := task_of(model.config).policy) is not None:
        model.config.policy = asdict(policy.without_promise())
    if len(dataset) > (most := MAX_CELLS // len(model.config.label_names)):
        dataset = dataset.select(np.linspace(0, len(dataset) - 1, most, dtype=int))
    calibrate_on(model, held_out_parts(model, dataset), thresholds_only, USUAL_PRIORS)

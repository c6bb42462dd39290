"""The outlier score: how unlike the training rows a text is, for out-of-scope detection.

It is a weighted sum of five signals. A text's familiarity is the share of validation rows with a
higher score. Configs and exports store the score under the name `strangeness`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .kinds import ModelKind
from .label_means import whitening
from .modeling_base import BaseClassifier, Reading
from .terms import KIND_STRIDE, TERM_KINDS

# The linear path is an SVM, for which a score of 1 already means "certainly". Higher scores
# are clipped at this one, which was set by hand.
MAX_LINEAR_SCORE = 1.5


class Signals(NamedTuple):
    """The signals of the outlier score. Each is `[texts]`, and higher for an outlier.

    A signal that the model cannot give is zeros.
    """

    margin: Tensor  # minus the log odds of the answer
    lead: Tensor  # minus the top logit's lead over the mean one: the logits' energy
    linear: Tensor  # minus the linear path's top score
    novelty: Tensor  # the share of tokens that were never counted
    distance: Tensor  # the logarithm of the squared distance to the nearest label's mean


WEIGHT_NAMES = {*Signals._fields, "far", "far_from"}


def outlier_signals(
    logits: Tensor, linear: Tensor | None, text_signals: Tensor, kind: ModelKind
) -> Signals:
    """Return the five measures that make up each text's outlier score, higher for an outlier.

    They are the answer's margin, the top logit's lead and the linear path's top score, all negated,
    then the share of tokens never counted, and the log distance to the nearest label mean.

    Args:
        logits: The calibrated logits, `[texts, labels]`.
        linear: The linear path's scores, of the same shape, if the model has that path.
        text_signals: The last two measures, `[texts, 2]`, which are passed through.
        kind: The config's `kind`, single-label or multi-label.
    """
    margin, lead = kind.margin_and_lead(logits)
    best = torch.zeros_like(margin)
    if linear is not None:
        best = linear.amax(1).clamp(max=MAX_LINEAR_SCORE)
    return Signals(-margin, -lead, -best, text_signals[:, 0], text_signals[:, 1])


def weighted(signals: Signals, weights: Mapping[str, float]) -> Tensor:
    """Return the outlier scores, `[texts]`: a weighted sum of five measures of each text.

    Args:
        signals: The measures, such as the answer's margin and the distance to the nearest label.
        weights: Each measure's weight, by name. `far` is a further weight on the distance
            beyond `far_from`, so that a text far from every label is an outlier however sure the
            model is of it.
    """
    total = weights["margin"] * signals.margin
    for name in Signals._fields[1:]:
        if weights[name]:
            total = total + weights[name] * getattr(signals, name)
    if weights["far"]:
        total = total + weights["far"] * (signals.distance - weights["far_from"]).relu()
    return total


class OutlierScorer(nn.Module):
    """Computes a model's outlier scores.

    Its buffers are derived from the model's counts and label means when it is built, and are not
    saved with the model.
    """

    is_new: Tensor | None
    whitening: Tensor | None
    centres: Tensor | None

    def __init__(self, model: BaseClassifier) -> None:
        super().__init__()
        self.config = model.config
        is_new = matrix = centres = None
        if model.term_statistics is not None and "token" in self.config.term_kinds:
            keys = model.term_statistics.table.keys.cpu()
            is_new = torch.ones(self.config.vocab_size)
            is_new[keys[keys // KIND_STRIDE == TERM_KINDS["token"]] % KIND_STRIDE] = 0
        if model.label_means is not None:
            matrix = whitening(model.label_means.covariance)
            with torch.autocast("cpu", enabled=False):
                centres = nn.functional.normalize(model.label_means.means.cpu().float()) @ matrix
        self.register_buffer("is_new", is_new)
        self.register_buffer("whitening", matrix)
        self.register_buffer("centres", centres)
        self.to(model.device)

    def text_signals(
        self, features: Tensor | None, input_ids: Tensor, attention_mask: Tensor
    ) -> Tensor:
        """Return each text's novelty and distance, two inputs of its outlier score.

        Novelty is the share of its tokens that were never counted. Distance is the log of the
        squared Mahalanobis distance to the nearest label mean. Calibration changes neither.

        Args:
            features: The pooled features, `[texts, hidden]`. With `None` the distance is zero.
            input_ids: `[texts, tokens]`.
            attention_mask: 0 on padding.

        Returns:
            `[texts, 2]`, with the novelty first.
        """
        present = attention_mask.float()
        lengths = present.sum(1).clamp(min=1)
        novelty = distance = torch.zeros_like(lengths)
        if self.is_new is not None:
            novelty = (self.is_new[input_ids] * present).sum(1) / lengths
        if features is not None and self.whitening is not None and self.centres is not None:
            with torch.autocast(features.device.type, enabled=False):
                # Only the direction counts, since the norm mostly reflects the text's length.
                points = nn.functional.normalize(features.float()) @ self.whitening
                nearest = (self.centres.square().sum(1) - 2 * points @ self.centres.T).amin(1)
            distance = (points.square().sum(1) + nearest).clamp(min=1e-6).log()
        return torch.stack([novelty, distance], dim=1)

    def forward(self, reading: Reading, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the outlier score of each tokenized text, `[texts]`.

        `reading` is the model's output for the same texts: logits, their components and features.
        """
        text_signals = self.text_signals(reading.features, input_ids, attention_mask)
        linear = reading.parts.linear
        signals = outlier_signals(reading.logits, linear, text_signals, self.config.kind)
        return weighted(signals, self.config.strangeness_weights or {})

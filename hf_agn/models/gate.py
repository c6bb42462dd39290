"""The adaptive gate, which lets the statistics in where the network is unsure."""

import torch
from torch import Tensor, nn

from .configuration_base import BaseConfig
from .term_statistics import fit_width


def openness(confidence: Tensor, epsilon: float, ramp: float = 0.0) -> Tensor:
    """Return how open the valve is: 1 where `confidence` is within `epsilon` of 0.5, else 0.

    Args:
        confidence: `sigmoid(Hc)`, a sigmoid of the features. Near 0.5, the network is unsure.
        epsilon: How far from 0.5 the valve is open.
        ramp: Fades entries out over this distance on each side of the edge, since rounding can flip
            a step. It narrows near the extremes: epsilon 0 always lets nothing in, and 0.5
            everything.
    """
    if epsilon == 0:
        return torch.zeros_like(confidence)
    distance = (confidence - 0.5).abs()
    ramp = min(ramp, epsilon, 0.5 - epsilon)
    if ramp == 0:
        return (distance <= epsilon).to(confidence.dtype)
    return ((epsilon + ramp - distance) / (2 * ramp)).clamp(0, 1)


def valve(confidence: Tensor, epsilon: float, ramp: float = 0.0) -> Tensor:
    """Return `confidence` where it is within `epsilon` of 0.5, and zero elsewhere.

    `confidence` is a sigmoid of the features, so near 0.5 the network is unsure. `ramp` fades the
    values out over that distance on each side of the edge, in place of a step.
    """
    return confidence * openness(confidence, epsilon, ramp)


class AdaptiveGate(nn.Module):
    """Mixes statistics into the features: `Ho = relu(Hc) + valve(sigmoid(Hc)) * Hz`."""

    def __init__(self, config: BaseConfig) -> None:
        super().__init__()
        self.config = config
        self.over_positions = config.latent_per == "text" and config.text_latent_over == "positions"
        spread = config.vnet_tokens if self.over_positions else config.hidden_size
        self.semantic = nn.Linear(config.hidden_size, config.hidden_size)
        self.statistical = nn.Linear(config.latent_size, spread)

    def spread(self, latents: Tensor, width: int) -> Tensor:
        """Project the V-Net's latents to the values that the gate adds to `width` tokens.

        This is the paper's `Hz = Wz z + bz`. It is `[batch, width, hidden]`, or `[batch, width, 1]`
        where a text's single latent is projected to one number for each position.
        """
        statistical: Tensor = self.statistical(latents.to(self.statistical.weight.dtype))
        if self.over_positions:
            return fit_width(statistical.transpose(1, 2), width)  # [batch, width, 1]
        return statistical.expand(-1, width, -1)  # [batch, width, hidden]

    def open_share(self, features: Tensor) -> Tensor:
        """Return the share of each token's features for which the valve is open."""
        confidence = self.semantic(features).sigmoid()
        return openness(confidence, self.config.epsilon, self.config.valve_ramp).mean(-1)

    def forward(self, features: Tensor, statistical: Tensor) -> Tensor:
        """Return the tokens' features with the statistics added where the network is unsure.

        This is `relu(Hc) + valve(sigmoid(Hc)) * Hz`, where `Hc` is a linear map of `features`, and
        `Hz` is `statistical`: the V-Net's latents, projected to fit the features.
        """
        semantic = self.semantic(features)  # Hc
        opening = valve(semantic.sigmoid(), self.config.epsilon, self.config.valve_ramp)
        return torch.relu(semantic).addcmul(opening, statistical)

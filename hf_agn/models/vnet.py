"""The frozen encoder of the V-Net, the variational autoencoder of the term counts."""

import torch
from torch import Tensor, nn


class FrozenLinear(nn.Module):
    """A dense layer held in buffers, which no optimizer can reach, even after a reload."""

    weight: Tensor
    bias: Tensor

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(output_size, input_size))
        self.register_buffer("bias", torch.zeros(output_size))

    def reset_parameters(self) -> None:
        """Set the weight and the bias to zero, which marks the layer as not fitted."""
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the layer in float32, whatever dtype the model has."""
        return nn.functional.linear(inputs, self.weight.float(), self.bias.float())


class VNet(nn.Module):
    """Maps scaled counts to the mean of their latent. It never samples."""

    def __init__(self, input_size: int, hidden_size: int, latent_size: int) -> None:
        super().__init__()
        self.hidden = FrozenLinear(input_size, hidden_size)
        self.mean = FrozenLinear(hidden_size, latent_size)

    @property
    def is_fitted(self) -> bool:
        """Whether the V-Net has been trained. Until then its weights are zero."""
        return bool(self.hidden.weight.any())

    def forward(self, features: Tensor) -> Tensor:
        """Return the latents of scaled term counts, `[..., input_size]`, without sampling."""
        latents: Tensor = self.mean(self.hidden(features).relu())
        return latents

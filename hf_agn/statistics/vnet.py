"""Training the V-Net, the autoencoder of term counts, before the classifier."""

import torch
from torch import Tensor, nn

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.vnet import VNet

# Both were set by hand. The AGN paper gives no learning rate.
BATCH_SIZE = 256
LEARNING_RATE = 5e-3


class Autoencoder(nn.Module):
    """The V-Net with its decoder, for training. Only `hidden` and `mean` are kept afterwards."""

    def __init__(self, config: BaseConfig) -> None:
        super().__init__()
        self.config = config
        size = config.vnet_input_size
        width = config.vnet_hidden_size
        latent = config.latent_size
        self.hidden = nn.Linear(size, width)
        self.mean = nn.Linear(width, latent)
        self.log_variance = nn.Linear(width, latent)
        self.decoder = nn.Sequential(nn.Linear(latent, width), nn.ReLU(), nn.Linear(width, size))

    def forward(self, features: Tensor) -> Tensor:
        """Return the loss: the reconstruction error, plus the KL divergence for a VAE.

        The error is summed over entries and weighted up, or the latent would collapse.
        """
        hidden = self.hidden(features).relu()
        latents = mean = self.mean(hidden)
        divergence = torch.zeros(())
        if self.config.vnet == "vae":
            log_variance = self.log_variance(hidden).clamp(-20, 10)
            latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
            divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(-1) / 2
        error = (self.decoder(latents) - features).square().sum(-1)
        loss: Tensor = (self.config.vnet_reconstruction_weight * error + divergence).mean()
        return loss


def train_vnet(vnet: VNet, config: BaseConfig, features: Tensor, seed: int) -> None:
    """Train a V-Net in place, without labels, and leave torch's random state as it was.

    Args:
        vnet: Receives the trained encoder's weights.
        config: Gives the sizes and the number of steps.
        features: Scaled counts, `[samples, size]`.
        seed: Decides the first weights, the batches and the noise.
    """
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        autoencoder = Autoencoder(config)
        optimizer = torch.optim.Adam(autoencoder.parameters(), LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, config.vnet_steps)
        for _ in range(config.vnet_steps):
            autoencoder(features[torch.randint(len(features), (BATCH_SIZE,))]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    trained = autoencoder.state_dict()
    vnet.load_state_dict({name: trained[name] for name in vnet.state_dict()})

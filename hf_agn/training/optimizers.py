"""The optimizer, with a learning rate for each part of a model."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from hf_agn.models.backbones import RANDOM_VECTORS
from hf_agn.models.direct_path import DirectPath
from hf_agn.models.extractors import Extractor
from hf_agn.models.word_vectors import WordVectors
from hf_agn.training.settings import TrainingSettings

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.AdamW, fused=True),
    "adagrad": partial(torch.optim.Adagrad, fused=True),
}


def build_optimizer(model: nn.Module, settings: TrainingSettings) -> torch.optim.Optimizer:
    """Parts with a learning rate of 0 are frozen, which saves computing their gradients."""
    random_vectors = settings.word_vectors == RANDOM_VECTORS  # These have everything to learn.
    # Later parts lie inside earlier ones, and win.
    parts = {
        nn.Module: settings.head_learning_rate,
        Extractor: settings.learning_rate,
        WordVectors: None if random_vectors else settings.word_vector_learning_rate,
        DirectPath: settings.direct_path_learning_rate,
    }
    rates = {
        parameter: settings.learning_rate if rate is None else rate
        for kind, rate in parts.items()
        for module in model.modules()
        if isinstance(module, kind)
        for parameter in module.parameters()
    }
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter, rate in rates.items():
        if rate == 0:
            parameter.requires_grad_(False)
        else:
            decay = settings.weight_decay if parameter.dim() > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
    return OPTIMIZERS[settings.optimizer](
        [{"params": group, "lr": lr, "weight_decay": wd} for (lr, wd), group in groups.items()]
    )

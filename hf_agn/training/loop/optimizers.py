"""The optimizer, with a learning rate for each part of a model."""

from typing import Any, cast

import torch
from torch import nn
from transformers import Trainer, TrainingArguments

from hf_agn.models.backbones import RANDOM_VECTORS
from hf_agn.models.direct_path import DirectPath
from hf_agn.models.encoder import EncoderExtractor
from hf_agn.models.extractors import Extractor
from hf_agn.models.gate import AdaptiveGate
from hf_agn.models.word_vectors import WordVectors
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.setup.frozen_layers import layers_worth_training


def _optimizer(
    groups: list[dict[str, Any]], recipe: Recipe, arguments: TrainingArguments
) -> torch.optim.Optimizer:
    """Return the optimizer that the recipe names, over these parameter groups."""
    if "optim" in recipe.trainer:
        kind, options = Trainer.get_optimizer_cls_and_kwargs(arguments)
        return cast(torch.optim.Optimizer, kind(groups, **options))
    if recipe.optimization.optimizer == "adagrad":  # Only a CPU has a fused one in every torch.
        return torch.optim.Adagrad(groups, fused=arguments.device.type == "cpu")
    betas = arguments.adam_beta1, arguments.adam_beta2
    fused = arguments.device.type in ("cpu", "cuda", "mps")
    return torch.optim.AdamW(groups, betas=betas, eps=arguments.adam_epsilon, fused=fused)


def build_optimizer(
    model: nn.Module, recipe: Recipe, arguments: TrainingArguments, gate_scale: float = 1.0
) -> torch.optim.Optimizer:
    """Return an optimizer with a learning rate for each part of the model.

    Parts with a rate of 0 are frozen, which saves computing their gradients. Only matrices get
    weight decay.

    Args:
        model: The model to train.
        recipe: The recipe, with the rates.
        arguments: The `Trainer`'s arguments, for the device and the optimizer's other settings.
        gate_scale: A factor on the adaptive gate's learning rate.
    """
    settings = recipe.optimization
    random_vectors = recipe.backbone.word_vectors == RANDOM_VECTORS  # These have all to learn.
    is_whole = layers_worth_training(recipe, None) == "all"
    # Later parts lie inside earlier ones, and win.
    parts = {
        nn.Module: settings.head_learning_rate,
        AdaptiveGate: gate_scale * (settings.head_learning_rate or settings.learning_rate),
        Extractor: settings.learning_rate,
        EncoderExtractor: None if is_whole else settings.top_layers_learning_rate,
        WordVectors: None if random_vectors else settings.word_vector_learning_rate,
        DirectPath: settings.direct_path_learning_rate,
    }
    rates = {
        parameter: settings.learning_rate if rate is None else rate
        for kind, rate in parts.items()
        for module in model.modules()
        if isinstance(module, kind)
        for parameter in module.parameters()
        if parameter.requires_grad
    }
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter, rate in rates.items():
        if rate == 0:
            parameter.requires_grad_(False)
        else:
            decay = settings.weight_decay if parameter.dim() > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
    listed = [{"params": group, "lr": lr, "weight_decay": wd} for (lr, wd), group in groups.items()]
    return _optimizer(listed, recipe, arguments)

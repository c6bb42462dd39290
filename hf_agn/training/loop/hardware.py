"""Detecting the hardware, and the settings that make training fast on a CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hf_agn.training.config.recipe import Recipe
from hf_agn.utils.devices import choose_device

# On a CPU, torch keeps a bf16 kernel for each shape of batch. Its usual 1,024 come to gigabytes.
KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
KERNELS_KEPT = 256  # set by hand


def cpu_has_bf16() -> bool:
    """Tell whether the CPU has native bf16 instructions.

    Other CPUs emulate bf16, which is slower than fp32. Small networks are slower in it on any CPU.
    """
    return torch.cpu._is_avx512_bf16_supported()


def trains_on_gpu(recipe: Recipe) -> bool:
    """Tell whether a run's device is a CUDA or Apple GPU."""
    return choose_device(recipe.device).type != "cpu"


@contextmanager
def on_device(model: torch.nn.Module, recipe: Recipe) -> Iterator[None]:
    """Move a model to the run's device for a `with` block, and back to the CPU after it.

    Worker processes and the other processes of a launcher must be given a model on the CPU.
    """
    model.to(choose_device(recipe.device))
    try:
        yield
    finally:
        model.cpu()


def limit_kernel_caches() -> None:
    """Limit the memory of torch's CPU kernel caches, unless the user has set their sizes."""
    for variable in KERNEL_CACHES:
        os.environ.setdefault(variable, str(KERNELS_KEPT))


def cpu_precision(recipe: Recipe, enabled: bool = True) -> torch.autocast:
    """Return the autocast context for running an encoder outside the `Trainer`.

    It uses bf16 if `enabled`, the recipe allows mixed precision, and the CPU has it natively.
    """
    return torch.autocast("cpu", enabled=enabled and recipe.loop.mixed_precision and cpu_has_bf16())


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Treat denormal floats as zero for a while.

    A sharp softmax gives gradients so small that a CPU takes many times longer over them.
    """
    was_flushing = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)

"""What the machine has, and how to use it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from hf_agn.training.config.recipe import Recipe

# On a CPU, torch keeps a bf16 kernel for each shape of batch. Its usual 1,024 come to gigabytes.
KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
KERNELS_KEPT = 256


def cpu_has_bf16() -> bool:
    """Other CPUs imitate it, which is slower than fp32. So are small networks on any CPU."""
    return not torch.backends.mps.is_available() and torch.cpu._is_avx512_bf16_supported()


def trains_on_gpu(recipe: Recipe) -> bool:
    has_one = torch.cuda.is_available() or torch.backends.mps.is_available()
    return has_one and not recipe.trainer.get("use_cpu")


def bound_kernel_caches() -> None:
    for variable in KERNEL_CACHES:
        os.environ.setdefault(variable, str(KERNELS_KEPT))


def cpu_precision(recipe: Recipe, enabled: bool = True) -> torch.autocast:
    """The precision in which an encoder is run outside the `Trainer`."""
    return torch.autocast("cpu", enabled=enabled and recipe.loop.mixed_precision and cpu_has_bf16())


def attention_for_gradients(device: torch.device, bf16: bool) -> AbstractContextManager[object]:
    """In bf16, the backward pass of a CPU's fused attention takes as long as the rest of a step."""
    return sdpa_kernel(SDPBackend.MATH) if bf16 and device.type == "cpu" else nullcontext()


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """A sharp softmax gives gradients so small that a CPU takes many times longer over them."""
    was_flushing = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)

"""Choosing the device that `--device` names, and how many of the CPU's cores torch uses."""

import os
import re

import torch

from hf_agn.errors import InputError
from hf_agn.utils.cores import usable_cores

DEVICE_NAME = re.compile(r"auto|cpu|mps|cuda(:\d{1,3})?")


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device, or raise an `InputError` if this machine lacks it.

    `auto` is a CUDA GPU if there is one, or else an Apple GPU, or else the CPU.
    """
    name = str(name).strip().lower()
    if not DEVICE_NAME.fullmatch(name):
        raise InputError(f'--device is "{name}". Choose auto, cpu, cuda, cuda:1 or mps.')
    if name == "cpu":
        return torch.device(name)
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [f"cuda:{index}" for index in range(gpus)]
    present += ["mps"] if torch.backends.mps.is_available() else []
    present += ["cpu"]
    if name == "auto":
        name = present[0].partition(":")[0]
    if {"cuda": "cuda:0"}.get(name, name) not in present:
        raise InputError(
            f"torch finds no device {name}, only {', '.join(present)}. Give --device one of those."
        )
    return torch.device(name)


def keep_to_cpu_quota() -> None:
    """Give torch no more threads than a container's quota has cores, unless the user set them."""
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > usable_cores():
        torch.set_num_threads(usable_cores())

"""Importing optional dependencies, which only an extra installs."""

import importlib
import os
from types import ModuleType

from hf_agn.errors import InputError


def from_extra(name: str, extra: str) -> ModuleType:
    """Import and return the module `name`, or raise an `InputError` naming the pip `extra`."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"This needs {error.name or name}, which comes with the {extra} extra. In hf-agn's "
            f'folder, run: pip install ".[{extra}]"'
        ) from error


def from_onnx_extra(name: str) -> ModuleType:
    """Import a module of the `onnx` extra, with onnxruntime's telemetry off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read when onnxruntime loads.
    return from_extra(name, "onnx")

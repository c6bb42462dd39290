"""Importing what only the `onnx` extra installs."""

import importlib
import os
from types import ModuleType

from hf_agn.errors import InputError


def from_onnx_extra(name: str) -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read when onnxruntime loads.
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"Exports need {error.name or name}, which comes with the onnx extra. In hf-agn's "
            'folder, run: pip install ".[onnx]"'
        ) from error

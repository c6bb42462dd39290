"""Opening a saved model or an export, from a folder or the Hub. Only the first needs torch."""

import os
from importlib.util import find_spec
from pathlib import Path

from hf_agn.atomic.own_files import MANIFEST
from hf_agn.errors import InputError
from hf_agn.inference.backends.cascade import Cascade
from hf_agn.inference.backends.onnx import OnnxScorer
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.manifest import FALLBACK, GRAPH, Manifest
from hf_agn.inference.predictor import Scorer


def is_export(folder: Path) -> bool:
    has_graph = (folder / GRAPH).exists() and not (folder / "config.json").exists()
    return has_graph or (folder / MANIFEST).exists()


def load_export(folder: Path) -> Scorer:
    manifest = Manifest.read(folder)
    scorer = OnnxScorer(folder, manifest)
    if manifest.fall_back_below is None:
        return scorer
    return Cascade(scorer, load_export(folder / FALLBACK), manifest.fall_back_below)


def load_scorer(source: str | os.PathLike[str], revision: str | None = None) -> Scorer:
    folder = model_folder(source, revision)
    if is_export(folder):
        return load_export(folder)
    if find_spec("torch") is None:
        raise InputError(
            f"{source} is not an exported folder, and a saved model needs torch, which is not "
            "installed. Check the path, or run `hf-agn export` where torch is."
        )
    from hf_agn.inference.backends.pytorch import load_saved

    return load_saved(folder)

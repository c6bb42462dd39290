"""Opening a saved model or an export, from a folder or the Hub. Only the first needs torch."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path

from hf_agn.atomic.own_files import MANIFEST
from hf_agn.errors import InputError, first_line
from hf_agn.inference.backends.cascade import Cascade
from hf_agn.inference.backends.onnx import OnnxScorer
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.manifest import FALLBACK, GRAPH, GRAPH_BEFORE_VERSION_3, ExportFiles, Manifest
from hf_agn.inference.predictor import Predictor, Scorer, warn_of_replaced_cleaning

logger = logging.getLogger(__name__)


def is_export(folder: Path) -> bool:
    """Return whether a folder holds an export, even one that has lost its manifest."""
    has_graph = any((folder / name).exists() for name in (GRAPH, GRAPH_BEFORE_VERSION_3))
    return (has_graph and not any(folder.glob("model*.safetensors"))) or (
        folder / MANIFEST
    ).exists()


def export_scorer(files: ExportFiles, compiled: bool = True) -> Scorer:
    """Return the scorer for an export's files, ignoring any fallback model.

    With `compiled`, a student that has a table of precomputed logits for each term is scored from
    it by Numba code, if that can be imported. Otherwise onnxruntime runs the graph.
    """
    if files.manifest.has_term_table and compiled:
        try:
            from hf_agn.inference.backends.compiled.scorer import TableScorer
        except (ImportError, RuntimeError) as error:  # Numba may also lack a folder for its cache.
            logger.warning(f"The student is served by its slower graph: {first_line(error)}.")
        else:
            return TableScorer(files)
    return OnnxScorer(files)


def load_export(folder: Path, compiled: bool = True) -> Scorer:
    """Return the scorer of an exported folder: a `Cascade` if it has a fallback."""
    manifest = Manifest.read(folder)
    scorer = export_scorer(ExportFiles.read(folder, manifest), compiled)
    if manifest.fall_back_below is None:
        return scorer
    return Cascade(scorer, load_export(folder / FALLBACK, compiled), manifest.fall_back_below)


def load_scorer(
    source: str | os.PathLike[str],
    revision: str | None = None,
    compiled: bool = True,
    device: str = "auto",
) -> Scorer:
    """Load a saved model or an export, and return its scorer.

    Args:
        source: A folder, a Hub id, or a loaded predictor, whose scorer is returned.
        revision: A branch, tag or commit on the Hub.
        compiled: Score an exported student with Numba code, from its table of precomputed logits
            for each term. That is faster than onnxruntime for many texts, but slower to start.
        device: Where a saved model runs. A loaded predictor stays where it is.
    """
    if isinstance(source, Predictor):
        return source.scorer
    folder = model_folder(source, revision)
    if is_export(folder):
        if device not in ("auto", "cpu"):
            logger.warning(
                f"{folder.name} is an export, which runs on the CPU and not on {device}."
            )
        scorer = load_export(folder, compiled)
        warn_of_replaced_cleaning(scorer, folder)
        return scorer
    if find_spec("torch") is None:
        raise InputError(
            f"{source} is not an exported folder, and a saved model needs torch, which is not "
            "installed. Check the path, or run `hf-agn export` where torch is."
        )
    from hf_agn.inference.backends.pytorch import load_saved

    return load_saved(folder, device)

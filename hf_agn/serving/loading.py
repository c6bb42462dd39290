"""Opening a saved model or an export, from a folder or the Hub. Only the first needs torch."""

import os
from importlib.util import find_spec
from pathlib import Path

from hf_agn.errors import InputError, first_line
from hf_agn.serving.cascade import Cascade
from hf_agn.serving.manifest import FALLBACK, GRAPH, MANIFEST, TOKENIZER, Manifest
from hf_agn.serving.onnx_predictor import OnnxPredictor
from hf_agn.serving.predictor import Predictor
from hf_agn.tables.sources import HUB_ID


def _export_on_hub(repo_id: str) -> Path | None:
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(repo_id, MANIFEST)).parent
    except Exception:  # A saved model, or nothing at all: its own loader knows what to say.
        return None

    def fetch(part: Path) -> None:
        for name in (MANIFEST, GRAPH, TOKENIZER):
            hf_hub_download(repo_id, (part / name).as_posix())
        if Manifest.read(folder / part).fall_back_below is not None:
            fetch(part / FALLBACK)

    try:
        fetch(Path())
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The Hub did not supply {repo_id}: {first_line(error)}") from error
    return folder


def export_folder(source: str | os.PathLike[str]) -> Path | None:
    """Where the export is, if `source` is one."""
    folder = Path(source).expanduser()
    if folder.exists():
        has_graph = (folder / GRAPH).exists() and not (folder / "config.json").exists()
        return folder if has_graph or (folder / MANIFEST).exists() else None
    is_id = isinstance(source, str) and HUB_ID.fullmatch(source) and find_spec("huggingface_hub")
    return _export_on_hub(str(source)) if is_id else None


def load_export(folder: Path) -> Predictor:
    manifest = Manifest.read(folder)
    predictor = OnnxPredictor(folder, manifest)
    if manifest.fall_back_below is None:
        return predictor
    return Cascade(predictor, load_export(folder / FALLBACK), manifest.fall_back_below)


def load_any(source: str | os.PathLike[str]) -> Predictor:
    if folder := export_folder(source):
        return load_export(folder)
    if find_spec("torch") is None:
        raise InputError(
            f"{source} is not an exported folder, and a saved model needs torch, which is not "
            "installed. Check the path, or run `hf-agn export` where torch is."
        )
    from hf_agn.serving.torch_predictor import load_saved

    return load_saved(source)

"""A model as its saved files in memory, which is all that a pickle of a predictor holds."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, cast

from hf_agn.atomic.own_files import MANIFEST
from hf_agn.atomic.scratch import temporary_folder
from hf_agn.inference.backends.cascade import Cascade
from hf_agn.inference.backends.onnx import ExportScorer
from hf_agn.inference.loading import export_scorer
from hf_agn.inference.manifest import FALLBACK, ExportFiles, Manifest
from hf_agn.inference.predictor import Scorer

if TYPE_CHECKING:
    from hf_agn.inference.backends.pytorch import TorchScorer

Files = dict[str, bytes]  # by their paths in the model's folder, with forward slashes


def copy_scorer(scorer: Scorer) -> Scorer:
    """Return a deep copy of a saved model's scorer, with weights in memory, not mapped from a file.

    An export's scorer is returned as it is: it already holds its files, and never changes.
    """
    if isinstance(scorer, ExportScorer | Cascade):
        return scorer
    saved = cast("TorchScorer", scorer)
    return type(saved)(*copy.deepcopy((saved.model, saved.tokenizer)))


def load_into_memory(folder: Path, device: str = "auto") -> Scorer:
    """Return a saved model's scorer, fully in memory, so that its folder may then be deleted.

    The folder's path is erased from the model, its config and its tokenizer.
    """
    from hf_agn.inference.backends.pytorch import load_saved  # It needs torch.

    scorer = cast("TorchScorer", copy_scorer(load_saved(folder, device)))
    scorer.model.config.tokenizer = scorer.tokenizer  # It would be read from the folder on demand.
    scorer.model.name_or_path = ""
    scorer.model.config.name_or_path = ""
    scorer.tokenizer.name_or_path = ""
    return scorer


def _saved_model_files(scorer: "TorchScorer") -> Files:
    """Save a PyTorch model to a temporary folder, and return each file's bytes by relative path.

    The `.py` files are left out, since hf-agn never runs them when it loads a model.
    """
    from hf_agn.inference.backends.pytorch import save_model  # It needs torch.

    tokenizer = copy.deepcopy(scorer.tokenizer)
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        # It would save these settings of its last call, and so differ from one pickle to the next.
        backend.no_truncation()
        backend.no_padding()
    with temporary_folder() as folder:
        save_model(scorer.model, tokenizer, folder)
        return {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in sorted(folder.rglob("*"))
            if path.is_file() and path.suffix != ".py"
        }


def scorer_to_files(scorer: Scorer) -> Files:
    """Serialise a scorer for pickling: return the bytes of its model's files, by relative path.

    The same model always gives the same bytes.
    """
    if isinstance(scorer, Cascade):
        fallback = scorer_to_files(scorer.teacher)
        nested = {f"{FALLBACK}/{name}": content for name, content in fallback.items()}
        return scorer_to_files(scorer.student) | nested
    if isinstance(scorer, ExportScorer):
        return {MANIFEST: scorer.manifest.to_json().encode(), **scorer.files.contents}
    return _saved_model_files(cast("TorchScorer", scorer))


def _export_from_files(files: Files, folder: Path) -> Scorer:
    """Return the scorer of an export or cascade, from its files' bytes by relative path.

    Nothing is read from disk. `folder` only names the export in error messages.
    """
    manifest = Manifest.from_json(files[MANIFEST], folder)[0]
    contents = {name: files[name] for name in manifest.file_names}
    scorer = export_scorer(ExportFiles(folder, manifest, contents))
    if manifest.fall_back_below is None:
        return scorer
    prefix = f"{FALLBACK}/"
    nested = {name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)}
    return Cascade(scorer, _export_from_files(nested, folder / FALLBACK), manifest.fall_back_below)


def scorer_from_files(files: Files) -> Scorer:
    """Return the scorer of a model or an export, from its files' bytes by relative path.

    A saved model's files are written to a temporary folder and loaded from there.
    """
    if MANIFEST in files:
        return _export_from_files(files, Path("the pickled export"))
    with temporary_folder() as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return load_into_memory(folder)

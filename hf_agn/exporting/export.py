"""The verb that makes a folder for serving without torch."""

from pathlib import Path
from typing import Any

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.data.columns import ColumnRequest, Columns
from hf_agn.data.sources import Data, find_splits, pick_split
from hf_agn.errors import InputError
from hf_agn.evaluation.evaluate import Location, labelled_rows

MAX_LOSS = 0.005


def _check_flags(fallback: Location | None, validation: Any, max_loss: float | None) -> None:
    if fallback is not None and validation is None:
        raise InputError(
            "--fallback needs --validation: labelled rows that neither model was trained on, "
            "which choose when to fall back."
        )
    if fallback is None and not (validation is None and max_loss is None):
        raise InputError("--validation and --max-loss apply only with --fallback.")
    if max_loss is not None and not 0 <= max_loss <= 1:
        raise InputError(f"--max-loss is {max_loss}. Give a fraction: 0.005 is half a point.")


def _place(predictor: Any, source: Path, folder: Path, int8: bool) -> None:
    """Export a saved model, or copy one that is exported already."""
    from hf_agn.inference.manifest import copy_export

    if hasattr(predictor, "model"):
        from hf_agn.exporting.folder import write_export

        write_export(predictor, folder, int8)
        return
    if not hasattr(predictor, "manifest") or (int8 and not predictor.manifest.int8):
        raise InputError(f"{source} is an export already. Give the saved model that it came from.")
    copy_export(source, folder)


def export(
    model: Location,
    output: Location,
    *,
    int8: bool = False,
    fallback: Location | None = None,
    validation: "Data | None" = None,
    max_loss: float | None = None,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    revision: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a folder that runs on onnxruntime, after checking it against the model.

    With a `fallback`, that model answers the texts that `model` is unsure of. `validation` rows
    choose the threshold that loses at most `max_loss` of the fallback's accuracy.

    Example:
        >>> hf_agn.export("ticket-model", "served", int8=True)
        >>> hf_agn.load("served").predict(["My card was charged twice"])
    """
    from hf_agn.evaluation.predictions import grade_rows
    from hf_agn.exporting.cascade import choose_fallback
    from hf_agn.inference.backends.cascade import require_same_task
    from hf_agn.inference.extras import from_onnx_extra
    from hf_agn.inference.hub_files import model_folder
    from hf_agn.inference.loading import load_any, load_export
    from hf_agn.inference.manifest import FALLBACK, Manifest, files_of

    _check_flags(fallback, validation, max_loss)
    folder = OutputFolder(output, overwrite, [model, fallback, validation])
    from_onnx_extra("onnxruntime")
    source = model_folder(model, revision)
    student, cascade = load_any(source), None
    if fallback is not None and validation is not None:
        opener = pick_split(find_splits(validation), "validation", "train")
        teacher_source = model_folder(fallback)
        teacher = load_any(teacher_source)
        asked = ColumnRequest.from_flags(text_column, text_pair_column, label_column)
        require_same_task(student, teacher)
        rows = list(labelled_rows(student, opener, asked))

    from hf_agn.hub.card import CARD_FILE, History, make_card

    with folder.claimed() as scratch:
        staged = scratch / "export"
        _place(student, source, staged, int8)
        manifest = Manifest.read(staged)
        if fallback is not None:
            _place(teacher, teacher_source, staged / FALLBACK, int8)
            graded = [grade_rows(load_export(part), rows) for part in (staged, staged / FALLBACK)]
            cascade = choose_fallback(
                graded[0], graded[1], MAX_LOSS if max_loss is None else max_loss
            )
            manifest.fall_back_below = cascade["fall_back_below"]
            manifest.has_rare_terms |= Manifest.read(staged / FALLBACK).has_rare_terms
            manifest.save(staged)
        make_card(folder.path.name, manifest, History()).save(staged / CARD_FILE)
        size = sum(path.stat().st_size for path in files_of(staged))
        folder.publish(staged)
    return {
        "output": folder.name,
        "int8": manifest.int8,
        "bytes": size,
        "tolerance": manifest.tolerance,
        "cascade": cascade,
    }

"""The `export` command: making a folder that serves without torch."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.atomic.own_files import CARD_FILE
from hf_agn.data.labels import LabelSet
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.errors import InputError
from hf_agn.evaluation.evaluate import open_labelled_rows
from hf_agn.evaluation.overlap.row_sample import RowSample
from hf_agn.evaluation.overlap.seen_rows import require_new_rows
from hf_agn.evaluation.predictions import predict_rows
from hf_agn.exporting.cascade import choose_fallback
from hf_agn.exporting.folder import write_export
from hf_agn.hub.card import History, make_card
from hf_agn.inference.backends.cascade import require_same_task
from hf_agn.inference.backends.onnx import ExportScorer
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.extras import from_onnx_extra
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.loading import load_export, load_scorer
from hf_agn.inference.manifest import FALLBACK, Manifest, copy_export, files_of
from hf_agn.inference.predictor import Scorer
from hf_agn.options import ExportOptions, sources_of, verb
from hf_agn.results import CascadeResult, ExportResult
from hf_agn.task import Label, Task, Text
from hf_agn.utils.devices import choose_device

logger = logging.getLogger(__name__)

# The default of `--max-loss`: half a point of accuracy. Set by hand.
MAX_LOSS = 0.005


def _export_or_copy(scorer: Scorer, source: Path, folder: Path, int8: bool) -> None:
    """Export a saved model, or copy one that is exported already.

    Args:
        scorer: The loaded model.
        source: Its folder.
        folder: The folder to write.
        int8: Whether the export must be in 8 bits.
    """
    if isinstance(scorer, TorchScorer):
        write_export(scorer, folder, int8)
    elif isinstance(scorer, ExportScorer) and (scorer.manifest.int8 or not int8):
        copy_export(source, folder)
    else:
        raise InputError(f"{source} is an export already. Give the saved model that it came from.")


def _add_fallback(
    staged: Path, rows: list[tuple[Text, Label]], max_loss: float | None
) -> CascadeResult:
    """Turn a student's export into a cascade, and return its threshold and validation metrics.

    The threshold is the confidence below which the teacher answers. It is chosen on `rows`, and
    saved in the student's manifest.

    Args:
        staged: The student's export, with the teacher's in its fallback folder.
        rows: The validation rows.
        max_loss: The accuracy that may be lost, or `None` for the default.
    """
    student = predict_rows(load_export(staged), rows)
    teacher = predict_rows(load_export(staged / FALLBACK), rows)
    cascade = choose_fallback(student, teacher, MAX_LOSS if max_loss is None else max_loss)
    manifest = Manifest.read(staged)
    manifest.fall_back_below = cascade["fall_back_below"]
    manifest.has_rare_terms |= Manifest.read(staged / FALLBACK).has_rare_terms
    manifest.save(staged)
    return cascade


def _drop_accuracy_guarantee(staged: Path, sources: list[Task]) -> None:
    """Keep a policy's thresholds in the export, but remove the accuracy that they promised.

    Quantising or adding a fallback changes the scores that the thresholds were chosen for.

    Args:
        staged: The export's folder.
        sources: The tasks of the models in it. The first policy among them is used.
    """
    policy = next(filter(None, (task.policy for task in sources)), None)
    if policy is not None:
        replace(Manifest.read(staged), policy=asdict(policy.without_promise())).save(staged)
        logger.warning(
            "The export keeps the policy's thresholds, but its scores are not quite those that "
            "they were chosen for. To be sure of its promise, run `hf-agn threshold` on it."
        )


@verb(ExportOptions)
def export(options: ExportOptions) -> ExportResult:
    """Export a model to a folder that runs on onnxruntime, and return a summary of the export.

    Nothing is written unless the export's scores agree with the model's.

    Example:
        >>> hf_agn.export("ticket-model", "served", int8=True)
        >>> hf_agn.load("served").predict(["My card was charged twice"])
    """
    output = OutputFolder(options.output, options.overwrite, sources_of(options))
    from_onnx_extra("onnxruntime")
    source = model_folder(options.model, options.revision)
    choose_device(options.device)
    # A GPU may multiply in fewer bits, so its scores are no reference for the export's.
    student = load_scorer(source, device="cpu")
    if options.fallback is not None and options.validation is not None:
        opener = pick_split(
            find_splits(options.validation, options.encoding), "validation", "train"
        )
        teacher_source = model_folder(options.fallback)
        teacher = load_scorer(teacher_source, device="cpu")
        require_same_task(student.task, teacher.task)
        labelled = open_labelled_rows(options, student.task, opener)
        labels = LabelSet(student.task.labels)
        rows = [(text, labels.named(label)) for text, label in labelled]
        sample = RowSample.of(rows)
        require_new_rows(student, sample, "The model", labelled.table.name)
        require_new_rows(teacher, sample, "The fallback", labelled.table.name)

    with output.claimed() as scratch:
        staged = scratch / "export"
        cascade = None
        _export_or_copy(student, source, staged, options.int8)
        if options.fallback is not None:
            _export_or_copy(teacher, teacher_source, staged / FALLBACK, options.int8)
            cascade = _add_fallback(staged, rows, options.max_loss)
            _drop_accuracy_guarantee(staged, [student.task, teacher.task])
        elif options.int8 and isinstance(student, TorchScorer):
            _drop_accuracy_guarantee(staged, [student.task])
        manifest = Manifest.read(staged)
        make_card(output.path.name, manifest, History()).save(staged / CARD_FILE)
        size = sum(path.stat().st_size for path in files_of(staged))
        output.publish(staged)
    return {
        "output": output.name,
        "int8": manifest.int8,
        "bytes": size,
        "tolerance": manifest.tolerance,
        "term_table": manifest.has_term_table,
        "compiled_tokenizer": manifest.compiled_tokenizer,
        "cascade": cascade,
    }

"""Writing one model's export, and refusing it unless it agrees with the model."""

import logging
from pathlib import Path

from hf_agn.errors import InputError, first_line
from hf_agn.explaining.label_counts import for_manifest, label_counts
from hf_agn.exporting.fast_path import with_fast_path
from hf_agn.exporting.graph import check_size, copy_for_export, further_operators, write_graph
from hf_agn.exporting.lean_encoder import packable_encoders
from hf_agn.exporting.other_runtimes import write_tokenizer_and_configs
from hf_agn.exporting.quantising import quantise_graph
from hf_agn.exporting.term_table import build_term_table, in_8_bits, obstacle_to_a_table
from hf_agn.exporting.verifying import Comparison
from hf_agn.inference.backends.onnx import OnnxScorer
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.manifest import GRAPH, ExportFiles, Manifest

logger = logging.getLogger(__name__)

# How far an export's scores may differ from the model's. All three limits are set by hand.
TOLERANCE = 1e-4
# Rounding can flip the paper's valve, which is a step.
STEP_VALVE_TOLERANCE = 5e-3
# On average, over texts so random that the model is unsure of nearly all.
INT8_TOLERANCE = 0.1


def _manifest(original: TorchScorer) -> Manifest:
    """Return the manifest of a model's export, before it is checked or quantised."""
    config = original.model.config
    return Manifest(
        network=config.network,
        label_names=list(original.task.labels),
        thresholds=list(original.task.thresholds) or None,
        batching="packed" if packable_encoders(original.model) else "any",
        max_tokens=config.max_tokens,
        tail_tokens=config.tail_tokens,
        token_limit=config.token_limit,
        split_special_tokens=bool(original.tokenizer.split_special_tokens),
        has_rare_terms=config.has_rare_terms,
        token_counts={str(token): n for token, n in original.token_counts().counts.items()},
        label_counts=for_manifest(label_counts(original)),
        **original.task.stored(),
    )


def _require_agreement(difference: float, tolerance: float, advice: str) -> None:
    """Raise an `InputError` if an export's scores are too far from the original model's.

    That is when their `difference` exceeds `tolerance`. The message ends with `advice`.
    """
    if difference > tolerance:
        raise InputError(
            f"The export's scores differ from the model's by {difference:.2g}, where {tolerance:g} "
            f"is allowed, so nothing was written. {advice}"
        )


def write_export(original: TorchScorer, folder: Path, int8: bool) -> None:
    """Write a model's graph, tokenizer and manifest, and check the export's scores.

    It raises an `InputError` if the model cannot be exported, or the scores differ too much.

    Args:
        original: The saved model.
        folder: The folder to write.
        int8: Whether to quantise the large weights to 8 bits.
    """
    check_size(original.model)
    model = original.model
    manifest = _manifest(original)
    comparison = Comparison(original)
    backend = getattr(original.tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise InputError("The model's tokenizer does not run on `tokenizers`, so it cannot export.")
    (folder / GRAPH).parent.mkdir(parents=True, exist_ok=True)
    write_tokenizer_and_configs(original, backend, folder)
    takes_types = getattr(getattr(model.base_model, "extractor", None), "takes_type_ids", False)
    with_types = takes_types and "token_type_ids" in original.tokenizer("a", "a")
    obstacle = obstacle_to_a_table(model)
    table = None if obstacle else build_term_table(copy_for_export(model))
    if obstacle and model.config.network == "cbow":
        logger.info(f"This student is served by its graph, and not as one table: {obstacle}.")
    try:
        write_graph(model, table, folder / GRAPH, with_types)
        differences = comparison.differences(OnnxScorer(ExportFiles.read(folder, manifest)))
    except (InputError, OSError):
        raise
    except Exception as error:  # The exporter and the runtime each have their own.
        raise InputError(f"This network cannot be exported: {first_line(error)}") from error
    has_step = model.config.uses_statistics and model.config.valve_ramp == 0
    tolerance = STEP_VALVE_TOLERANCE if has_step else TOLERANCE
    _require_agreement(differences.max(), tolerance, "Serve the saved model instead.")
    if int8:
        rounds_activations = quantise_graph(folder / GRAPH)
        if rounds_activations and manifest.batching == "any":
            # Padding changes the last bit of a sum, and rounding can make a whole step of that.
            manifest.batching = "equal_lengths"
        differences = comparison.differences(OnnxScorer(ExportFiles.read(folder, manifest)))
        _require_agreement(differences.mean(), INT8_TOLERANCE, "Leave out --int8.")
    manifest.int8 = int8
    manifest.operators = further_operators(folder / GRAPH)
    manifest.tolerance = float(f"{differences.max():.2g}")
    if table is not None:
        manifest = with_fast_path(folder, manifest, in_8_bits(table) if int8 else table, comparison)
    manifest.save(folder)

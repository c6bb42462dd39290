"""Adding a student's table to its export, if the compiled back end agrees with the graph."""

import logging
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from hf_agn.exporting.verifying import ODD_TEXTS, Comparison
from hf_agn.inference.backends.onnx import OnnxScorer
from hf_agn.inference.backends.term_table import TermTable
from hf_agn.inference.extras import from_onnx_extra
from hf_agn.inference.manifest import TERM_TABLE, ExportFiles, Manifest
from hf_agn.task import Text

logger = logging.getLogger(__name__)

# The largest difference from the graph's scores, and the random texts that test the compiled
# tokenizer. Both are set by hand.
TOLERANCE = 1e-4
TRIAL_TEXTS = 1000
# Random characters lie below one of these code points: the end of ASCII, the end of the alphabets,
# and the start of the surrogates.
RANGES = (0x80, 0x2100, 0xD800)


def _trial_texts(pieces: list[str]) -> list[Text]:
    """Return texts for comparing two tokenizers: some edge cases, then seeded random strings.

    The random ones mix spaces, Unicode characters and tokens from the vocabulary, `pieces`.
    """
    generator = random.Random(0)

    def fragment() -> str:
        """Return a space, a random character or one of the vocabulary's pieces."""
        character = chr(generator.randrange(generator.choice(RANGES)))
        return generator.choice([" ", character, generator.choice(pieces).lstrip("#")])

    lengths = (generator.randrange(16) for _ in range(TRIAL_TEXTS))
    return [*ODD_TEXTS, *("".join(fragment() for _ in range(length)) for length in lengths)]


def with_fast_path(
    folder: Path, manifest: Manifest, table: TermTable, comparison: Comparison
) -> Manifest:
    """Add a student's table of logits per term to its export, for scoring with fast Numba code.

    The table is deleted again unless its scores agree with the ONNX graph's. The Numba tokenizer is
    used only if it gives the same ids as the export's tokenizer.

    Args:
        folder: The export, which has its graph and tokenizer already.
        manifest: Its manifest so far.
        table: The table to add.
        comparison: The texts on which the table must agree with the graph.

    Returns:
        The manifest, which now says whether the table and the Numba tokenizer are used.
    """
    compiled = from_onnx_extra("hf_agn.inference.backends.compiled.scorer")
    (folder / TERM_TABLE).write_bytes(save(table._asdict()))
    fast = replace(manifest, has_term_table=True, compiled_tokenizer=True)
    scorer = compiled.TableScorer(ExportFiles.read(folder, fast))

    texts = _trial_texts(sorted(scorer.tokenizer.tokenizer.get_vocab()))
    ids, spans = scorer.encode(texts)
    expected = scorer.tokenizer.encode_whole(texts)[0]
    same = all(
        ids[start:end].tobytes() == row
        for (start, end), row in zip(spans, expected, strict=True)
        if end - start <= manifest.token_limit
    )
    if scorer.word_pieces is None or not same:
        logger.info("Only BERT's tokenizer is compiled, so this student keeps its own, slower one.")
        fast.compiled_tokenizer = False
        scorer.word_pieces = None

    graph = OnnxScorer(ExportFiles.read(folder, manifest))
    if np.abs(comparison.results(scorer) - comparison.results(graph)).max() <= TOLERANCE:
        return fast
    logger.warning("The compiled table differs from the graph, so the slower graph will serve.")
    (folder / TERM_TABLE).unlink()
    return manifest

"""A model's counts of terms under each label, in one form for a saved model and for an export.

They need no torch, and hold nothing that the model does not store already.
"""

from typing import TYPE_CHECKING, cast

import numpy as np

from hf_agn.atomic.own_files import MANIFEST
from hf_agn.inference.backends.onnx import ExportScorer
from hf_agn.inference.manifest import damaged
from hf_agn.inference.predictor import Scorer

if TYPE_CHECKING:
    from hf_agn.inference.backends.pytorch import TorchScorer

Counts = dict[int, int]  # by a token's id, or by a `pair_key`

# As in `models/terms.py`, which needs torch. No token's id reaches it.
TOKEN_STRIDE = 2**28
# A table with more entries gives only its tokens, so that an export's manifest stays small. Set by
# hand.
MAX_ENTRIES_WITH_PAIRS = 500_000


def pair_key(first: int, second: int) -> int:
    """Pack two adjacent token ids into one integer, which is larger than any token id."""
    return (first + 1) * TOKEN_STRIDE + second


def is_pair(key: int) -> bool:
    """Tell whether a term's integer key stands for a pair of tokens, and not a single one."""
    return key >= TOKEN_STRIDE


def table_counts(scorer: "TorchScorer", with_pairs: bool) -> dict[str, Counts]:
    """Return each label's counts of tokens in a saved model, and if asked of pairs of tokens."""
    from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS  # It needs torch.

    statistics = scorer.model.term_statistics
    if statistics is None:
        return {}
    keys, columns, counts = (part.numpy() for part in statistics.table.entries())
    kinds, terms = np.divmod(keys, KIND_STRIDE)
    wanted = kinds == TERM_KINDS["token"]
    if with_pairs:
        wanted |= terms >= TOKEN_STRIDE
    labels = scorer.task.labels
    wanted &= columns < len(labels)  # A multi-label model has one more column, for all rows.
    found: dict[str, Counts] = {}
    entries = (part[wanted].tolist() for part in (terms, columns, counts))
    for term, column, count in zip(*entries, strict=True):
        found.setdefault(labels[column], {})[term] = count
    return found


def _of_saved_model(scorer: "TorchScorer") -> dict[str, Counts]:
    """Return a saved model's training counts, by label and then by term.

    Pairs of tokens are included only if the model drops its rare tokens and its table is small.
    """
    from hf_agn.tokenization.word_tokenizer import has_rare_words, is_trained_on_data

    config = scorer.model.config
    is_pruned = is_trained_on_data(scorer.tokenizer) and not has_rare_words(scorer.tokenizer)
    drops_rare_tokens = is_pruned or config.min_count > 1
    return table_counts(scorer, drops_rare_tokens and config.num_entries <= MAX_ENTRIES_WITH_PAIRS)


def _of_export(scorer: ExportScorer) -> dict[str, Counts]:
    """Return the training counts in an export's manifest, by label and then by term."""
    found = {}
    for label, written in (scorer.manifest.label_counts or {}).items():
        entries = (entry.split(":") for entry in written.split())
        try:
            found[label] = {int(term): int(count) for term, count in entries}
        except ValueError as error:
            raise damaged(scorer.files.folder / MANIFEST, "its label_counts are invalid") from error
    return found


def label_counts(scorer: Scorer) -> dict[str, Counts]:
    """Return how often each term occurred in training, by label and then by the term's key.

    A label without counts is left out. The result is empty for an export of format 1 or 2.
    """
    if isinstance(scorer, ExportScorer):
        return _of_export(scorer)
    return _of_saved_model(cast("TorchScorer", scorer))


def for_manifest(counts: dict[str, Counts]) -> dict[str, str]:
    """Return each label's term counts as one string: `{7: 2, 9: 1}` gives `"7:2 9:1"`.

    A string is quick to skip when a manifest is read and the counts are not needed.
    """
    return {
        label: " ".join(f"{term}:{count}" for term, count in terms.items())
        for label, terms in counts.items()
    }

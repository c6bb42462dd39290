"""Telling from a model's counts that it was trained on some rows."""

from collections.abc import Iterable
from itertools import islice

import torch

from hf_agn.data.identifiers import masked
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.terms import term_keys
from hf_agn.task import Label, Text, halves
from hf_agn.tokenization.encoding import encode

ROWS_READ, CHARACTERS_READ = 1000, 1000
FEWEST_EXPLAINED = 5
# Of the rows that tell, all are explained if all were counted, and under half if none were.
SUSPICIOUS_SHARE = 0.7


def looks_trained_on(scorer: TorchScorer, rows: Iterable[tuple[Text, Label]]) -> bool:
    """Whether most of these rows seem to be among those that the model counted.

    A counted row has all its tokens under its label. So a row that lacks one there is new, and a
    row that lacks none and is the only source of one is explained best by having been counted.
    """
    config, statistics = scorer.model.config, scorer.model.term_statistics
    if statistics is None or "token" not in config.term_kinds:
        return False
    table, explained, new = statistics.table, 0, 0
    for text, label in islice(rows, ROWS_READ):
        if not isinstance(label, str):
            column = -1  # It counts all rows.
        elif label in config.label_names:
            column = config.label_names.index(label)
        else:
            continue
        start = masked(halves(text)[0][:CHARACTERS_READ], " ")
        if len(start) == CHARACTERS_READ:
            start = start.rpartition(" ")[0]  # The last word may be cut.
        ids = encode([start], scorer.tokenizer, config)["input_ids"][0][: config.max_tokens // 2]
        tokens = torch.tensor([ids], dtype=torch.long, device=table.keys.device)
        keys, own = term_keys(tokens, ["token"]).unique(return_counts=True)
        counts = table.lookup(keys)
        # Under a higher `min_count`, a token may have been counted and not stored.
        spare = (counts[:, column] - own)[counts.any(1) | (config.min_count == 1)]
        if len(spare):
            new += int(spare.min() < 0)
            explained += int(spare.min() == 0)
    return explained >= FEWEST_EXPLAINED and explained > SUSPICIOUS_SHARE * (explained + new)

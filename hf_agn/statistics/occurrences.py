"""Finding which texts each term occurs in, so that a model stores only terms that several share.

A witness, as a saved count table calls it, is one occurrence: a row `(key, line, source)`. The
source is a text or its group. `models/privacy.py` decides from these what may be stored.
"""

from collections.abc import Sequence

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor, nn

from hf_agn.data.identity import fingerprint
from hf_agn.data.stored_rows import SOURCE, Batch
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import find_rows
from hf_agn.models.privacy import UNKNOWN_GROUP, independent_records, texts_needed
from hf_agn.models.terms import term_keys
from hf_agn.models.window import counted_tokens
from hf_agn.tokenization.batches import (
    TOKENS_PER_BATCH,
    Numbers,
    labelled_batches,
    pad_texts,
    unpadded_texts,
)
from hf_agn.tokenization.lengths import group_by_length
from hf_agn.tokenization.token_lines import IDENTIFIER, LINES, TEXT_ID


def terms_with_lines(
    config: BaseConfig, texts: Sequence[np.ndarray], lines: Sequence[Numbers] | None
) -> tuple[Tensor, Tensor]:
    """Return each term's key and a hash of its line of text, both `[batch, tokens, kinds]`.

    A pair belongs to the line in which it ends. Padding, and a term that touches an address or a
    long number, get a reserved value in place of the hash, which keeps them from being counted.

    Args:
        config: The model's config.
        texts: Unpadded token ids.
        lines: Each token's line hash or that reserved value. With `None`, all tokens are one line.
    """
    tokens = counted_tokens(config, *pad_texts(texts))
    own = tokens.mask.long()
    if lines is not None and tokens.mask.any():
        padded = np.zeros((len(texts), max(map(len, texts))), np.int64)
        for row, (line, text) in enumerate(zip(lines, texts, strict=True)):
            padded[row, : len(text)] = line  # A single hash stands for all of a text's tokens.
        own = tokens.window.take(torch.from_numpy(padded))
    follows_identifier = nn.functional.pad(own[:, :-1] == IDENTIFIER, (1, 0))
    by_kind = {"token": own, "pair": own.masked_fill(follows_identifier, IDENTIFIER)}
    term_lines = torch.stack([by_kind[kind] for kind in config.term_kinds], dim=-1)
    return term_keys(tokens.ids, config.term_kinds), term_lines


def _sources(batch: Batch, group_column: str | None) -> Tensor:
    """Return a hash of each row's source: its group if it has one, or else its text."""
    if SOURCE in batch or group_column is None:
        return torch.tensor(batch.get(SOURCE, batch[TEXT_ID]))
    groups = batch[group_column]
    return torch.tensor([UNKNOWN_GROUP if g is None else fingerprint(str(g)) for g in groups])


def _batch_witnesses(config: BaseConfig, batch: Batch, labels: Tensor, sources: Tensor) -> Tensor:
    """Return a row `(key, line hash, source hash)` for each occurrence of a term in a batch.

    `sources` has a hash of each row's text or group. Addresses and long numbers are left out. Each
    label of a text also gets a row: its id, and the text's hash twice.
    """
    rows, columns = config.kind.table_cells(labels)
    identities = torch.tensor(batch[TEXT_ID])[rows]
    found = [torch.stack([columns, identities, identities], dim=1)]
    texts = unpadded_texts(batch)
    for group in group_by_length(list(map(len, texts)), TOKENS_PER_BATCH):
        keys, lines = terms_with_lines(
            config, [texts[row] for row in group], [batch[LINES][row] for row in group]
        )
        witnesses = torch.stack([keys, lines, sources[group, None, None].expand_as(keys)], dim=-1)
        found.append(witnesses[lines != IDENTIFIER])
    return torch.cat(found)


def find_occurrence_records(
    config: BaseConfig, dataset: Dataset, group_column: str | None, terms: Tensor
) -> Tensor:
    """Return the occurrences that show which terms and labels are common enough to store.

    Each is a row `(term key or label id, line hash, text or group hash)`. A key has at most as many
    as storing it requires, no two from the same line, text or group. One process reads the rows, so
    that the number of workers cannot change what is stored.

    Args:
        config: The model's config.
        dataset: Tokenized, labelled rows, with the line hashes that `with_lines` adds.
        group_column: Rows with the same value there count as one source.
        terms: The ascending keys of the terms whose occurrences are wanted.
    """
    most = texts_needed(config.min_count)
    # Most occurrences are of keys that have enough records already, and need not be sorted.
    wanted = torch.cat([torch.arange(len(config.count_columns)), terms])
    kept = torch.zeros(0, 3, dtype=torch.long)
    waiting: list[Tensor] = []
    for batch, labels in labelled_batches(dataset, config, group_column, (LINES, TEXT_ID, SOURCE)):
        found = _batch_witnesses(config, batch, labels, _sources(batch, group_column))
        keys = found[:, 0].contiguous()
        found = found[wanted[find_rows(wanted, keys)] == keys]
        waiting.append(independent_records(found, most))
        if sum(map(len, waiting)) > len(kept):  # So the time stays near linear in the rows.
            kept = independent_records(torch.cat([kept, *waiting]), most)
            waiting = []
            recorded, sizes = kept[:, 0].unique(return_counts=True)
            is_settled = (sizes >= most) & (recorded >= len(config.count_columns))
            wanted = wanted[~torch.isin(wanted, recorded[is_settled], assume_unique=True)]
    return independent_records(torch.cat([kept, *waiting]), most)

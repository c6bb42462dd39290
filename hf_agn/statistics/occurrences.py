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
from hf_agn.models.privacy import UNKNOWN_GROUP, independent_records, texts_needed
from hf_agn.models.terms import term_keys
from hf_agn.models.window import counted_tokens
from hf_agn.tokenization.batches import (
    TOKENS_PER_BATCH,
    Numbers,
    labelled_batches,
    pad_rows,
    pad_texts,
    unpadded_texts,
)
from hf_agn.tokenization.lengths import group_by_length
from hf_agn.tokenization.token_lines import IDENTIFIER, LINES, TEXT_ID


def terms_with_lines(
    config: BaseConfig, texts: Sequence[np.ndarray], lines: Sequence[Numbers] | None
) -> tuple[Tensor, Tensor]:
    """Return each term's key and the hash of its line, both `[batch, tokens, kinds]`.

    A pair belongs to the line in which it ends. Padding has the line `IDENTIFIER`.

    Args:
        config: The model's config.
        texts: Unpadded token ids.
        lines: Each token's line, from `with_lines`. Without them, no token is an identifier.
    """
    tokens = counted_tokens(config, *pad_texts(texts))
    own = tokens.mask.long()
    if lines is not None and tokens.mask.any():
        rows = zip(lines, texts, strict=True)
        for_each_token = [np.broadcast_to(line, len(text)) for line, text in rows]
        own = tokens.window.take(pad_rows(for_each_token, torch.long))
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
    """Return every occurrence of a term or a label in a batch, as `[witnesses, 3]`."""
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
    config: BaseConfig, dataset: Dataset, group_column: str | None
) -> Tensor:
    """Return independent occurrences of each term and label, as many as storing one requires.

    One process reads the rows, so that the number of workers cannot change what is stored.

    Args:
        config: The model's config.
        dataset: Tokenized, labelled rows, after `with_lines`.
        group_column: Rows with the same value there count as one source.
    """
    most = texts_needed(config.min_count)
    kept = torch.zeros(0, 3, dtype=torch.long)
    waiting: list[Tensor] = []
    for batch, labels in labelled_batches(dataset, config, group_column, (LINES, TEXT_ID, SOURCE)):
        found = _batch_witnesses(config, batch, labels, _sources(batch, group_column))
        waiting.append(independent_records(found, most))
        if sum(map(len, waiting)) > len(kept):  # So the time stays near linear in the rows.
            kept = independent_records(torch.cat([kept, *waiting]), most)
            waiting = []
    return independent_records(torch.cat([kept, *waiting]), most)

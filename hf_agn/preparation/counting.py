"""Counting terms under labels, in one pass, with memory that follows the table."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import CountTable, Entries, merge_entries
from hf_agn.models.terms import term_keys
from hf_agn.models.window import read_tokens
from hf_agn.preparation.batches import group_by_length, labelled_batches, pad_texts, unpadded_texts

TOKENS_PER_GROUP = 262_144


def fold_of(token_ids: np.ndarray, folds: int) -> int:
    """A row's fold follows from its text alone, so copies of a text share one."""
    digest = hashlib.blake2b(token_ids.astype("<i8").tobytes(), digest_size=8).digest()
    return int.from_bytes(digest, "little") % folds


class Tally:
    """A growing sum of entries. It merges when the backlog has outgrown the sum, so that the
    work stays near linear in the corpus and the memory near the size of the table."""

    def __init__(self) -> None:
        self.parts: list[Entries] = []
        self.merged = self.backlog = 0

    def add(self, entries: Entries) -> None:
        self.parts.append(entries)
        self.backlog += len(entries.keys)
        if self.backlog > self.merged:
            self.parts = [merge_entries(self.parts)]
            self.merged, self.backlog = len(self.parts[0].keys), 0


def occurrences(config: BaseConfig, texts: Sequence[np.ndarray], labels: Tensor) -> Entries:
    """One entry for each term of each text."""
    limit, keep_last = config.token_limit, config.closing_tokens
    tokens = read_tokens(*pad_texts(texts), limit=limit, keep_last=keep_last)
    keys = term_keys(tokens.ids, config.term_kinds)
    labels = labels[:, None, None].expand_as(keys)[tokens.mask].flatten()
    return Entries(keys[tokens.mask].flatten(), labels, torch.ones_like(labels))


def count_folds(config: BaseConfig, dataset: Dataset, folds: int) -> list[CountTable]:
    """Count each fold of a tokenized dataset into a table of its own."""
    tallies = [Tally() for _ in range(folds)]
    for batch, labels in labelled_batches(dataset, len(config.label_names)):
        texts = unpadded_texts(batch)
        for fold, rows in groups_within_folds(texts, folds, TOKENS_PER_GROUP):
            tallies[fold].add(occurrences(config, [texts[row] for row in rows], labels[rows]))
    names, digest = config.label_names, config.vocabulary_digest
    return [CountTable.from_entries(tally.parts, names, digest) for tally in tallies]


def groups_within_folds(
    texts: Sequence[np.ndarray], folds: int, max_tokens: int
) -> list[tuple[int, list[int]]]:
    """Group row numbers so that each group has one fold and texts of similar length."""
    members: dict[int, list[int]] = {}
    for row, text in enumerate(texts):
        members.setdefault(fold_of(text, folds), []).append(row)
    return [
        (fold, [rows[index] for index in group])
        for fold, rows in members.items()
        for group in group_by_length([len(texts[row]) for row in rows], max_tokens)
    ]


def count_terms(config: BaseConfig, dataset: Dataset) -> CountTable:
    """Count how often each term of a tokenized dataset occurs under each integer `label`.

    Example:
        >>> table = hf_agn.count_terms(model.config, train)
        >>> table.save("counts.safetensors")
    """
    return count_folds(config, dataset, folds=1)[0]


def shuffle_terms(table: CountTable, share: float, seed: int) -> CountTable:
    """The AGN paper's attack: a random `share` of the terms deal their counts among themselves."""
    generator = torch.Generator().manual_seed(seed)
    keys = table.keys.clone()
    chosen = torch.randperm(len(keys), generator=generator)[: round(share * len(keys))]
    keys[chosen] = keys[chosen.roll(1)]
    entries = table.entries()._replace(keys=keys.repeat_interleave(table.offsets.diff()))
    return CountTable.from_entries([entries], table.label_names, table.vocabulary_digest)

"""Counting terms under labels, in one pass, with memory in proportion to the table."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pyarrow
import torch
from datasets import Dataset
from torch import Tensor

from hf_agn import limits
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import CountTable, Entries, merge_entries
from hf_agn.models.privacy import fewest_occurrences, term_totals
from hf_agn.statistics.occurrences import find_occurrence_records, terms_with_lines
from hf_agn.tokenization.batches import (
    TOKENS_PER_BATCH,
    Numbers,
    label_column,
    labelled_batches,
    unpadded_texts,
)
from hf_agn.tokenization.lengths import group_by_length
from hf_agn.tokenization.token_lines import IDENTIFIER, LINES, with_lines
from hf_agn.tokenization.workers import map_rows

# A key, an offset, a label and a count: what an entry takes where its term has no other.
BYTES_PER_ENTRY = 28


def fold_of(token_ids: np.ndarray, folds: int, group: object = None) -> int:
    """Return a row's fold: a hash of its group, or else of its text, so that copies share one."""
    if folds == 1:
        return 0
    source = token_ids.astype("<i8").tobytes() if group is None else str(group).encode()
    return int.from_bytes(hashlib.blake2b(source, digest_size=8).digest(), "little") % folds


class EntryAccumulator:
    """A running sum of count table entries.

    It merges them when the backlog reaches half the sum, so that the time stays near linear in the
    corpus, and the memory near the size of the table.
    """

    def __init__(self) -> None:
        self.parts: list[Entries] = []
        self.merged = 0
        self.backlog = 0

    def add(self, entries: Entries) -> None:
        """Add `(term key, label, count)` entries to the running sum.

        Repeats are added up only once the waiting entries number over half of those summed so far.
        """
        self.parts.append(entries)
        self.backlog += len(entries.keys)
        if self.backlog > self.merged / 2:
            self.parts = [merge_entries(self.parts)]
            self.merged = len(self.parts[0].keys)
            self.backlog = 0


def occurrences(
    config: BaseConfig, texts: Sequence[np.ndarray], lines: Sequence[Numbers] | None, labels: Tensor
) -> Entries:
    """Return `(term key, label, 1)` for each term of each text, under each of the text's labels.

    Args:
        config: The model's config.
        texts: Unpadded token ids.
        lines: A hash of each token's line of text, or a mark on addresses and long numbers, which
            are then left out.
        labels: Each text's label id, or zeros and ones.
    """
    rows, columns = config.kind.table_cells(labels)
    keys, term_lines = terms_with_lines(config, texts, lines)
    keys = keys[rows]
    counted = (term_lines != IDENTIFIER)[rows]
    columns = columns[:, None, None].expand_as(keys)[counted]
    return Entries(keys[counted], columns, torch.ones_like(columns))


def _count_shard(
    config: BaseConfig, dataset: Dataset, folds: int, group_column: str | None
) -> pyarrow.Table:
    """Count some rows, and return an Arrow table with one row for each fold's count table."""
    accumulators = [EntryAccumulator() for _ in range(folds)]
    for batch, labels in labelled_batches(dataset, config, group_column, [LINES]):
        texts = unpadded_texts(batch)
        groups = batch.get(group_column or "")
        for fold, rows in batches_within_folds(texts, groups, folds, TOKENS_PER_BATCH):
            lines = [batch[LINES][row] for row in rows] if LINES in batch else None
            found = occurrences(config, [texts[row] for row in rows], lines, labels[rows])
            accumulators[fold].add(found)
        check_table_size(sum(accumulator.merged for accumulator in accumulators))
    tables = (
        CountTable.from_entries(accumulators.pop(0).parts, config.count_columns)
        for _ in range(folds)
    )
    return pyarrow.concat_tables(map(_as_row, tables))


def _as_row(table: CountTable) -> pyarrow.Table:
    """Pack a count table into one Arrow row, which a worker can return and `datasets` cache."""
    return pyarrow.table(
        {
            name: pyarrow.LargeListArray.from_arrays([0, len(tensor)], tensor.numpy())
            for name, tensor in table.named_buffers()
        }
    )


def _from_row(row: pyarrow.Table, config: BaseConfig) -> CountTable:
    """Rebuild a count table from one Arrow row, which has a column for each of its tensors."""
    table = CountTable(config.count_columns, config.vocabulary_digest)
    for name in row.column_names:
        setattr(table, name, torch.tensor(row[name][0].values.to_numpy()))
    return table


def count_folds(
    config: BaseConfig,
    dataset: Dataset,
    folds: int,
    group_column: str | None = None,
    num_proc: int | None = None,
) -> list[CountTable]:
    """Count each fold of a tokenized dataset into a table of its own.

    Args:
        config: The model's config.
        dataset: Tokenized, labelled rows. Addresses and long numbers are not counted if
            `with_lines` has marked them.
        folds: How many tables to return. A hash of a row's text or group decides its fold.
        group_column: Rows with the same value there share a fold.
        num_proc: How many worker processes share the rows.
    """
    if len(dataset) == 0:
        return [CountTable(config.count_columns, config.vocabulary_digest) for _ in range(folds)]

    def count(_: pyarrow.Table, rows: list[int]) -> pyarrow.Table:
        """Return the count tables of these consecutive rows, as one Arrow row for each fold."""
        shard = dataset.select(range(rows[0], rows[-1] + 1))
        return _count_shard(config, shard, folds, group_column)

    # The shard is read in small batches by `count`, so `map` itself need load only one column.
    label = label_column(dataset)
    counted = map_rows(
        dataset.select_columns(label).with_format("arrow"),
        count,
        depends_on=(dataset._fingerprint, folds, group_column, _what_is_counted(config)),
        num_proc=num_proc,
        with_indices=True,
        batch_size=None,
        remove_columns=label,
        desc="Counting terms",
    )
    tables = []
    for fold in range(folds):
        shards = [_from_row(counted[row], config) for row in range(fold, len(counted), folds)]
        tables.append(CountTable.add_up(shards) if len(shards) > 1 else shards[0])
        check_table_size(sum(len(table.counts) for table in tables))
    return tables


def _what_is_counted(config: BaseConfig) -> tuple[object, ...]:
    """Return the settings that affect the counts, as part of a cache's key."""
    window = config.token_limit, config.closing_tokens, config.separator_token_id
    return config.term_kinds, config.count_columns, window


def check_table_size(entries: int) -> None:
    """Raise an error if a count table of so many entries would exceed the memory limit."""
    if entries * BYTES_PER_ENTRY > limits.COUNT_TABLE.size:
        raise limits.COUNT_TABLE.refusal(
            "The count table", "Count less with the settings term_kinds or max_counted_tokens"
        )


def batches_within_folds(
    texts: Sequence[np.ndarray], groups: Sequence[object] | None, folds: int, max_tokens: int
) -> list[tuple[int, list[int]]]:
    """Split rows into batches that each have one fold, and texts of similar length.

    Args:
        texts: Unpadded token ids.
        groups: Each row's group, if there are groups.
        folds: How many folds there are.
        max_tokens: The size of a padded batch.

    Returns:
        Each batch's fold and row numbers.
    """
    members: dict[int, list[int]] = {}
    for row, text in enumerate(texts):
        members.setdefault(fold_of(text, folds, groups[row] if groups else None), []).append(row)
    return [
        (fold, [rows[index] for index in batch])
        for fold, rows in members.items()
        for batch in group_by_length([len(texts[row]) for row in rows], max_tokens)
    ]


def add_occurrence_records(
    table: CountTable,
    config: BaseConfig,
    marked: Dataset,
    group_column: str | None,
    is_whole: bool = False,
) -> None:
    """Record in a table which texts have each term, so that a model can drop the rare terms.

    Args:
        table: The counts of `marked`. It is changed in place.
        config: The model's config. With `keep_rare_terms`, nothing is recorded.
        marked: The counted rows, with the hash of each token's line that `with_lines` adds.
        group_column: Rows with the same value there count as one source.
        is_whole: Whether no other table will be added. A term that is too rare to store then needs
            no record, and most pairs are.
    """
    if not config.keep_rare_terms and len(marked):
        terms = table.keys
        if is_whole:
            terms = terms[term_totals(table, config) >= fewest_occurrences(terms, config)]
        table.witnesses = find_occurrence_records(config, marked, group_column, terms)
        table.texts_checked = config.tokenizer is not None


def count_terms(
    config: BaseConfig,
    dataset: Dataset,
    *,
    group_column: str | None = None,
    num_proc: int | None = None,
) -> CountTable:
    """Count how often each term of a tokenized dataset occurs under each integer `label`.

    Every term is kept, so that the tables of shards add up to the table of the whole. The table is
    therefore as private as the data. A model that takes it stores only what several texts share.

    Args:
        config: The config of the model that the table is for.
        dataset: Tokenized rows with an integer `label`.
        group_column: A term then counts as shared only if several of this column's values have it.
        num_proc: How many worker processes share the rows.

    Example:
        >>> table = hf_agn.count_terms(model.config, train)
        >>> table.save("counts.safetensors")
    """
    table = count_folds(config, dataset, folds=1, num_proc=num_proc)[0]
    add_occurrence_records(table, config, with_lines(dataset, config, num_proc), group_column)
    return table


def shuffle_terms(table: CountTable, share: float, seed: int) -> CountTable:
    """Return a table in which a random `share` of the terms have swapped their counts.

    This is the AGN paper's test of a model against wrong statistics.
    """
    generator = torch.Generator().manual_seed(seed)
    keys = table.keys.clone()
    chosen = torch.randperm(len(keys), generator=generator)[: round(share * len(keys))]
    keys[chosen] = keys[chosen.roll(1)]
    entries = table.entries()._replace(keys=keys.repeat_interleave(table.offsets.diff()))
    return CountTable.from_entries([entries], table.label_names, table.vocabulary_digest)

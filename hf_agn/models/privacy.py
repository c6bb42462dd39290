"""Which counts a model may store: only those of terms that several texts have in common.

The evidence is a table's occurrence records, which are saved under the name `witnesses`. A record
is a row `(key, line, source)`. It says that the term occurred in that line of that text or group,
outside any address or long number. Lines and sources are hashes. A label's records have its id as
their key, which no term has, and one of its texts as both line and source.
"""

import torch
from torch import Tensor, nn

from .configuration_base import BaseConfig
from .count_table import ALREADY_STORED, CountTable, Entries
from .terms import KIND_STRIDE, TERM_KINDS

# How many texts must share a term. Set by hand; benchmarks/results/privacy measures what it costs.
MIN_TEXTS = 3
# The source of a row that may belong to any of the groups, and so is not known to add one.
UNKNOWN_GROUP = 0
# Sorting takes several times the records' memory, so more than this many are sorted in parts.
# Both numbers were set by hand, and do not change which records are kept.
RECORDS_PER_SORT = 1_000_000
SORT_PARTS = 13

NOT_FOR_THE_PUBLIC = (
    "This model holds rare terms of its training texts, from which names, passwords and whole "
    "texts can be recovered, so it may not be made public. Keep it private, or train it again with "
    "this version of hf-agn and keep_rare_terms=false, the default outside the paper recipe."
)


def what_it_reveals(has_rare_terms: bool) -> str:
    """Return the notice that tells users what a model can reveal of its training texts."""
    if has_rare_terms:
        return (
            "The model holds rare terms of its training texts, so whoever can download it can "
            "recover names, passwords and whole texts. Keep it as private as the data."
        )
    return (
        "The model can reveal its labels, how often each token of its vocabulary occurred under "
        f"them, and the words and pairs of tokens that at least {MIN_TEXTS} training texts share. "
        "It stores no e-mail address or long number. Like any network's, its weights may hold "
        "traces of single texts."
    )


def texts_needed(min_count: int) -> int:
    """Return how many texts must share a word or a pair before a model may store it."""
    return max(MIN_TEXTS, min_count)


def _first_independent(records: Tensor, most: int) -> Tensor:
    """Return up to `most` occurrences of each term, no two from the same line or source.

    A record is `(term key, line hash, source hash)`, where the source is a text or its group.
    Earlier records are preferred. All of them are sorted at once, which takes much memory.
    """
    waiting = records[records[:, 0].argsort(stable=True)]
    chosen = [waiting[:0]]
    while len(waiting) and len(chosen) <= most:
        sizes = waiting[:, 0].unique_consecutive(return_counts=True)[1]
        chosen.append(waiting[sizes.cumsum(0) - sizes])
        is_new = waiting[:, 1:] != chosen[-1][:, 1:].repeat_interleave(sizes, dim=0)
        waiting = waiting[is_new.all(1)]
    return torch.cat(chosen)


def independent_records(records: Tensor, most: int) -> Tensor:
    """Return up to `most` occurrences of each term, no two from the same line or source.

    A record is `(term key, line hash, source hash)`, where the source is a text or its group.
    Earlier records are preferred. So a line that many texts repeat counts only once.
    """
    if len(records) <= RECORDS_PER_SORT:
        return _first_independent(records, most)
    part_of = records[:, 0] % SORT_PARTS
    return torch.cat(
        [_first_independent(records[part_of == part], most) for part in range(SORT_PARTS)]
    )


def _count_in(keys: Tensor, found: Tensor) -> Tensor:
    """Return how often each of `keys` occurs in `found`."""
    ascending = found.sort().values
    return torch.searchsorted(ascending, keys, right=True) - torch.searchsorted(ascending, keys)


def _distinct_texts(records: Tensor, keys: Tensor, most: int) -> Tensor:
    """Return in how many texts or groups each term or label in `keys` occurs, up to `most`.

    `records` has a row `(key, line hash, text or group hash)` for each occurrence. A repeated line
    counts once, and a key that a model already stores gets `most`.
    """
    recorded_keys, _, sources = records.unbind(1)
    independent = independent_records(records[sources != UNKNOWN_GROUP], most)
    texts = _count_in(keys, independent[:, 0]).maximum(torch.isin(keys, recorded_keys).long())
    return texts.masked_fill(torch.isin(keys, recorded_keys[sources == ALREADY_STORED]), most)


def fewest_occurrences(keys: Tensor, config: BaseConfig) -> Tensor:
    """Return the lowest count at which a model may store each of these terms.

    That is the setting `min_count`, and for a pair of tokens at least three, unless the config
    keeps rare terms. A single token needs no more, since the vocabulary shows it anyway.
    """
    if config.keep_rare_terms:
        return torch.full_like(keys, config.min_count)
    is_pair = keys // KIND_STRIDE == TERM_KINDS["pair"]
    return torch.where(is_pair, texts_needed(config.min_count), config.min_count)


def term_totals(table: CountTable, config: BaseConfig) -> Tensor:
    """Return how often each of the table's terms was counted, over all labels."""
    counts = table.counts
    if not config.kind.is_exclusive:  # The last column counts every row once.
        counts = counts * (table.labels == len(config.label_names))
    return nn.functional.pad(counts.cumsum(0), (1, 0))[table.offsets].diff().cpu()


def with_labels_only(table: CountTable, kept: Tensor) -> CountTable:
    """Return the table without the counts under the labels where the mask `kept` is False."""
    if kept.all():
        return table
    entries = table.entries()
    entries = Entries(*(column[kept.cpu()[entries.labels]] for column in entries))
    return CountTable.from_entries([entries], table.label_names, table.vocabulary_digest)


def storable(table: CountTable, config: BaseConfig) -> CountTable:
    """Return a count table without what is too rare for a model to store, for privacy.

    It leaves out the terms that too few texts share, all counts under a label with fewer than three
    texts, and the records of where terms occurred. With the setting `keep_rare_terms`, the only
    counts left out are those of terms rarer than `min_count`.
    """
    if config.keep_rare_terms:
        return table.only(term_totals(table, config) >= config.min_count)
    records = table.occurrence_records()
    columns = torch.arange(len(table.label_names))
    has_texts = _distinct_texts(records, columns, MIN_TEXTS) >= MIN_TEXTS
    counts = with_labels_only(table, has_texts)
    keys = counts.keys.cpu()
    texts = _distinct_texts(records, keys, texts_needed(config.min_count))
    support = texts.minimum(term_totals(counts, config))
    kept = counts.only(support >= fewest_occurrences(keys, config))
    kept.texts_checked = table.texts_checked
    return kept

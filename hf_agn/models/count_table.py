"""The term counts (TCoL): how often each term occurs under each label."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

TABLE_FORMAT_VERSION = 2
# The line and source of an occurrence record that stands for counts which a model already holds.
ALREADY_STORED = -1
# Merging takes several times its entries in memory, so large tables are merged in ranges of keys.
# The size of a range was set by hand, and does not change the result.
TERMS_PER_RANGE = 250_000


def is_exporting() -> bool:
    """Return whether the code is being traced into a graph, as for ONNX."""
    return torch.compiler.is_exporting() or torch.jit.is_tracing()


def find_rows(ascending: Tensor, keys: Tensor) -> Tensor:
    """Return each key's index in the sorted vector `ascending`, by binary search.

    A key that is not there gets some other valid index, so the caller has to compare the keys.
    """
    last = int(ascending.shape[0]) - 1
    if not is_exporting():
        return torch.searchsorted(ascending, keys).clamp(max=last)
    rows = torch.zeros_like(keys)  # ONNX has no `searchsorted`.
    for bit in reversed(range(last.bit_length())):
        candidate = (rows + 2**bit).clamp(max=last)
        rows = torch.where(ascending[candidate] <= keys, candidate, rows)
    return rows


class Entries(NamedTuple):
    """Counts as three aligned vectors. The same key and label may appear many times."""

    keys: Tensor
    labels: Tensor
    counts: Tensor


def merge_entries(parts: Sequence[Entries]) -> Entries:
    """Join lists of `(term key, label, count)`, adding the counts of the same term and label.

    The result is sorted by key and then by label.
    """
    keys, labels, counts = (torch.cat(column).long() for column in zip(*parts, strict=True))
    if len(keys) == 0:
        return Entries(keys, labels, counts)
    terms, term_index = keys.unique(return_inverse=True)
    stride = int(labels.max()) + 1
    cells, cell_index = (term_index * stride + labels).unique(return_inverse=True)
    sums = torch.zeros_like(cells).index_add_(0, cell_index, counts)
    return Entries(terms[cells // stride], cells % stride, sums)


class CountTable(nn.Module):
    """A sparse table of integer counts, with a row for each term and a column for each label.

    Term `keys[i]` has the counts `counts[offsets[i]:offsets[i + 1]]`, under the same slice of
    `labels`. Integers survive a change of the model's dtype.

    A table from `count_terms` also has `witnesses`: records of the texts in which each term
    occurred, by which a model decides what it may store (see `privacy.py`). `texts_checked` says
    that the texts behind all its counts were checked for rare terms and identifiers.

    Args:
        label_names: The columns. `count_terms` and `load` make tables, so few programs call this.

    Example:
        >>> both = hf_agn.count_terms(model.config, march) + hf_agn.count_terms(model.config, april)
        >>> both.save("counts.safetensors")
        >>> hf_agn.CountTable.load("counts.safetensors").lookup(both.keys[:3])
    """

    keys: Tensor
    offsets: Tensor
    labels: Tensor
    counts: Tensor
    label_totals: Tensor

    def __init__(
        self,
        label_names: Sequence[str],
        vocabulary_digest: str | None = None,
        num_terms: int = 0,
        num_entries: int = 0,
    ) -> None:
        super().__init__()
        self.label_names = list(label_names)
        self.vocabulary_digest = vocabulary_digest
        self.witnesses: Tensor | None = None
        self.texts_checked = False
        self.register_buffer("keys", torch.zeros(num_terms, dtype=torch.int64))
        self.register_buffer("offsets", torch.zeros(num_terms + 1, dtype=torch.int64))
        self.register_buffer("labels", torch.zeros(num_entries, dtype=torch.int32))
        self.register_buffer("counts", torch.zeros(num_entries, dtype=torch.int64))
        self.register_buffer("label_totals", torch.zeros(len(self.label_names), dtype=torch.int64))

    def reset_parameters(self) -> None:
        """Empty the table. A checkpoint that fits only part of it must leave no garbage."""
        for tensor in self.buffers():
            tensor.zero_()

    @classmethod
    def from_entries(
        cls,
        parts: Sequence[Entries],
        label_names: Sequence[str],
        vocabulary_digest: str | None = None,
    ) -> Self:
        """Build a table from `(term key, label, count)` entries in any order, adding up repeats.

        Args:
            parts: The entries, in any number of pieces.
            label_names: The columns, which the entries' labels index.
            vocabulary_digest: The hash of the vocabulary that the keys were made with.
        """
        empty = cls(label_names).entries()
        return cls._from_merged([merge_entries([empty, *parts])], label_names, vocabulary_digest)

    @classmethod
    def _from_merged(
        cls, runs: Iterable[Entries], label_names: Sequence[str], vocabulary_digest: str | None
    ) -> Self:
        """Build a table from chunks of `(term key, label, count)` entries that are already sorted.

        No term and label may repeat, and each chunk's keys must be above those of the one before.
        """
        table = cls(label_names, vocabulary_digest)
        columns = {name: [getattr(table, name)] for name in ("keys", "offsets", "labels", "counts")}
        entries = 0
        for keys, labels, counts in runs:
            terms, sizes = keys.unique_consecutive(return_counts=True)
            found = terms, entries + sizes.cumsum(0), labels.int(), counts
            for column, values in zip(columns.values(), found, strict=True):
                column.append(values)
            table.label_totals.index_add_(0, labels, counts)
            entries += len(counts)
        for name in list(columns):
            setattr(table, name, torch.cat(columns.pop(name)))
        return table

    @classmethod
    def add_up(cls, tables: Sequence["CountTable"]) -> Self:
        """Return the sum of several tables, using little more memory than the result takes."""
        first = tables[0]
        for other in tables[1:]:
            first.require_compatible(other)
        runs = map(merge_entries, entries_by_range(tables))
        total = cls._from_merged(runs, first.label_names, first.vocabulary_digest)
        if any(table.witnesses is not None for table in tables):
            total.witnesses = torch.cat([table.occurrence_records() for table in tables])
        total.texts_checked = all(table.texts_checked or not len(table.keys) for table in tables)
        return total

    def occurrence_records(self) -> Tensor:
        """Return the records of where each term occurred, which show whether it is rare.

        Each row of the `[records, 3]` result is a term's key or a label's id, a hash of the line,
        and a hash of the text or group. A table without records, such as a model's own, gives a
        placeholder for each term and counted label, which lets it be stored again.
        """
        if self.witnesses is not None:
            return self.witnesses
        keys = torch.cat([self.label_totals.nonzero()[:, 0], self.keys]).cpu()
        return nn.functional.pad(keys[:, None], (0, 2), value=ALREADY_STORED)

    def entries(self, start: int = 0, stop: int | None = None) -> Entries:
        """Return the stored counts as vectors of term keys, label ids and counts, on the CPU.

        `start` and `stop` slice the table's terms, which are in the order of their keys.
        """
        offsets = self.offsets[start : None if stop is None else stop + 1]
        keys = self.keys[start:stop].repeat_interleave(offsets.diff())
        used = slice(int(offsets[0]), int(offsets[-1]))
        return Entries(keys.cpu(), self.labels[used].long().cpu(), self.counts[used].cpu())

    def only(self, kept: Tensor) -> Self:
        """Return a new table of the terms where `kept`, a boolean for each term, is True."""
        chosen = kept.cpu().repeat_interleave(self.offsets.diff().cpu())
        entries = Entries(*(column[chosen] for column in self.entries()))
        return self._from_merged([entries], self.label_names, self.vocabulary_digest)

    def lookup(self, keys: Tensor) -> Tensor:
        """Return each key's count under every label, `[..., labels]`; zeros for an unseen key."""
        num_labels = len(self.label_totals)
        dense = keys.new_zeros(*keys.shape, num_labels)
        if len(self.keys) == 0:
            return dense
        if not is_exporting():
            return self._gather_entries(keys, dense)
        rows = find_rows(self.keys, keys)
        slots = self.offsets[rows][..., None] + torch.arange(num_labels, device=keys.device)
        present = (slots < self.offsets[rows + 1][..., None]) & (self.keys[rows] == keys)[..., None]
        slots = slots * present
        return dense.scatter_add(-1, self.labels[slots].long(), self.counts[slots] * present)

    def _gather_entries(self, keys: Tensor, dense: Tensor) -> Tensor:
        """Fill and return `dense`, zeros of shape `[..., labels]`, with each term key's counts.

        It reads only the counts that are stored. Their number depends on the input, so this cannot
        be exported to ONNX.
        """
        wanted = keys.flatten()
        rows = find_rows(self.keys, wanted)
        starts = self.offsets[rows]
        sizes = (self.offsets[rows + 1] - starts) * (self.keys[rows] == wanted)
        owners = torch.repeat_interleave(sizes)
        slots = torch.arange(len(owners), device=keys.device)
        slots = slots + (starts - sizes.cumsum(0) + sizes)[owners]
        dense.view(-1)[owners * dense.shape[-1] + self.labels[slots]] = self.counts[slots]
        return dense

    def require_compatible(self, other: "CountTable") -> None:
        """Raise a `ValueError` unless `other` has the same labels and the same vocabulary."""
        if other.label_names != self.label_names:
            raise ValueError(
                f"The count tables have different labels: {self.label_names} and "
                f"{other.label_names}. Count both with the same `id2label`."
            )
        if other.vocabulary_digest != self.vocabulary_digest:
            raise ValueError(
                "The count tables come from different tokenizers. Count both with the same one."
            )

    def __add__(self, other: "CountTable") -> Self:
        return self.add_up([self, other])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as one safetensors file."""
        description = {
            "format_version": TABLE_FORMAT_VERSION,
            "label_names": self.label_names,
            "vocabulary_digest": self.vocabulary_digest,
            "texts_checked": self.texts_checked,
        }
        tensors = self.state_dict()
        if self.witnesses is not None:
            tensors["witnesses"] = self.witnesses
        save_file(tensors, path, metadata={"count_table": json.dumps(description)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        try:
            with safe_open(path, framework="pt") as file:
                description = json.loads((file.metadata() or {})["count_table"])
                if description["format_version"] > TABLE_FORMAT_VERSION:
                    raise ValueError(f"{path} was saved by a newer hf-agn. Upgrade to open it.")
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            num_terms = len(tensors["keys"])
            num_entries = len(tensors["counts"])
        except (SafetensorError, KeyError) as error:
            raise ValueError(f"{path} is not a whole count table: {error}") from error
        table = cls(
            description["label_names"], description["vocabulary_digest"], num_terms, num_entries
        )
        table.witnesses = tensors.pop("witnesses", None)
        table.texts_checked = description.get("texts_checked", False)
        table.load_state_dict(tensors)
        return table


def entries_by_range(tables: Sequence[CountTable]) -> Iterator[list[Entries]]:
    """Yield the tables' counts for one range of term keys at a time, in ascending order.

    Each item has, for every table, its `(term key, label, count)` entries in that range. Large
    tables can so be merged in little memory.
    """
    step = max(TERMS_PER_RANGE // len(tables), 1)
    bounds = max((table.keys for table in tables), key=len)[step::step].contiguous()
    cuts = [
        [0, *torch.searchsorted(table.keys, bounds.to(table.keys.device)).tolist(), len(table.keys)]
        for table in tables
    ]
    for index in range(len(bounds) + 1):
        yield [
            table.entries(*rows[index : index + 2])
            for table, rows in zip(tables, cuts, strict=True)
        ]

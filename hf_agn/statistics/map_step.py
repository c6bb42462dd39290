"""Fitting a model's statistics, and attaching them to a dataset."""

import copy
import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from datasets import Dataset, Features, List, Value
from torch import Tensor, nn

from hf_agn.data.sampling import sample_rows
from hf_agn.data.stored_rows import Batch
from hf_agn.errors import InputError
from hf_agn.models.count_table import CountTable, entries_by_range, merge_entries
from hf_agn.models.privacy import with_labels_only
from hf_agn.models.term_statistics import CELLS_PER_LOOKUP, TermStatistics
from hf_agn.statistics.counting import (
    add_occurrence_records,
    batches_within_folds,
    check_table_size,
    count_folds,
    shuffle_terms,
)
from hf_agn.statistics.vnet import train_vnet
from hf_agn.tokenization.batches import ROWS_PER_READ, input_columns, pad_texts, unpadded_texts
from hf_agn.tokenization.collator import EVIDENCE, LATENTS
from hf_agn.tokenization.token_lines import with_lines
from hf_agn.tokenization.workers import map_rows

# The V-Net trains on a sample of the rows, of at most this many numbers. Both were set by hand.
VNET_SAMPLE_CELLS = 16_000_000
VNET_SAMPLE_ROWS = 8192

HeldOutFolds = Sequence[CountTable | None]


def statistics_of(model: nn.Module) -> TermStatistics | None:
    """Find a model's counts and V-Net, also under a wrapper such as PEFT's."""
    if not hasattr(model, "term_statistics"):
        raise InputError(
            f"A {type(model).__name__} has no term statistics. Build the model with "
            "hf_agn.AGNForSequenceClassification.from_backbone."
        )
    statistics: TermStatistics | None = model.term_statistics  # type: ignore[assignment]
    return statistics


def _lookups(
    statistics: TermStatistics, batch: Batch, group_column: str | None, held_out: HeldOutFolds
) -> Iterator[tuple[list[int], tuple[Tensor, Tensor, CountTable | None]]]:
    """Split rows into padded batches of one fold each, ready for looking up their counts.

    It yields a batch's row numbers, with its token ids, its mask and the counts to subtract.

    Args:
        statistics: The model's counts and V-Net.
        batch: Tokenized rows.
        group_column: Rows with the same value there share a fold.
        held_out: For each fold, the counts to subtract for its rows. `[None]` subtracts nothing.
    """
    device = statistics.table.keys.device
    # Counting at least 16 labels bounds the tokens of a batch where the labels are few.
    max_tokens = CELLS_PER_LOOKUP // max(len(statistics.config.label_names), 16)
    texts = unpadded_texts(batch)
    groups = batch.get(group_column or "")
    for fold, rows in batches_within_folds(texts, groups, len(held_out), max_tokens):
        input_ids, mask = pad_texts([texts[row] for row in rows])
        table = held_out[fold]
        yield (
            rows,
            (input_ids.to(device), mask.to(device), None if table is None else table.to(device)),
        )


def _vnet_sample(
    statistics: TermStatistics,
    dataset: Dataset,
    group_column: str | None,
    held_out: HeldOutFolds,
    seed: int,
) -> Tensor:
    """Return the scaled counts of a random sample of rows, for the V-Net to train on.

    `held_out` has each fold's counts, which are subtracted for the rows of that fold. Rows with the
    same value in `group_column` share a fold.
    """
    config = statistics.config
    order = sample_rows(len(dataset), seed, VNET_SAMPLE_ROWS)
    columns = dataset.with_format(None).select_columns(input_columns(dataset, group_column))
    batch = columns[order.tolist()]
    texts = unpadded_texts(batch)
    sizes = [min(len(t), config.max_tokens) if config.latent_per == "token" else 1 for t in texts]
    fitting = np.searchsorted(np.cumsum(sizes), VNET_SAMPLE_CELLS // config.vnet_input_size) + 1
    batch = {name: values[:fitting] for name, values in batch.items()}
    lookups = _lookups(statistics, batch, group_column, held_out)
    scaled = (statistics.scaled_counts(*arguments) for _, arguments in lookups)
    return torch.cat([features[mask].cpu() for features, mask, _ in scaled])


def fit_statistics(
    model: nn.Module,
    dataset: Dataset,
    *,
    seed: int = 0,
    group_column: str | None = None,
    extra_counts: CountTable | None = None,
    shuffled_counts: float = 0.0,
    num_proc: int | None = None,
) -> None:
    """Count the terms of the training rows into `model`, and train its V-Net on those counts.

    Earlier counts are replaced, and an earlier linear path is dropped. A model whose fusion uses no
    statistics is left as it is. The model stores only the pairs of tokens that several texts or
    groups have in common, and no address or long number.

    Args:
        model: An AGN or AdaSent model.
        dataset: Tokenized rows with an integer `label`, or for multi-label a list of zeros and
            ones. Leave the texts' column in it, since that shows which lines repeat.
        seed: Decides the V-Net's training.
        group_column: Rows with the same value there, such as one customer's, share a fold.
        extra_counts: A table that `count_terms` made of other rows, which is added.
        shuffled_counts: The share of terms whose counts are swapped at random, to test a model
            against wrong statistics.
        num_proc: How many worker processes share the rows.

    Example:
        >>> hf_agn.fit_statistics(model, train)
        >>> train = hf_agn.attach_statistics(model, train)
    """
    statistics = statistics_of(model)
    if statistics is None:
        return
    config = statistics.config
    marked = with_lines(dataset, config, num_proc)
    folds = count_folds(config, marked, max(config.folds, 1), group_column, num_proc)
    table = CountTable.add_up(folds)
    if len(table.keys) == 0:
        raise InputError("The training rows have no tokens to count. Check the text column.")
    add_occurrence_records(table, config, marked, group_column, is_whole=extra_counts is None)
    if extra_counts is not None:
        table = table + extra_counts
        check_table_size(len(table.counts))
    if drop := getattr(model, "set_linear_path", None):
        drop(None)
    config.borrowed_counts = None
    statistics.set_table(table)
    if len(statistics.table.keys) == 0 and config.min_count > 1:
        raise InputError(f"No term occurs {config.min_count:,} times. Lower min_count.")
    if shuffled_counts:
        if config.folds:
            raise InputError(
                "shuffled_counts needs folds=0: a row cannot be left out of counts that now "
                "belong to other terms."
            )
        statistics.set_table(shuffle_terms(statistics.table, shuffled_counts, seed))
    # The V-Net learns from what the classifier will see, unseen terms included.
    held_out: HeldOutFolds = _within_table(statistics, folds) if config.folds else [None]
    sample = _vnet_sample(statistics, dataset, group_column, held_out, seed)
    train_vnet(statistics.vnet, config, sample, seed)


def _within_table(statistics: TermStatistics, folds: list[CountTable]) -> list[CountTable]:
    """Restrict each fold's counts to the terms and labels that the model stores.

    Others could not be subtracted from its table.
    """
    keys = statistics.table.keys.cpu()
    has_counts = statistics.table.label_totals > 0
    return [with_labels_only(fold.only(torch.isin(fold.keys, keys)), has_counts) for fold in folds]


def _held_out_folds(
    statistics: TermStatistics, dataset: Dataset, group_column: str | None, num_proc: int | None
) -> list[CountTable]:
    """Return a count table for each fold of a dataset, to subtract from the model's counts.

    They hold only what the model stores. Rows that it did not count raise an `InputError`.
    """
    config = statistics.config
    marked = with_lines(dataset, config, num_proc)
    folds = count_folds(config, marked, max(config.folds, 2), group_column, num_proc)
    folds = _within_table(statistics, folds)
    for counted, *own in entries_by_range([statistics.table, *folds]):
        removed = (entries._replace(counts=-entries.counts) for entries in own)
        if (merge_entries([counted, *removed]).counts < 0).any():
            raise InputError(
                "These rows are not among those that fit_statistics counted, so they cannot be "
                "left out of the counts. For validation or test rows, pass out_of_fold=False."
            )
    return folds


def _digest(statistics: TermStatistics) -> str:
    """Hash the counts, the V-Net and the config, as part of a cache's key."""
    digest = hashlib.blake2b(statistics.config.to_json_string(use_diff=False).encode())
    for tensor in statistics.state_dict().values():
        digest.update(tensor.cpu().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()


def attach_statistics(
    model: nn.Module,
    dataset: Dataset,
    out_of_fold: bool | None = None,
    *,
    group_column: str | None = None,
    num_proc: int | None = None,
    counted: Dataset | None = None,
) -> Dataset:
    """Add each row's TCoL evidence and V-Net latents to a tokenized dataset, with `Dataset.map`.

    A counted row's own label is in the table, and a network that sees it learns to trust rare
    words blindly. So by default a row gets the counts of the other folds only. A dataset on disk
    keeps the result in its cache.

    Args:
        model: A model whose statistics are fitted.
        dataset: Tokenized rows.
        out_of_fold: Pass `False` for rows that were not counted. It is true by default, unless the
            model's `folds` is 0, as in the paper.
        group_column: Rows with the same value there, such as one customer's, share a fold.
        num_proc: How many worker processes share the rows.
        counted: For rows that were made from counted ones, the counted rows. Give a `group_column`
            that links each to the row that it came from.

    Example:
        >>> train = hf_agn.attach_statistics(model, train)
        >>> validation = hf_agn.attach_statistics(model, validation, out_of_fold=False)
    """
    statistics = statistics_of(model)
    if statistics is None:
        return dataset
    if not statistics.is_fitted:
        raise InputError("The model has no counts yet. Call hf_agn.fit_statistics first.")
    config = statistics.config
    out_of_fold = config.folds > 0 if out_of_fold is None else out_of_fold
    counted = dataset if counted is None else counted
    held_out: HeldOutFolds = (
        _held_out_folds(statistics, counted, group_column, num_proc) if out_of_fold else [None]
    )
    names = input_columns(dataset, group_column)
    if (num_proc or 1) > 1 and not statistics.table.keys.is_cpu:  # A forked worker has no GPU.
        statistics = copy.deepcopy(statistics).cpu()

    def attach(*columns: list[object]) -> Batch:
        """Return two new columns for a batch of rows: the latents and the evidence, flattened."""
        batch = dict(zip(names, columns, strict=True))
        added: Batch = {name: [None] * len(columns[0]) for name in (LATENTS, EVIDENCE)}
        for rows, arguments in _lookups(statistics, batch, group_column, held_out):
            latents, evidence = (tensor.cpu().numpy() for tensor in statistics(*arguments))
            lengths = arguments[1].sum(1).tolist()
            for index, row in enumerate(rows):
                length = lengths[index] if config.latent_per == "token" else 1
                added[LATENTS][row] = latents[index, :length].ravel()
                added[EVIDENCE][row] = evidence[index].ravel()
        return added

    numbers = List(Value("float32"))
    attached = map_rows(
        dataset.with_format(None),
        attach,
        depends_on=(_digest(statistics), out_of_fold, group_column, counted._fingerprint),
        num_proc=num_proc,
        input_columns=names,
        batch_size=ROWS_PER_READ,
        features=Features({**dataset.features, LATENTS: numbers, EVIDENCE: numbers}),
        desc="Attaching statistics",
    )
    return attached.with_format(dataset.format["type"], **dataset.format["format_kwargs"])

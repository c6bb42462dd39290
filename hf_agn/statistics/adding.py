"""Changing the counts of a trained model: adding rows, and dropping rare terms."""

import torch
from datasets import Dataset

from hf_agn.models.count_table import CountTable
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import storable
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS
from hf_agn.statistics.counting import check_table_size, count_terms


def _trim_linear_path(model: BaseClassifier, table: CountTable) -> None:
    """Remove from the model's linear path the pairs of tokens that the count table lacks."""
    if (path := model.linear_path) is not None:
        is_token = path.keys // KIND_STRIDE == TERM_KINDS["token"]
        kept = is_token | torch.isin(path.keys, table.keys)
        path.keys = path.keys[kept]
        path.weights = path.weights[kept]
        path.squares = path.squares[kept]
        model.set_linear_path(path if kept.any() else None)


def drop_rare_terms(model: BaseClassifier) -> None:
    """Remove the terms that too few texts share from the counts and the linear path.

    Models from earlier releases stored them.
    """
    if (statistics := model.term_statistics) is not None:
        statistics.set_table(statistics.table)
        _trim_linear_path(model, statistics.table)


def add_counts(model: BaseClassifier, rows: Dataset, num_proc: int | None = None) -> None:
    """Add the term counts of tokenized, labelled rows to a model's own, if it has any."""
    if (statistics := model.term_statistics) is not None:
        old = storable(statistics.table, model.config)  # An older model has rare pairs to drop.
        table = old + count_terms(model.config, rows, num_proc=num_proc)
        check_table_size(len(table.counts))
        statistics.set_table(table)
        _trim_linear_path(model, statistics.table)

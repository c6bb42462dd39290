"""Mixing made-up old rows into the new ones, so that a model does not forget."""

import logging
from dataclasses import replace

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets

from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.statistics.map_step import attach_statistics
from hf_agn.tokenization.batches import labels_of
from hf_agn.tokenization.encoding import for_the_network, with_targets
from hf_agn.training.prepare import TrainingData
from hf_agn.training.update.made_up_rows import chain_of, made_up_rows

logger = logging.getLogger(__name__)

# As many made-up rows as new ones, but at least this many, and never more than the old rows were.
FEWEST_REHEARSED, FEWEST_REHEARSED_FOR_A_LABEL = 2000, 30


def _type_ids(ids: list[int], separator: int | None, second: int) -> list[int]:
    first = ids.index(separator) + 1 if separator is not None and separator in ids else len(ids)
    return [0] * first + [second] * (len(ids) - first)


def _rehearsal(
    source: TorchScorer, train: Dataset, seed: int
) -> tuple[dict[str, list[list[int]]], int]:
    """Made-up rows, and how many old rows there were."""
    config, statistics = source.model.config, source.model.term_statistics
    ids, old_rows = [], 0
    if statistics is not None:
        chain = chain_of(statistics.table, config)
        old_rows = int(chain.starts.sum())
        fewest = max(FEWEST_REHEARSED, FEWEST_REHEARSED_FOR_A_LABEL * len(config.label_names))
        ids = made_up_rows(chain, min(max(len(train), fewest), old_rows), config.max_tokens, seed)
    if not ids:
        logger.warning(
            "This model has no counts of tokens and pairs from which to rehearse its old rows. "
            "Include some of them in the data, or it may forget them."
        )
    columns = {"input_ids": ids}
    if "token_type_ids" in train.column_names:
        second = max(train[0]["token_type_ids"])
        columns["token_type_ids"] = [_type_ids(r, config.separator_token_id, second) for r in ids]
    return columns, old_rows


def _as_targets(model: BaseClassifier, rows: Dataset) -> torch.Tensor:
    config = model.config
    labels = labels_of(rows, config)
    if config.multi_label:
        return labels
    return torch.nn.functional.one_hot(labels, len(config.label_names))


def with_rehearsal(data: TrainingData, source: TorchScorer, seed: int) -> tuple[TrainingData, int]:
    """Add made-up rows, and tell how many old rows there were.

    The network learns the old model's scores for them, and the linear path its answers.
    """
    model = data.model
    made_up, old_rows = _rehearsal(source, data.labelled, seed)
    if not made_up["input_ids"]:
        return data, old_rows
    answers = source.answer_tokens(made_up)
    added = (0, 0), (0, len(model.config.label_names) - len(source.task.labels))
    rehearsed = with_targets(made_up, np.pad(answers.scores, added))
    predicted = np.pad(answers.predicted, added).astype(int)
    labels = predicted if source.task.multi_label else predicted.argmax(1)
    labelled = for_the_network(data.labelled)
    answered = Dataset.from_dict(rehearsed[:] | {"labels": labels.tolist()}, labelled.features)

    rehearsed = attach_statistics(model, rehearsed, out_of_fold=False)
    taught = data.train.remove_columns("labels").add_column(
        "labels", _as_targets(model, labelled).tolist(), feature=rehearsed.features["labels"]
    )
    rehearsed = rehearsed.select_columns(taught.column_names).cast(taught.features)
    train = concatenate_datasets([taught, rehearsed])
    return replace(data, train=train, labelled=concatenate_datasets([labelled, answered])), old_rows

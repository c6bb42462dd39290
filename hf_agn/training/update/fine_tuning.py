"""Teaching a saved model new rows: by counting them, or by fine-tuning too."""

import dataclasses
import logging
from typing import Any

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets
from transformers import set_seed

from hf_agn.data.stored_rows import GROUP
from hf_agn.inference.backends.pytorch import TorchPredictor
from hf_agn.models.count_table import CountTable
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.privacy import storable
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS
from hf_agn.statistics.counting import check_table_size, count_terms
from hf_agn.statistics.map_step import attach_statistics, fit_statistics
from hf_agn.tokenization.batches import labelled_batches
from hf_agn.tokenization.encoding import for_the_network, tokenize_rows, with_targets
from hf_agn.training.corpus import Corpus
from hf_agn.training.distributed import Team
from hf_agn.training.fit import Lessons, Trained, run_lessons
from hf_agn.training.recipe import Recipe
from hf_agn.training.settings import TrainingSettings
from hf_agn.training.update.add_labels import with_labels
from hf_agn.training.update.rehearsal import chain_of, made_up_rows
from hf_agn.training.workspace import Workspace

logger = logging.getLogger(__name__)

# As many made-up rows as new ones, but at least this many, and never more than the old rows were.
FEWEST_REHEARSED, FEWEST_REHEARSED_FOR_A_LABEL = 2000, 30


def _trim_linear_path(model: BaseClassifier, table: CountTable) -> None:
    """Drop the weights of the pairs that have lost their counts."""
    if (path := model.linear_path) is not None:
        is_token = path.keys // KIND_STRIDE == TERM_KINDS["token"]
        kept = is_token | torch.isin(path.keys, table.keys)
        path.keys, path.weights, path.squares = (
            path.keys[kept],
            path.weights[kept],
            path.squares[kept],
        )
        model.set_linear_path(path if kept.any() else None)


def add_counts(model: BaseClassifier, rows: Dataset, num_proc: int | None = None) -> None:
    if (statistics := model.term_statistics) is not None:
        old = storable(statistics.table, model.config)  # An older model has rare pairs to drop.
        table = old + count_terms(model.config, rows, num_proc=num_proc)
        check_table_size(len(table.counts))
        statistics.set_table(table)
        _trim_linear_path(model, statistics.table)


def count_more(source: TorchPredictor, corpus: Corpus, settings: TrainingSettings) -> Trained:
    model, tokenizer = source.model, source.tokenizer
    add_counts(model, tokenize_rows(corpus.train, tokenizer, model.config), settings.num_proc)
    return Trained(model, tokenizer, {"rows": len(corpus.train)})


def _type_ids(ids: list[int], separator: int | None, second: int) -> list[int]:
    first = ids.index(separator) + 1 if separator is not None and separator in ids else len(ids)
    return [0] * first + [second] * (len(ids) - first)


def _rehearsal(
    source: TorchPredictor, train: Dataset, seed: int
) -> tuple[dict[str, Any], np.ndarray, int]:
    """Made-up rows, the old model's scores for them, and how many old rows there were."""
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
    return columns, source.score_tokens(columns), old_rows


def _as_targets(model: BaseClassifier, rows: Dataset) -> torch.Tensor:
    config = model.config
    labels = torch.cat([labels for _, labels in labelled_batches(rows, config)])
    if config.multi_label:
        return labels
    return torch.nn.functional.one_hot(labels, len(config.label_names))


def _with_rehearsed(
    model: BaseClassifier,
    lessons: Lessons,
    made_up: dict[str, Any],
    scores: np.ndarray,
    given: np.ndarray,
) -> Lessons:
    """The network learns the old model's `scores`, and the linear path its answers, `given`."""
    added = (0, 0), (0, len(model.config.label_names) - scores.shape[1])
    rehearsed = with_targets(made_up, np.pad(scores, added))
    labels = (np.pad(given, added) if model.config.multi_label else given.argmax(1)).astype(int)
    labelled = Dataset.from_dict(
        rehearsed[:] | {"labels": labels.tolist()}, lessons.labelled.features
    )
    rehearsed = attach_statistics(model, rehearsed, out_of_fold=False)
    taught = lessons.train.remove_columns("labels").add_column(
        "labels",
        _as_targets(model, lessons.labelled).tolist(),
        feature=rehearsed.features["labels"],
    )
    rehearsed = rehearsed.select_columns(taught.column_names).cast(taught.features)
    return lessons._replace(
        train=concatenate_datasets([taught, rehearsed]),
        labelled=concatenate_datasets([lessons.labelled, labelled]),
    )


def fine_tune(
    source: TorchPredictor, recipe: Recipe, corpus: Corpus, workspace: Workspace, team: Team
) -> Trained:
    """`source` is used up."""
    settings, model, tokenizer = recipe.training, source.model, source.tokenizer
    set_seed(settings.seed)
    added = len(corpus.label_names) - len(source.label_names)
    wider = with_labels(model.cpu(), corpus.label_names) if added else model
    config = wider.config
    train, validation = (
        tokenize_rows(r, tokenizer, config) for r in (corpus.train, corpus.validation)
    )
    made_up, scores, old_rows = _rehearsal(source, train, settings.seed)

    options: dict[str, Any] = {"group_column": GROUP, "num_proc": settings.num_proc}
    if added and wider.term_statistics is not None:
        earlier = wider.term_statistics.table
        fit_statistics(wider, train, seed=settings.seed, extra_counts=earlier, **options)
    else:
        add_counts(wider, train, settings.num_proc)
    attached = attach_statistics(wider, train, **options)
    lessons = Lessons(for_the_network(attached), for_the_network(train), validation)
    if len(scores):
        lessons = _with_rehearsed(wider, lessons, made_up, scores, source.given(scores))
    if not added and model.linear_path is not None and len(lessons.labelled) < (old_rows or np.inf):
        # The old linear path was learnt from more than a new one could be.
        recipe = dataclasses.replace(
            recipe, training=settings.model_copy(update={"linear_path": False})
        )
    wider.calibration.reset_parameters()
    trained = run_lessons(recipe, wider, tokenizer, lessons, workspace, team)
    return trained._replace(summary=trained.summary | {"rows": len(train)})

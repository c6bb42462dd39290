"""The verbs that the command line and Python share.

Each imports its heavy parts when called, so that a mistake is reported before torch has loaded.
"""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_agn import __version__
from hf_agn.errors import InputError
from hf_agn.tables.columns import ColumnRequest, Columns
from hf_agn.tables.labelled import LabelledRows
from hf_agn.tables.labels import LabelSet
from hf_agn.tables.sources import Data, Opener, find_splits, pick_split
from hf_agn.tables.staging import check_output_folder, publish_folder

if TYPE_CHECKING:
    from hf_agn.serving.predictor import Predictor

logger = logging.getLogger(__name__)

Location = str | os.PathLike[str]


def _held_out(split: str, given: "Data | None", splits: Mapping[str, Opener]) -> Opener | None:
    return splits.get(split) if given is None else pick_split(find_splits(given), split, "train")


def train(
    data: Data,
    output: Location,
    *,
    model: Location | None = None,
    fusion: str | None = None,
    recipe: Location = "default",
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    validation: "Data | None" = None,
    test: "Data | None" = None,
    extra_counts: "Data | None" = None,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    group_column: str | None = None,
    multi_label: bool = False,
    keep_label_spellings: bool = False,
    resume: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train a classifier, save it in `output`, and return its `validation` and `test` metrics.

    `data` is a file, a folder of splits, a Hub dataset id, or a `datasets` object. The other
    arguments are the flags of `hf-agn train`; `settings` holds what `--set` would.

    Example:
        >>> result = hf_agn.train("tickets.csv", output="ticket-model", settings={"epsilon": 0.1})
        >>> result["validation"]["accuracy"]
    """
    folder = Path(output).expanduser()
    check_output_folder(folder, overwrite, [data, validation, test, extra_counts])
    splits = find_splits(data)
    request = ColumnRequest.from_flags(
        text_column, text_pair_column, label_column, group_column, multi_label
    )
    train_rows = LabelledRows(pick_split(splits, "train"), request, keep_empty_texts=False)
    validation_rows = _held_out("validation", validation, splits)
    test_rows = _held_out("test", test, splits)
    extra_rows = None if extra_counts is None else pick_split(find_splits(extra_counts), "train")

    from hf_agn.evaluation.scoring import score_rows
    from hf_agn.preparation.corpus import gather_corpus
    from hf_agn.preparation.quiet import quiet_transformers
    from hf_agn.preparation.stored_rows import read_rows
    from hf_agn.training.assembly import check_sources
    from hf_agn.training.loop import train_model
    from hf_agn.training.recipe import load_recipe
    from hf_agn.training.workspace import open_workspace

    flags = {"model": model and os.fspath(model), "fusion": fusion, "seed": seed, "epochs": epochs}
    chosen = {key: value for key, value in flags.items() if value is not None}
    resolved = load_recipe(recipe, {**(settings or {}), **chosen})
    if extra_rows is not None and resolved.architecture["fusion"] != "agn":
        raise InputError("Only --fusion agn has counts, so --extra-counts would do nothing.")
    check_sources(resolved.training)

    with open_workspace(folder) as workspace:
        corpus = gather_corpus(
            train_rows,
            validation_rows,
            test_rows,
            workspace.scratch,
            extra=extra_rows,
            validation_share=resolved.training.validation_share,
            seed=resolved.training.seed,
            keep_label_spellings=keep_label_spellings,
            test_needs_labels=test is not None,  # The data's own test split may hide them.
        )
        identity = resolved.settings() | corpus.digests() | {"hf-agn's version": __version__}
        workspace.begin(identity | {"checkpoint_minutes": None}, resume)
        classifier, tokenizer, summary = train_model(resolved, corpus, workspace)
        classifier.config.text_columns = train_rows.texts.first
        classifier.config.text_pair_column = train_rows.texts.second
        classifier.config.label_column = train_rows.label_column
        finished = workspace.scratch / "model"
        with quiet_transformers():
            classifier.save_pretrained(finished)
        tokenizer.save_pretrained(finished)
        resolved.save(finished)
        del classifier

        # Scoring the saved folder proves that it is whole before it replaces anything.
        predictor = load(finished)
        result = {
            "output": os.fspath(output),
            "validation": score_rows(predictor, read_rows(corpus.validation)),
            "test": score_rows(predictor, read_rows(corpus.test)) if corpus.test else None,
            "training": summary,
        }
        check_output_folder(folder, overwrite)  # Something may have been put there meanwhile.
        publish_folder(finished, folder)
    return result


def load(model: Location) -> "Predictor":
    """Open a saved folder or a Hub id for prediction.

    Example:
        >>> hf_agn.load("ticket-model").predict(["My card was charged twice"])
    """
    from hf_agn.serving.torch_predictor import load_saved

    return load_saved(model)


def evaluate(
    model: Location,
    data: Data,
    *,
    split: str | None = None,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
) -> dict[str, Any]:
    """Score a saved model on labelled rows: by default the test split, where there are several.

    Example:
        >>> hf_agn.evaluate("ticket-model", "new-tickets.csv")["macro_f1"]
    """
    opener = pick_split(find_splits(data), *([split] if split else ["test", "validation", "train"]))
    predictor = load(model)
    asked = ColumnRequest.from_flags(text_column, text_pair_column, label_column)
    rows = LabelledRows(opener, predictor.column_request(asked=asked), keep_empty_texts=True)

    from hf_agn.evaluation.scoring import score_rows

    metrics = score_rows(predictor, rows)
    predictor.report_cut_texts()
    return metrics


def inspect(
    data: Data,
    *,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    group_column: str | None = None,
    multi_label: bool = False,
    keep_label_spellings: bool = False,
) -> dict[str, Any]:
    """Show how the training rows were understood: columns, labels, lengths and duplicates.

    Example:
        >>> hf_agn.inspect("tickets.csv")["labels"]
    """
    request = ColumnRequest.from_flags(
        text_column, text_pair_column, label_column, group_column, multi_label
    )
    rows = LabelledRows(pick_split(find_splits(data), "train"), request, keep_empty_texts=False)
    for _ in rows:
        pass
    labels = LabelSet.from_spellings(rows.spellings, keep_label_spellings)
    if obstacle := rows.obstacle_to_training(labels):
        logger.warning(obstacle)
    return rows.summary(labels)

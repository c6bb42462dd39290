"""The verbs that the command line and Python share.

Each imports its heavy parts when called, so that a mistake is reported before torch has loaded.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_agn.errors import InputError
from hf_agn.tables.columns import ColumnRequest
from hf_agn.tables.labelled import LabelledRows
from hf_agn.tables.labels import LabelSet
from hf_agn.tables.sources import Data, Opener, find_splits, pick_split
from hf_agn.tables.staging import check_output_folder, publish_folder, scratch_beside

if TYPE_CHECKING:
    from datasets import Dataset

    from hf_agn.serving.predictor import Predictor

logger = logging.getLogger(__name__)

Location = str | os.PathLike[str]
TextColumns = str | Sequence[str] | None


def _as_list(columns: TextColumns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())


def _held_out(split: str, given: "Data | None", splits: Mapping[str, Opener]) -> Opener | None:
    return splits.get(split) if given is None else pick_split(find_splits(given), split, "train")


def _score(predictor: "Predictor", rows: "Dataset") -> dict[str, Any]:
    from hf_agn.evaluation.scoring import score_rows

    return score_rows(predictor, zip(rows["text"], rows["label"], strict=True))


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
    text_column: TextColumns = None,
    label_column: str | None = None,
    keep_label_spellings: bool = False,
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
    request = ColumnRequest(_as_list(text_column), label_column)
    train_rows = LabelledRows(pick_split(splits, "train"), request, keep_empty_texts=False)
    validation_rows = _held_out("validation", validation, splits)
    test_rows = _held_out("test", test, splits)
    extra_rows = None if extra_counts is None else pick_split(find_splits(extra_counts), "train")

    from hf_agn.preparation.corpus import gather_corpus
    from hf_agn.preparation.quiet import quiet_transformers
    from hf_agn.training.assembly import check_sources
    from hf_agn.training.loop import train_model
    from hf_agn.training.recipe import load_recipe

    flags = {"model": model and os.fspath(model), "fusion": fusion, "seed": seed, "epochs": epochs}
    chosen = {key: value for key, value in flags.items() if value is not None}
    resolved = load_recipe(recipe, {**(settings or {}), **chosen})
    if extra_rows is not None and resolved.architecture["fusion"] != "agn":
        raise InputError("Only --fusion agn has counts, so --extra-counts would do nothing.")
    check_sources(resolved.training)

    with scratch_beside(folder) as scratch:
        corpus = gather_corpus(
            train_rows,
            validation_rows,
            test_rows,
            scratch,
            extra=extra_rows,
            validation_share=resolved.training.validation_share,
            seed=resolved.training.seed,
            keep_label_spellings=keep_label_spellings,
            test_needs_labels=test is not None,  # The data's own test split may hide them.
        )
        classifier, tokenizer, summary = train_model(resolved, corpus, scratch)
        classifier.config.text_columns = train_rows.text_columns
        classifier.config.label_column = train_rows.label_column
        finished = scratch / "model"
        with quiet_transformers():
            classifier.save_pretrained(finished)
        tokenizer.save_pretrained(finished)
        resolved.save(finished)
        del classifier

        # Scoring the saved folder proves that it is whole before it replaces anything.
        predictor = load(finished)
        result = {
            "output": os.fspath(output),
            "validation": _score(predictor, corpus.validation),
            "test": None if corpus.test is None else _score(predictor, corpus.test),
            "training": summary,
        }
        check_output_folder(folder, overwrite)  # Another run may have finished there meanwhile.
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
    text_column: TextColumns = None,
    label_column: str | None = None,
) -> dict[str, Any]:
    """Score a saved model on labelled rows: by default the test split, where there are several.

    Example:
        >>> hf_agn.evaluate("ticket-model", "new-tickets.csv")["macro_f1"]
    """
    opener = pick_split(find_splits(data), *([split] if split else ["test", "validation", "train"]))
    predictor = load(model)
    request = predictor.column_request(_as_list(text_column), label_column)
    rows = LabelledRows(opener, request, keep_empty_texts=True)

    from hf_agn.evaluation.scoring import score_rows

    return score_rows(predictor, rows)


def inspect(
    data: Data,
    *,
    text_column: TextColumns = None,
    label_column: str | None = None,
    keep_label_spellings: bool = False,
) -> dict[str, Any]:
    """Show how the training rows were understood: columns, labels, lengths and duplicates.

    Example:
        >>> hf_agn.inspect("tickets.csv")["labels"]
    """
    request = ColumnRequest(_as_list(text_column), label_column)
    rows = LabelledRows(pick_split(find_splits(data), "train"), request, keep_empty_texts=False)
    for _ in rows:
        pass
    labels = LabelSet.from_spellings(rows.spellings, keep_label_spellings)
    if obstacle := rows.obstacle_to_training(labels):
        logger.warning(obstacle)
    return rows.summary(labels)

"""The verb that trains a model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_agn import __version__
from hf_agn.api.sharing import push
from hf_agn.api.using import Location
from hf_agn.errors import InputError
from hf_agn.tables.columns import ColumnRequest, Columns
from hf_agn.tables.labelled import LabelledRows
from hf_agn.tables.sources import Data, Opener, find_splits, pick_split
from hf_agn.tables.staging import check_output_folder, publish_folder
from hf_agn.training.team import Team


def held_out(split: str, given: "Data | None", splits: Mapping[str, Opener]) -> Opener | None:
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
    push_to_hub: str | bool = False,
    private: bool = False,
) -> dict[str, Any]:
    """Train a classifier, save it in `output`, and return its `validation` and `test` metrics.

    `data` is a file, a folder of splits, a Hub dataset id, or a `datasets` object. The other
    arguments are the flags of `hf-agn train`; `settings` holds what `--set` would. `push_to_hub`
    is a repository's id, or `True` for one named after `output`.

    Example:
        >>> result = hf_agn.train("tickets.csv", output="ticket-model", settings={"epsilon": 0.1})
        >>> result["validation"]["accuracy"]
    """
    folder = Path(output).expanduser()
    repo_id = folder.resolve().name if push_to_hub is True else push_to_hub
    if private and not repo_id:
        raise InputError("--private applies only with --push-to-hub.")
    chosen = {"model": model and os.fspath(model), "fusion": fusion, "seed": seed, "epochs": epochs}
    chosen = {key: value for key, value in chosen.items() if value is not None}

    team = Team()
    if not team.leads:
        return team.follow()
    with team.leading() as result:
        check_output_folder(folder, overwrite, [data, validation, test, extra_counts])
        splits = find_splits(data)
        request = ColumnRequest.from_flags(
            text_column, text_pair_column, label_column, group_column, multi_label
        )
        train_rows = LabelledRows(pick_split(splits, "train"), request, keep_empty_texts=False)
        validation_rows = held_out("validation", validation, splits)
        test_rows = held_out("test", test, splits)
        extra = None if extra_counts is None else pick_split(find_splits(extra_counts), "train")

        from hf_agn.api.finishing import save_and_score
        from hf_agn.hub.card import History
        from hf_agn.hub.provenance import command_line
        from hf_agn.hub.publishing import check_destination
        from hf_agn.preparation.corpus import gather_corpus
        from hf_agn.training.assembly import check_sources, pretrained_source
        from hf_agn.training.loop import train_model
        from hf_agn.training.recipe import load_recipe
        from hf_agn.training.workspace import open_workspace

        resolved = load_recipe(recipe, {**(settings or {}), **chosen})
        if extra is not None and resolved.architecture["fusion"] != "agn":
            raise InputError("Only --fusion agn has counts, so --extra-counts would do nothing.")
        check_sources(resolved.training)
        if repo_id:
            check_destination(repo_id, None)
        flags = {
            "output": output,
            **chosen,
            "recipe": None if recipe == "default" else recipe,
            "settings": settings,
            "validation": validation,
            "test": test,
            "extra_counts": extra_counts,
            "text_column": text_column,
            "text_pair_column": text_pair_column,
            "label_column": label_column,
            "group_column": group_column,
            "multi_label": multi_label,
            "keep_label_spellings": keep_label_spellings,
        }
        history = History(
            data, pretrained_source(resolved.training), command_line("train", [data], flags)
        )

        with open_workspace(folder) as workspace:
            corpus = gather_corpus(
                train_rows,
                validation_rows,
                test_rows,
                workspace.scratch,
                extra=extra,
                validation_share=resolved.training.validation_share,
                seed=resolved.training.seed,
                keep_label_spellings=keep_label_spellings,
                test_needs_labels=test is not None,  # The data's own test split may hide them.
            )
            identity = resolved.settings() | corpus.digests() | {"hf-agn's version": __version__}
            free_to_change = {"checkpoint_minutes": None, "num_proc": None}
            workspace.begin(identity | free_to_change | {"the processes": team.size}, resume)
            trained = train_model(resolved, corpus, workspace, team)
            trained.model.config.text_columns = train_rows.texts.first
            trained.model.config.text_pair_column = train_rows.texts.second
            trained.model.config.label_column = train_rows.label_column
            finished = workspace.scratch / "model"
            result["output"] = os.fspath(output)
            result |= save_and_score(trained, resolved, corpus, history, finished, folder)
            check_output_folder(folder, overwrite)  # Something may have been put there meanwhile.
            publish_folder(finished, folder)
        if repo_id:
            result["hub"] = push(folder, repo_id, private=private)
    return result

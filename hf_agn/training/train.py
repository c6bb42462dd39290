"""The verb that trains a model."""

import os
from collections.abc import Mapping
from typing import Any

from hf_agn.atomic.outputs import OutputFolder, resolved
from hf_agn.data.columns import ColumnRequest, Columns
from hf_agn.data.sources import Data, find_splits, pick_split
from hf_agn.errors import InputError
from hf_agn.evaluation.evaluate import Location
from hf_agn.hub.provenance import command_line
from hf_agn.hub.write_card import check_visibility, push
from hf_agn.training.distributed import Team
from hf_agn.training.run import Destination, Sources, make_model, overrides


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
    public: bool = False,
    private: bool = False,
) -> dict[str, Any]:
    """Train a classifier, save it in `output`, and return its `validation` and `test` metrics.

    `data` is a file, a folder of splits, a Hub dataset id, or a `datasets` object. The other
    arguments are the flags of `hf-agn train`; `settings` holds what `--set` would. `push_to_hub`
    is a repository's id, or `True` for one named after `output`. It is private unless `public`.

    Example:
        >>> result = hf_agn.train("tickets.csv", output="ticket-model", settings={"epsilon": 0.1})
        >>> result["validation"]["accuracy"]
    """
    command = command_line(train, dict(locals()))
    repo_id = resolved(output).name if push_to_hub is True else push_to_hub
    check_visibility(public, private)
    if (public or private) and not repo_id:
        raise InputError("--public and --private apply only with --push-to-hub.")
    name = model and os.fspath(model)
    chosen = overrides(settings, model=name, fusion=fusion, seed=seed, epochs=epochs)

    def lead(team: Team) -> dict[str, Any]:
        folder = OutputFolder(output, overwrite, [data, validation, test, extra_counts])
        request = ColumnRequest.from_flags(
            text_column, text_pair_column, label_column, group_column, multi_label
        )
        sources = Sources.open(
            data, validation, test, request, keep_label_spellings=keep_label_spellings
        )
        if extra_counts is not None:
            sources.extra = pick_split(find_splits(extra_counts), "train")

        from hf_agn.hub.card import History
        from hf_agn.hub.push import check_destination
        from hf_agn.models.privacy import NOT_FOR_THE_PUBLIC
        from hf_agn.training.backbone import check_sources, pretrained_source, starting_points
        from hf_agn.training.fit import train_model
        from hf_agn.training.recipe import load_recipe

        chosen_recipe = load_recipe(recipe, chosen)
        if sources.extra is not None and chosen_recipe.architecture["fusion"] != "agn":
            raise InputError("Only --fusion agn has counts, so --extra-counts would do nothing.")
        check_sources(chosen_recipe.training)
        if public and chosen_recipe.architecture["keep_rare_terms"]:
            raise InputError(NOT_FOR_THE_PUBLIC)
        if repo_id:
            check_destination(repo_id, None)
        result = make_model(
            lambda corpus, workspace: train_model(chosen_recipe, corpus, workspace, team),
            chosen_recipe,
            sources,
            History(data, pretrained_source(chosen_recipe.training), command),
            Destination(folder, overwrite, resume, starting_points(chosen_recipe.training)),
            team,
        )
        if repo_id:
            result["hub"] = push(
                output if os.path.isdir(output) else folder.path, repo_id, public=public
            )
        return result

    return Team().run(lead)

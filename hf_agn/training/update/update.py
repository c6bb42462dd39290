"""The verb that teaches a saved model new rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hf_agn.atomic.outputs import OutputFolder, resolved
from hf_agn.data.columns import ColumnRequest, Columns
from hf_agn.data.sources import Data
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.evaluate import Location
from hf_agn.hub.provenance import command_line
from hf_agn.training.distributed import Team
from hf_agn.training.run import Destination, Sources, make_model, overrides

if TYPE_CHECKING:
    from hf_agn.training.corpus import Corpus
    from hf_agn.training.fit import Trained
    from hf_agn.training.workspace import Workspace


def update(
    model: Location,
    data: Data,
    output: Location,
    *,
    counts_only: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    validation: "Data | None" = None,
    test: "Data | None" = None,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    group_column: str | None = None,
    revision: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Save in `output` a copy of `model` that has learnt from `data`, which may have new labels.

    With `counts_only`, the rows are only added to the term counts. The result is that of `train`,
    with the source's validation metrics under `before`, `new_labels` and `worse_labels`.

    Example:
        >>> hf_agn.update("ticket-model", "corrections.csv", "ticket-model-2", counts_only=True)
    """
    command = command_line(update, dict(locals()))
    chosen = overrides(settings, seed=seed, epochs=epochs)
    if counts_only and (unused := sorted(chosen.keys() - {"num_proc", "seed"})):
        raise InputError(f"--counts-only trains nothing, so {listing(unused)} would do nothing.")
    if resolved(output).is_relative_to(resolved(model)):
        raise InputError(f"{model} is never changed. Give an --output outside it.")

    def lead(team: Team) -> dict[str, Any]:
        folder = OutputFolder(output, overwrite, [model, data, validation, test])

        from hf_agn.data.stored_rows import read_rows
        from hf_agn.evaluation.predictions import grade_rows
        from hf_agn.hub.card import History
        from hf_agn.inference.backends.pytorch import TorchPredictor, load_saved
        from hf_agn.inference.hub_files import model_folder
        from hf_agn.training.update.fine_tuning import count_more, fine_tune
        from hf_agn.training.update.forgetting import worse_labels
        from hf_agn.training.update.own_recipe import own_recipe

        source_folder = model_folder(model, revision)
        source = load_saved(source_folder)
        known = source.label_names
        if counts_only and source.model.term_statistics is None:
            raise InputError(
                f"{model} has no counts: its fusion is not agn. Leave out --counts-only."
            )
        recipe = own_recipe(source_folder, source.model.config, chosen)
        asked = ColumnRequest.from_flags(text_column, text_pair_column, label_column, group_column)
        request = source.column_request(asked=asked)
        sources = Sources.open(
            data,
            validation,
            test,
            request,
            known_labels=known,
            known_data=source.data_sets,
            sets_rows_aside=not counts_only,
        )
        changes: dict[str, Any] = {"before": None, "new_labels": [], "worse_labels": []}

        def learn(corpus: "Corpus", workspace: "Workspace") -> "Trained":
            new = changes["new_labels"] = corpus.label_names[len(known) :]
            if counts_only and new:
                raise InputError(
                    f"{model} does not have these labels: {listing(new)}. Its own are: "
                    f"{listing(known)}. To add labels, leave out --counts-only."
                )
            before = grade_rows(source, read_rows(corpus.validation), warn=False)
            if counts_only:
                trained = count_more(source, corpus, recipe.training)
            else:
                trained = fine_tune(source, recipe, corpus, workspace, team)
            if corpus.validation:
                updated = TorchPredictor(trained.model, trained.tokenizer)
                after = grade_rows(updated, read_rows(corpus.validation), warn=False)
                changes["before"] = before.metrics() | corpus.caveats("validation")
                changes["worse_labels"] = worse_labels(before, after, len(known))
            return trained

        inputs: dict[str, object] = {"the model": source_folder}
        destination = Destination(folder, overwrite, resume, inputs, {"the command": command})
        history = History(data, command=command, made_from=("updated", model))
        return make_model(learn, recipe, sources, history, destination, team) | changes

    return Team().run(lead)

"""The verb that makes a small model from a large one."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.data.columns import ColumnRequest, Columns, choose_texts
from hf_agn.data.readers.files import open_file
from hf_agn.data.sources import Data, find_splits, pick_split
from hf_agn.data.table import Text, halves
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.evaluate import Location
from hf_agn.hub.provenance import command_line
from hf_agn.training.distributed import Team
from hf_agn.training.run import Destination, Sources, make_model, overrides, score_splits

if TYPE_CHECKING:
    from hf_agn.training.corpus import Corpus
    from hf_agn.training.fit import Trained
    from hf_agn.training.workspace import Workspace


def _texts_in(data: Data, request: ColumnRequest) -> Iterator[Text]:
    if isinstance(data, str | os.PathLike) and (path := Path(data).expanduser()).is_file():
        table = open_file(path, request, plain_lines=True)
    else:
        table = pick_split(find_splits(data), "train")(request)
    columns = choose_texts(table, request)
    texts = (columns.read(table, record) for record in table.records)
    return (text for text in texts if any(half.strip() for half in halves(text)))


def distill(
    model: Location,
    data: Data,
    output: Location,
    *,
    unlabelled: "Data | None" = None,
    student: str | None = None,
    recipe: Location = "student",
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
    """Train a small model on `model`'s scores for `data`, altered copies of it, and `unlabelled`.

    The result is that of `train`, and under `teacher` the teacher's own metrics. Rows that the
    teacher was trained on would flatter both, so their metrics are `None`.

    Example:
        >>> hf_agn.distill("ticket-model", "tickets.csv", "student", unlabelled="inbox.txt")
    """
    command = command_line(distill, dict(locals()))
    chosen = overrides(settings, model=student, seed=seed, epochs=epochs)

    def lead(team: Team) -> dict[str, Any]:
        from hf_agn.inference.hub_files import model_folder
        from hf_agn.inference.loading import load_any

        folder = OutputFolder(output, overwrite, [model, data, unlabelled, validation, test])
        teacher_folder = model_folder(model, revision)
        teacher = load_any(teacher_folder)
        asked = ColumnRequest.from_flags(text_column, text_pair_column, label_column, group_column)
        sources = Sources.open(
            data,
            validation,
            test,
            teacher.column_request(asked=asked),
            known_labels=teacher.label_names,
            known_data=teacher.data_sets,
            repeat_split=True,
        )
        like_train = sources.train.request_for_more(teacher.label_names)
        texts: Iterable[Text] = () if unlabelled is None else _texts_in(unlabelled, like_train)

        from hf_agn.hub.card import History
        from hf_agn.training.backbone import check_sources, starting_points
        from hf_agn.training.distill.teaching import (
            distill_model,
            student_recipe,
            withhold_seen_rows,
        )

        resolved = student_recipe(recipe, chosen, teacher, teacher_folder)
        check_sources(resolved.training)
        teachers_own: dict[str, Any] = {}

        def learn(corpus: "Corpus", workspace: "Workspace") -> "Trained":
            if unknown := corpus.label_names[len(teacher.label_names) :]:
                raise InputError(
                    f"The teacher does not have these labels: {listing(unknown)}. Its own are: "
                    f"{listing(teacher.label_names)}. Add them with `hf-agn update` first."
                )
            withhold_seen_rows(teacher, corpus)
            teachers_own.update(score_splits(teacher, corpus))
            return distill_model(teacher, texts, resolved, corpus, workspace, team)

        inputs = starting_points(resolved.training)
        inputs |= {"the teacher": teacher_folder, "the unlabelled texts": unlabelled}
        destination = Destination(folder, overwrite, resume, inputs, {"the command": command})
        history = History(data, command=command, made_from=("distilled", model))
        result = make_model(learn, resolved, sources, history, destination, team)
        return result | {"teacher": teachers_own}

    return Team().run(lead)

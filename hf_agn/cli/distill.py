"""`hf-agn distill`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import figures, print_json, print_scores, printable
from hf_agn.training.distributed import is_leader


def distill(
    model: options.Model,
    data: options.Data,
    output: options.Output,
    unlabelled: Annotated[
        str | None, typer.Option(metavar="FILE", help="More texts, for the teacher to label.")
    ] = None,
    student: Annotated[
        str | None, typer.Option(metavar="NAME", help="The network to train. By default cbow.")
    ] = None,
    recipe: options.Recipe = "student",
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    epochs: options.Epochs = None,
    validation: options.Validation = None,
    test: options.Test = None,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    revision: options.Revision = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a small, fast model on a large one's scores."""
    result = api.distill(
        model,
        data,
        output,
        unlabelled=unlabelled,
        student=student,
        recipe=recipe,
        settings=options.parse_settings(assignments),
        seed=seed,
        epochs=epochs,
        validation=validation,
        test=test,
        text_column=text_column,
        text_pair_column=text_pair_column,
        label_column=label_column,
        group_column=group_column,
        revision=revision,
        resume=resume,
        overwrite=overwrite,
    )
    if not is_leader():
        return
    if json:
        print_json(result)
        return
    print_scores(result)
    split = "test" if result["test"] else "validation"
    if result[split]:
        print(f"The teacher, on the {split} rows: {figures(result['teacher'][split])}")
    print(f"\nTo serve it fastest: hf-agn export {printable(output)} --int8 --output DIR")

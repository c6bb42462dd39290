"""`hf-agn update`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import figures, print_json, print_scores, printable
from hf_agn.training.distributed import is_leader


def update(
    model: options.Model,
    data: options.Data,
    output: options.Output,
    counts_only: Annotated[
        bool, typer.Option("--counts-only", help="Only add the rows to the counts, in seconds.")
    ] = False,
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
    """Teach a copy of a model new rows, or new labels."""
    result = api.update(
        model,
        data,
        output,
        counts_only=counts_only,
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
    if result["before"]:
        print(f"Validation before the update: {figures(result['before'])}")
    if result["new_labels"]:
        print(f"New labels: {printable(', '.join(result['new_labels']))}")
    print(f"Wrote {printable(output)}, with {result['training']['rows']:,} more rows.")

"""`hf-agn export`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, printable
from hf_agn.evaluation.caveats import with_interval


def export(
    model: options.Model,
    output: options.Output,
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise: smaller and faster, and slightly inexact.")
    ] = False,
    fallback: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A better model for the unsure texts.")
    ] = None,
    validation: Annotated[
        str | None, typer.Option(metavar="DATA", help="Rows that choose when to fall back.")
    ] = None,
    max_loss: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The accuracy that may be lost. By default 0.005."),
    ] = None,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    label_column: options.LabelColumn = None,
    revision: options.Revision = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a folder for serving without torch."""
    result = api.export(
        model,
        output,
        int8=int8,
        fallback=fallback,
        validation=validation,
        max_loss=max_loss,
        text_column=text_column,
        text_pair_column=text_pair_column,
        label_column=label_column,
        revision=revision,
        overwrite=overwrite,
    )
    if json:
        print_json(result)
        return
    print(
        f"Wrote {printable(output)}, {result['bytes'] / 1e6:,.1f} MB. In the check, its scores "
        f"differed from the model's by at most {result['tolerance']:g}."
    )
    if cascade := result["cascade"]:
        print(
            f"The model answers {cascade['student_share']:.1%} of the {cascade['rows']:,} "
            f"validation rows itself. Accuracy is {with_interval(cascade)}, against "
            f"{cascade['student_accuracy']:.1%} for it alone and {cascade['teacher_accuracy']:.1%} "
            "for the fallback."
        )

"""`hf-agn evaluate`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options, terminal
from hf_agn.cli.terminal import headline, print_coverage, print_json, print_label_metrics


def evaluate(
    model: options.Model,
    data: options.Data,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The split to score. By default test, if there is one."),
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page to hand on.")
    ] = None,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    label_column: options.LabelColumn = None,
    revision: options.Revision = None,
    json: options.Json = False,
) -> None:
    """Score a model on labelled rows."""
    metrics = api.evaluate(
        model,
        data,
        split=split,
        text_column=text_column,
        text_pair_column=text_pair_column,
        label_column=label_column,
        report=report,
        revision=revision,
    )
    if report is not None:
        terminal.report(f"Wrote {report}.")
    if json:
        print_json(metrics)
        return
    print_label_metrics(metrics)
    print()
    print_coverage(metrics)
    print(f"\n{headline(metrics)}")

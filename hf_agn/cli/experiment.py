"""`hf-agn experiment`."""

from typing import Annotated

import typer

from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, printable


def experiment(
    recipes: Annotated[
        list[str],
        typer.Argument(
            metavar="RECIPE...", help="A YAML file, or a built-in study such as agn-tables."
        ),
    ],
    data: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder that holds the data sets.")
    ] = None,
    output: Annotated[
        str, typer.Option(metavar="DIR", help="The folder of result rows, tables and plots.")
    ] = "results",
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at once. By default, up to 4.")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Run the recipe's full_grids, which need a GPU.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Run a part, such as model=cnn. May be repeated."),
    ] = None,
    report_only: Annotated[
        bool, typer.Option("--report-only", help="Write the tables and plots, and run nothing.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Run a grid of trainings, and write its tables and plots. Run it again to resume."""
    from hf_agn.experiments import running

    chosen = dict(options.parse_assignment(text, "--only") for text in only or ())
    result = running.experiment(
        recipes, output, data=data, jobs=jobs, full=full, only=chosen, report_only=report_only
    )
    failures = result["failures"]
    if json:
        print_json(result)
    else:
        failed = f" {len(failures):,} failed; run this again to retry." if failures else ""
        print(f"{result['finished']:,} of {result['runs']:,} runs are finished.{failed}")
        print(*map(printable, result["reports"]), sep="\n")
    raise typer.Exit(1 if failures else 0)

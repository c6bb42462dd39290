"""`hf-agn experiment`: run a grid of trainings, and list its reports."""

import typer

import hf_agn
from hf_agn.cli.terminal import print_result
from hf_agn.options import ExperimentOptions
from hf_agn.results import ExperimentResult
from hf_agn.utils.escaping import printable


def _show(result: ExperimentResult) -> None:
    """Print how many runs finished or failed, and the paths of the reports."""
    failures = len(result["failures"])
    failed = f" {failures:,} failed; run this again to retry." if failures else ""
    print(f"{result['finished']:,} of {result['runs']:,} runs are finished.{failed}")
    print(*map(printable, result["reports"]), sep="\n")


def run(options: ExperimentOptions, as_json: bool) -> None:
    """Run a grid of trainings, and write its tables and plots. Run it again to resume."""
    result = hf_agn.experiment(**vars(options))
    print_result(result, as_json, _show)
    raise typer.Exit(1 if result["failures"] else 0)

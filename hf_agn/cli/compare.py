"""`hf-agn compare`: print how a new model differs from the old one."""

import typer

import hf_agn
from hf_agn.cli.terminal import print_result, print_table, report
from hf_agn.data.sheets import as_cell
from hf_agn.options import CompareOptions
from hf_agn.results import Comparison
from hf_agn.task import shown
from hf_agn.utils.escaping import printable

WORSE_EXIT_STATUS = 3  # 1 and 2 mean errors.
CHANGED_ROWS_SHOWN = 5  # Set by hand, to fit a screen.


def _show(result: Comparison) -> None:
    """Print the labels whose recall changed, some broken and fixed rows, and the verdict."""
    from hf_agn.evaluation.compare import summary

    rows = [
        [shown(label), f"{found['rows']:,}", f"{found['old']:.1%}", f"{found['new']:.1%}"]
        for label, found in result["per_label"].items()
        if found["old"] != found["new"]
    ]
    if rows:
        print_table(["label", "rows", "old recall", "new recall"], rows)
        print()
    for heading, flips in (("Broken", result["broken_rows"]), ("Fixed", result["fixed_rows"])):
        for flip in flips[:CHANGED_ROWS_SHOWN]:
            change = f"was {as_cell(flip['old'])}, now {as_cell(flip['new'])}"
            print(printable(f"{heading}: {change}"), printable(flip["text"]), sep="\n    ")
        if flips:
            print()
    print(*map(printable, summary(result)), sep="\n")


def run(options: CompareOptions, as_json: bool) -> None:
    """Test whether a new model is better or worse than the old one."""
    result = hf_agn.compare(**vars(options))
    print_result(result, as_json, _show)
    if options.report is not None:
        report(f"Wrote {options.report}.")
    raise typer.Exit(WORSE_EXIT_STATUS if result["failed"] else 0)

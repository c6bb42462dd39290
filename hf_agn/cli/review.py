"""`hf-agn review`: write a sheet of rows to check or label, and say how to fill it in."""

import hf_agn
from hf_agn.cli.terminal import print_result
from hf_agn.options import ReviewOptions
from hf_agn.results import ReviewResult
from hf_agn.utils.escaping import printable


def _show(result: ReviewResult) -> None:
    """Print what the sheet holds, and how to fill it in and use it."""
    sheet = printable(result["output"])
    counts = {"Labels to check": result["suspects"], "New texts to label": result["unlabelled"]}
    contents = [f"{kind}: {count:,}." for kind, count in counts.items() if count]
    print(f"Wrote {sheet}.", *contents or ["There is nothing to review."])
    if result["rows"]:
        print(
            'In its decision column, enter the correct label or "(remove)". To confirm a label, '
            "repeat it. An empty cell changes nothing.\n"
            f"Then pass --corrections {sheet} to train, update and the next review."
        )


def run(options: ReviewOptions, as_json: bool) -> None:
    """Write a sheet of labels to check and new texts to label."""
    print_result(hf_agn.review(**vars(options)), as_json, _show)

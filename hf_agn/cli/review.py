"""`hf-agn review`: write a sheet of rows to check or label, and say how to fill it in."""

import hf_agn
from hf_agn.cli.terminal import print_result
from hf_agn.options import ReviewOptions
from hf_agn.results import ReviewResult
from hf_agn.utils.escaping import printable


def _show(result: ReviewResult) -> None:
    """Print what the sheet holds, and how to fill it in and use it."""
    sheet = printable(result["output"])
    print(
        f"Wrote {sheet}. Labels that look wrong: {result['suspects']:,}. New texts to label: "
        f"{result['unlabelled']:,}."
    )
    if result["rows"]:
        print(
            'Put the right label, or "(remove)", in its decision column. To confirm a label, '
            "repeat it there. An empty one changes nothing.\nThen give it to train, update and "
            f"the next review, with --corrections {sheet}"
        )


def run(options: ReviewOptions, as_json: bool) -> None:
    """Write a sheet of the rows that are most worth a person's time."""
    print_result(hf_agn.review(**vars(options)), as_json, _show)

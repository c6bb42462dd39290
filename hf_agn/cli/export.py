"""`hf-agn export`: write a model for serving, and print its size and its precision."""

import hf_agn
from hf_agn.cli.terminal import print_result
from hf_agn.evaluation.reporting.caveats import with_interval
from hf_agn.options import ExportOptions
from hf_agn.results import ExportResult
from hf_agn.utils.escaping import printable


def _show(result: ExportResult) -> None:
    """Print the export's size and largest score error, and a cascade's accuracy."""
    print(
        f"Wrote {printable(result['output'])}, {result['bytes'] / 1e6:,.1f} MB. On sample texts, "
        f"its scores differed from the model's by at most {result['tolerance']:g}."
    )
    if cascade := result["cascade"]:
        print(
            f"The model answers {cascade['student_share']:.1%} of the {cascade['rows']:,} "
            f"validation rows without the fallback. Accuracy is {with_interval(cascade)}, against "
            f"{cascade['student_accuracy']:.1%} for the model alone and "
            f"{cascade['teacher_accuracy']:.1%} for the fallback alone."
        )


def run(options: ExportOptions, as_json: bool) -> None:
    """Write a folder for serving without torch."""
    print_result(hf_agn.export(**vars(options)), as_json, _show)

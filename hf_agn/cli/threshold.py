"""`hf-agn threshold`: save a model with confidence thresholds, and print what it answers."""

import hf_agn
from hf_agn.cli.terminal import print_result, print_table
from hf_agn.evaluation.reporting.caveats import format_threshold
from hf_agn.options import ThresholdOptions
from hf_agn.results import LabelPolicy, ThresholdResult
from hf_agn.task import shown
from hf_agn.utils.escaping import printable


def _cells(label: str, found: LabelPolicy) -> list[str]:
    """Return a predicted label's table row: name, rows, threshold, share answered and accuracy."""
    threshold = found["min_confidence"]
    accuracy = found["accuracy"]
    return [
        shown(label),
        f"{found['rows']:,}",
        "always unsure" if threshold is None else format_threshold(threshold),
        f"{found['answered']:.1%}",
        "" if accuracy is None else f"{accuracy:.1%}",
    ]


def _show(result: ThresholdResult) -> None:
    """Print the thresholds, the share of rows that they answer, and the accuracy on those."""
    needs = f"a confidence of {format_threshold(result['min_confidence'])}"
    if per_label := result.get("per_label"):
        headings = ["predicted label", "rows", "min confidence", "answered", "accuracy"]
        print_table(headings, (_cells(*item) for item in per_label.items()))
        print()
        needs = "the minimum confidence of its label"
    if result["min_familiarity"]:
        needs += f" and a familiarity of {result['min_familiarity']:g}"
    print(f"Wrote {printable(result['output'])}. An answer is unsure unless it has {needs}.")
    print(
        f"Of these {result['rows']:,} rows it answers {result['answered']:.1%}, with an accuracy "
        f"of {result['accuracy']:.1%}. On similar new rows, the accuracy of its answers is at "
        f"least {100 * result['promised']:g}%, with 90% confidence."
    )


def run(options: ThresholdOptions, as_json: bool) -> None:
    """Save a copy that abstains where it must, to reach a target accuracy."""
    print_result(hf_agn.threshold(**vars(options)), as_json, _show)

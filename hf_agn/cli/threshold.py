"""`hf-agn threshold`: save a model with confidence thresholds, and print what it answers."""

import hf_agn
from hf_agn.cli.terminal import print_result, print_table
from hf_agn.evaluation.reporting.caveats import format_threshold, recall_figures
from hf_agn.options import ThresholdOptions
from hf_agn.results import LabelPolicy, RecallMetrics, ThresholdResult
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


def _show_recall(by_label: dict[str, RecallMetrics]) -> None:
    """Print what is flagged for each label that must not be missed, and what is promised."""
    for sentence, found in zip(recall_figures(by_label), by_label.values(), strict=True):
        print(
            f"{printable(sentence)} On similar new rows, at least "
            f"{100 * (found['promised'] or 0):g}% of its texts are flagged, with 90% confidence."
        )


def _show(result: ThresholdResult) -> None:
    """Print the thresholds, the share of rows that they answer and flag, and the promises."""
    needs = []
    if per_label := result.get("per_label"):
        headings = ["predicted label", "rows", "min confidence", "answered", "accuracy"]
        print_table(headings, (_cells(*item) for item in per_label.items()))
        print()
        needs.append("the minimum confidence of its label")
    elif result["promised"] is not None:
        needs.append(f"a confidence of {format_threshold(result['min_confidence'])}")
    if result["min_familiarity"]:
        needs.append(f"a familiarity of {result['min_familiarity']:g}")
    if "recall" in result:
        needs.append("no flag for another label")
    output = printable(result["output"])
    print(f"Wrote {output}. An answer is unsure unless it has {' and '.join(needs)}.")
    _show_recall(result.get("recall", {}))
    answers = f"Of these {result['rows']:,} rows it answers {result['answered']:.1%}"
    if result["accuracy"] is not None:
        answers += f", with an accuracy of {result['accuracy']:.1%}"
    if result["promised"] is not None:
        answers += (
            ". On similar new rows, the accuracy of its answers is at least "
            f"{100 * result['promised']:g}%, with 90% confidence"
        )
    print(f"{answers}.")


def run(options: ThresholdOptions, as_json: bool) -> None:
    """Save a copy that abstains where it must, to keep an accuracy or the recall of a label."""
    print_result(hf_agn.threshold(**vars(options)), as_json, _show)

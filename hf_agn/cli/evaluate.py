"""`hf-agn evaluate`: print a model's metrics on labelled rows."""

import hf_agn
from hf_agn.cli.terminal import (
    headline,
    print_label_metrics,
    print_result,
    print_table,
    report,
)
from hf_agn.evaluation.reporting.caveats import format_threshold, threshold_advice, with_interval
from hf_agn.options import EvaluateOptions
from hf_agn.results import Metrics


def _print_coverage(metrics: Metrics) -> None:
    """Print coverage and accuracy by confidence threshold, and the calibration error."""
    rows = (
        [format_threshold(p["min_confidence"]), f"{p['answered']:.1%}", f"{p['accuracy']:.1%}"]
        for p in metrics["coverage"]
    )
    print_table(["min confidence", "answered", "accuracy"], rows)
    print()
    if not metrics.get("trained_on"):  # The advice would only repeat that caveat.
        print(*threshold_advice(metrics), sep="\n")
    print(f"Expected calibration error: {metrics['calibration_error']:.3f}")


def _show(metrics: Metrics) -> None:
    """Print the accuracy and its caveats, then the tables by label, by column and by confidence."""
    # Rows that were left out have had a warning, which also says where they are.
    print(headline(metrics | {"left_out": 0}), end="\n\n")
    print_label_metrics(metrics)
    print()
    if "by" in metrics:
        rows = (
            [name, f"{part['rows']:,}", with_interval(part), f"{part['macro_f1']:.1%}"]
            for name, part in metrics["by"].items()
        )
        print_table(["value", "rows", "accuracy", "macro F1"], rows)
        print()
    _print_coverage(metrics)


def run(options: EvaluateOptions, as_json: bool) -> None:
    """Score a model on labelled rows."""
    print_result(hf_agn.evaluate(**vars(options)), as_json, _show)
    if options.report is not None:
        report(f"Wrote {options.report}.")

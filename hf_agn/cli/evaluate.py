"""`hf-agn evaluate`: print a model's metrics on labelled rows."""

import hf_agn
from hf_agn.cli.terminal import (
    headline,
    print_coverage,
    print_label_metrics,
    print_result,
    print_table,
    report,
)
from hf_agn.evaluation.reporting.caveats import with_interval
from hf_agn.options import EvaluateOptions
from hf_agn.results import Metrics


def _show(metrics: Metrics) -> None:
    print_label_metrics(metrics)
    print()
    if "by" in metrics:
        rows = (
            [name, f"{part['rows']:,}", with_interval(part), f"{part['macro_f1']:.1%}"]
            for name, part in metrics["by"].items()
        )
        print_table(["value", "rows", "accuracy", "macro F1"], rows)
        print()
    print_coverage(metrics)
    print(f"\n{headline(metrics)}")


def run(options: EvaluateOptions, as_json: bool) -> None:
    """Score a model on labelled rows."""
    print_result(hf_agn.evaluate(**vars(options)), as_json, _show)
    if options.report is not None:
        report(f"Wrote {options.report}.")

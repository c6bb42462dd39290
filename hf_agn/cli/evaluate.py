"""`hf-agn evaluate`."""

import hf_agn
from hf_agn.cli.terminal import headline, print_coverage, print_label_metrics, print_result, report
from hf_agn.options import EvaluateOptions
from hf_agn.results import Metrics


def _show(metrics: Metrics) -> None:
    print_label_metrics(metrics)
    print()
    print_coverage(metrics)
    print(f"\n{headline(metrics)}")


def run(options: EvaluateOptions, as_json: bool) -> None:
    """Score a model on labelled rows."""
    print_result(hf_agn.evaluate(**vars(options)), as_json, _show)
    if options.report is not None:
        report(f"Wrote {options.report}.")

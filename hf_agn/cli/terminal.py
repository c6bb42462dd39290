"""Printing, in such a way that users' text cannot act on the terminal."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hf_agn.evaluation.reporting.caveats import (
    as_typed,
    caveats,
    level_figures,
    policy_figures,
    threshold_advice,
    with_interval,
)
from hf_agn.options import Result
from hf_agn.results import Metrics, SplitMetrics
from hf_agn.task import shown
from hf_agn.training.loop.processes import is_leader
from hf_agn.utils.escaping import printable


def report(message: str) -> None:
    """Write to standard error."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


class Reporter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], prose: str = "") -> None:
    """The first column holds names, and the others numbers, except the one headed `prose`."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        if heading == prose:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def print_label_metrics(metrics: Metrics) -> None:
    rows = []
    for label, found in metrics["per_label"].items():
        rates = [f"{rate:.1%}" for rate in (found["precision"], found["recall"], found["f1"])]
        if found["rows"] == 0:  # The label was only ever a wrong answer, and is not measured.
            rates = ["-"] * len(rates)
        rows.append([shown(label), *rates, f"{found['rows']:,}"])
    print_table(["label", "precision", "recall", "F1", "rows"], rows)


def print_coverage(metrics: Metrics) -> None:
    rows = (
        [as_typed(p["min_confidence"]), f"{p['answered']:.1%}", f"{p['accuracy']:.1%}"]
        for p in metrics["coverage"]
    )
    print_table(["min confidence", "answered", "accuracy"], rows)
    print()
    print(*threshold_advice(metrics), sep="\n")
    print(f"Expected calibration error: {metrics['calibration_error']:.3f}")


def figures(metrics: Metrics) -> str:
    first = f"accuracy {with_interval(metrics)}"
    if "micro_f1" in metrics:
        first = f"exact sets {with_interval(metrics)}, micro F1 {metrics['micro_f1']:.1%}"
    return f"{first}, macro F1 {metrics['macro_f1']:.1%} on {metrics['rows']:,} rows"


def headline(metrics: Metrics) -> str:
    """The main figures, and under them what they do not cover."""
    return "\n  ".join(
        [
            figures(metrics),
            *level_figures(metrics),
            *policy_figures(metrics),
            *map(printable, caveats(metrics)),
        ]
    )


def print_scores(result: SplitMetrics) -> None:
    """How a new model did on its validation and test rows."""
    splits = {"validation": result["validation"], "test": result["test"]}
    scored = [(split, metrics) for split, metrics in splits.items() if metrics is not None]
    if scored:
        print(f"\nEach label on the {scored[-1][0]} rows:\n")
        print_label_metrics(scored[-1][1])
        print()
    for split, metrics in scored:
        print(f"{split.capitalize()}: {headline(metrics)}")


def print_result(result: Result, as_json: bool, show: Callable[[Result], None]) -> None:
    """Print JSON, or `show` the result to a person. Under a launcher, only one process does."""
    if is_leader():
        (print_json if as_json else show)(result)

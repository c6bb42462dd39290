"""Printing messages, tables and metrics, with control characters in users' text escaped."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hf_agn.evaluation.reporting.caveats import (
    caveats,
    level_figures,
    ordinal_figures,
    policy_figures,
    with_interval,
)
from hf_agn.options import Result
from hf_agn.results import Metrics, SplitMetrics
from hf_agn.task import shown
from hf_agn.training.loop.processes import is_main_process
from hf_agn.utils.escaping import printable


def report(message: str) -> None:
    """Write a message to standard error, with its control characters escaped."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


class Reporter(logging.Handler):
    """A log handler that writes to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        """Write a record's message, after "warning: " if it is a warning or worse."""
        report(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], prose: str = "") -> None:
    """Print a table whose first column holds names, and whose others hold numbers.

    Args:
        headings: One for each column.
        rows: The cells, already formatted.
        prose: The heading of a further column that holds text, and so may wrap.
    """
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
    """Print a table of each label's precision, recall, F1 and number of rows."""
    rows = []
    for label, found in metrics["per_label"].items():
        rates = [f"{rate:.1%}" for rate in (found["precision"], found["recall"], found["f1"])]
        if found["rows"] == 0:  # The label was only ever a wrong answer, and is not measured.
            rates = ["-"] * len(rates)
        rows.append([shown(label), *rates, f"{found['rows']:,}"])
    print_table(["label", "precision", "recall", "F1", "rows"], rows)


def figures(metrics: Metrics) -> str:
    """Return one line with the accuracy and its interval, the F1 scores and the number of rows."""
    first = f"accuracy {with_interval(metrics)}"
    if "micro_f1" in metrics:
        first = f"exact-match accuracy {with_interval(metrics)}, micro F1 {metrics['micro_f1']:.1%}"
    return f"{first}, macro F1 {metrics['macro_f1']:.1%} on {metrics['rows']:,} rows"


def headline(metrics: Metrics) -> str:
    """Return a summary for the terminal: a line with accuracy and F1, and indented notes.

    The notes give the accuracy by level of nested labels, the share of unsure answers, and caveats.
    """
    return "\n  ".join(
        [
            figures(metrics),
            *level_figures(metrics),
            *ordinal_figures(metrics),
            *map(printable, policy_figures(metrics)),
            *map(printable, caveats(metrics)),
        ]
    )


def print_scores(result: SplitMetrics) -> None:
    """Print a new model's metrics: a table by label, then a line for each held-out split."""
    splits = {"validation": result["validation"], "test": result["test"]}
    scored = [(split, metrics) for split, metrics in splits.items() if metrics is not None]
    if scored:
        print(f"\nEach label on the {scored[-1][0]} rows:\n")
        print_label_metrics(scored[-1][1])
        print()
    for split, metrics in scored:
        print(f"{split.capitalize()}: {headline(metrics)}")


def print_result(result: Result, as_json: bool, show: Callable[[Result], None]) -> None:
    """Print a command's result. In a distributed run, only the main process does.

    Args:
        result: What the command's Python function returned.
        as_json: Whether to print one line of JSON.
        show: Prints the result for a person, if not.
    """
    if not is_main_process():
        return
    if as_json:
        print(json.dumps(result))
    else:
        show(result)

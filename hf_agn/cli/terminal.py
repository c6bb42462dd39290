"""Printing, in such a way that users' text cannot act on the terminal."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

# Control characters, and those that reorder the text around them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def report(message: str) -> None:
    """Write to standard error."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


class Reporter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def print_json(value: Any) -> None:
    print(json.dumps(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column holds names, and the others numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def print_label_metrics(metrics: dict[str, Any]) -> None:
    rows = (
        [
            label,
            *(f"{found[key]:.1%}" for key in ("precision", "recall", "f1")),
            f"{found['rows']:,}",
        ]
        for label, found in metrics["per_label"].items()
    )
    print_table(["label", "precision", "recall", "F1", "rows"], rows)


def headline(metrics: dict[str, Any]) -> str:
    return (
        f"accuracy {metrics['accuracy']:.1%}, macro F1 {metrics['macro_f1']:.1%} "
        f"on {metrics['rows']:,} rows"
    )

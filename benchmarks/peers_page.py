"""The page of results/peers.jsonl."""

import itertools
import statistics

from contenders import CONTENDERS
from peers_plan import SAMPLED, SETS, Run, plan

from hf_agn.tables.markdown import markdown_table

SIZES = {"all": "All training rows", "1000": "1,000 rows", "8": "8 rows a label"}
FIGURES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "validation_accuracy": "accuracy on the validation rows, where it was recorded",
    "muted_accuracy": "accuracy with the linear path muted",
    "calibration_error": "expected calibration error, in percent",
    "seconds": "seconds of training on one core, with a peer's tuning",
    "megabytes": "megabytes",
}


def figures(rows: list[dict], key: str, size: str, contender: str, data: str) -> list[float]:
    """One for each seed. A run that was repeated to be timed adds only its seconds."""
    found = {Run.of(row): row[key] for row in reversed(rows) if key in row}
    return [value for run, value in found.items() if run[1:] == (size, data, contender)]


def _cell(values: list[float]) -> str:
    spread = f" ± {statistics.stdev(values):.1f} ({len(values)})" if values[1:] else ""
    return f"{statistics.mean(values):.1f}{spread}" if values else ""


def _table(rows: list[dict], key: str, size: str) -> str | None:
    sets, lines = SETS if size == "all" else SAMPLED, []
    for name in CONTENDERS:
        cells = [figures(rows, key, size, name, data) for data in sets]
        mean = f"{statistics.mean(map(statistics.mean, cells)):.1f}" if all(cells) else ""
        lines += [[name, *map(_cell, cells), mean]] * any(cells)
    return markdown_table(["model", *sets, "mean"], lines) if lines else None


def page(rows: list[dict]) -> str:
    parts = [
        "# hf-agn and its peers",
        f"{len(set(map(Run.of, rows)))} of the {len(list(plan()))} planned runs are finished, and "
        "an empty cell has none. A figure is from the test rows: one seed's, or the mean and "
        "standard deviation of the number of seeds in brackets.",
    ]
    for (size, title), (key, heading) in itertools.product(SIZES.items(), FIGURES.items()):
        if table := _table(rows, key, size):
            parts += [f"## {title}: {heading}", table]
    return "\n\n".join(parts) + "\n"

"""The page of results/peers.jsonl."""

import statistics
from collections.abc import Callable
from functools import partial

from contenders import CONTENDERS
from peers_differences import DIFFERENCES
from peers_plan import SAMPLED, SETS, Run, plan
from peers_times import TIMED_PAIRS, time_ratios

from hf_agn.escaping import markdown_table

BySet = Callable[[str], list[float]]

SIZES = {"all": "All training rows", "1000": "1,000 rows", "8": "8 rows a label"}
FIGURES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "validation_accuracy": "accuracy on the validation rows, where it was recorded",
    "spare_accuracy": "accuracy on 2,000 spare training rows, which the sample left out",
    "muted_accuracy": "accuracy with the linear path muted",
    "calibration_error": "expected calibration error, in percent",
    "seconds": "seconds of training on one core, with a peer's tuning, on several machines",
    "megabytes": "megabytes",
}


def figures(rows: list[dict], key: str, size: str, contender: str, data: str) -> list[float]:
    """One for each seed. A run that was repeated to be timed adds only its seconds."""
    found = {Run.of(row): row[key] for row in reversed(rows) if key in row}
    return [value for run, value in found.items() if run[1:] == (size, data, contender)]


def _cell(values: list[float], style: str) -> str:
    spread = (
        f" ± {statistics.stdev(values):{style.lstrip('+')}} ({len(values)})" if values[1:] else ""
    )
    return f"{statistics.mean(values):{style}}{spread}" if values else ""


def _table(size: str, corner: str, sources: dict[str, BySet], style: str = ".1f") -> str | None:
    sets, lines = SETS if size == "all" else SAMPLED, []
    for name, source in sources.items():
        cells = [source(data) for data in sets]
        means = [statistics.mean(map(statistics.mean, cells))] if all(cells) else []
        lines += [[name, *(_cell(values, style) for values in (*cells, means))]] * any(cells)
    return markdown_table([corner, *sets, "mean"], lines) if lines else None


def _tables(rows: list[dict], size: str) -> dict[str, str | None]:
    runs = {Run.of(row): row for row in reversed(rows)}
    gains = {part.title: partial(part.by_seed, runs, size) for part in DIFFERENCES}
    ratios = {" over ".join(pair): partial(time_ratios, rows, size, *pair) for pair in TIMED_PAIRS}
    tables = {
        heading: _table(
            size, "model", {c: partial(figures, rows, key, size, c) for c in CONTENDERS}
        )
        for key, heading in FIGURES.items()
    }
    return {
        "accuracy": None,  # Named here to come first.
        "points of accuracy that each part adds": _table(size, "part", gains, "+.1f"),
        **tables,
        "training time, as a ratio within one command": _table(size, "models", ratios, ".2f"),
    }


def page(rows: list[dict]) -> str:
    parts = [
        "# hf-agn and its peers",
        f"{len(set(map(Run.of, rows)))} of the {len(list(plan()))} planned runs are finished, and "
        "an empty cell has none. A figure is from the test rows: one seed's, or the mean and "
        "standard deviation of the number of seeds in brackets. A model whose name ends in `-last` "
        "keeps its last step's weights, not their average.",
    ]
    for size, title in SIZES.items():
        for heading, table in _tables(rows, size).items():
            parts += [f"## {title}: {heading}", table] if table else []
    return "\n\n".join(parts) + "\n"

"""The page of results/peers.jsonl."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from contenders import CONTENDERS
from peers_differences import DIFFERENCES
from peers_plan import DEMO, LANGUAGES, REAL_QUERIES, SAMPLED, SETS, Run, plan
from peers_times import TIMED_PAIRS, time_ratios

from hf_agn.utils.escaping import markdown_table

BySet = Callable[[str], list[float]]


class Section(NamedTuple):
    title: str
    size: str
    sets: list[str]


SECTIONS = [
    Section("All training rows", "all", SETS),
    Section("Other languages", "all", LANGUAGES),
    Section("Small files", "all", [REAL_QUERIES, DEMO]),
    Section("1,000 rows", "1000", SAMPLED),
    Section("8 rows a label", "8", SAMPLED),
    Section("5 published rows a label", "few-5", ["banking77"]),
    Section("10 published rows a label", "few-10", ["banking77"]),
]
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


def _table(
    sets: list[str], corner: str, sources: dict[str, BySet], style: str = ".1f"
) -> str | None:
    lines = []
    for name, source in sources.items():
        cells = [source(data) for data in sets]
        means = [statistics.mean(map(statistics.mean, cells))] if all(cells) else []
        if any(cells):
            lines.append([name, *(_cell(values, style) for values in (*cells, means))])
    return markdown_table([corner, *sets, "mean"], lines) if lines else None


def _choices(runs: dict[Run, dict], section: Section) -> str | None:
    def chosen(contender: str, data: str) -> str:
        rows = (row for run, row in runs.items() if run[1:] == (section.size, data, contender))
        return ", ".join(sorted({row["encoder"].split("/")[-1] for row in rows}))

    lines = [[name, *(chosen(name, data) for data in section.sets)] for name in ("default", "fast")]
    lines = [line for line in lines if any(line[1:])]
    return markdown_table(["model", *section.sets], lines) if lines else None


def _tables(rows: list[dict], section: Section) -> dict[str, str | None]:
    _, size, sets = section
    runs = {Run.of(row): row for row in reversed(rows)}
    gains = {part.title: partial(part.by_seed, runs, size) for part in DIFFERENCES}
    ratios = {" over ".join(pair): partial(time_ratios, rows, size, *pair) for pair in TIMED_PAIRS}
    tables = {
        heading: _table(
            sets, "model", {c: partial(figures, rows, key, size, c) for c in CONTENDERS}
        )
        for key, heading in FIGURES.items()
    }
    return {
        "accuracy": None,  # Named here to come first.
        "the encoder that was chosen": _choices(runs, section),
        "points of accuracy that each part adds": _table(sets, "part", gains, "+.1f"),
        **tables,
        "training time, as a ratio within one command": _table(sets, "models", ratios, ".2f"),
    }


def page(rows: list[dict]) -> str:
    parts = [
        "# hf-agn and its peers",
        "![Test accuracy against the seconds of training](peers.png)",
        f"{len(set(map(Run.of, rows)))} of the {len(plan())} planned runs are finished, and "
        "an empty cell has none. A figure is from the test rows: one seed's, or the mean and "
        "standard deviation of the number of seeds in brackets. `whole` fine-tunes every layer of "
        "MiniLM, and `none` has no statistics. A model whose name ends in `-last` keeps its last "
        "step's weights, not their average.",
    ]
    for section in SECTIONS:
        for heading, table in _tables(rows, section).items():
            parts += [f"## {section.title}: {heading}", table] if table else []
    return "\n\n".join(parts) + "\n"

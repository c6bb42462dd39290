"""The page of results/peers.jsonl."""

import statistics

import tickets
from contenders import CONTENDERS
from peers_plan import LANGUAGES, NO_STATISTICS, REAL_QUERIES, SAMPLED, SETS, Run
from public_sets import recorded

from hf_agn.utils.escaping import markdown_table

# A title, the size of the training sample, the sets, and the figure.
TABLES = [
    ("Accuracy with all the rows", "all", SETS, "accuracy"),
    ("Macro F1 with all the rows", "all", [*SETS, REAL_QUERIES], "macro_f1"),
    ("Calibration error with all the rows", "all", SETS, "calibration_error"),
    (
        "Accuracy in other languages, and on real queries",
        "all",
        [*LANGUAGES, REAL_QUERIES],
        "accuracy",
    ),
    ("Accuracy with 1,000 rows", "1000", SAMPLED, "accuracy"),
    ("Accuracy with 8 rows a label", "8", SAMPLED, "accuracy"),
    ("Accuracy with the published 5 rows a label", "few-5", ["banking77"], "accuracy"),
    ("Accuracy with the published 10 rows a label", "few-10", ["banking77"], "accuracy"),
]


def _cell(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f} ({len(values)})"


def _table(runs: dict[Run, dict], size: str, sets: list[str], figure: str) -> str:
    lines = []
    for name in CONTENDERS:
        cells = [
            [
                row[figure]
                for run, row in runs.items()
                if run[1:] == (size, data, name) and figure in row
            ]
            for data in sets
        ]
        means = [statistics.mean(map(statistics.mean, cells))] if all(cells) else []
        if any(cells):
            lines.append([name, *map(_cell, [*cells, means])])
    return markdown_table(["model", *sets, "mean"], lines)


def _statistics_table(runs: dict[Run, dict]) -> str:
    """The points that the default gains over itself without statistics, seed by seed."""
    gains: dict[tuple[str, str], list[float]] = {}
    for run, row in runs.items():
        twin = runs.get(run._replace(contender="default"))
        if run.contender == NO_STATISTICS and twin is not None:
            gains.setdefault((run.data, run.size), []).append(twin["accuracy"] - row["accuracy"])
    rows = {"8": "8 a label", "1000": "1,000", "all": "all"}
    lines = [[data, rows[size], _cell(own)] for (data, size), own in sorted(gains.items())]
    return markdown_table(["data", "rows", "points of accuracy"], lines)


def _encoder_table(runs: dict[Run, dict]) -> str:
    lines = [
        [run.data, row["encoder"].split("/")[-1]]
        for run, row in runs.items()
        if (run.size, run.contender) == ("all", "default")
    ]
    return markdown_table(["data", "encoder"], sorted(lines))


def page(rows: list[dict]) -> str:
    """Return the Markdown. Of a run that was repeated, the latest counts."""
    runs = {Run.of(row): row for row in rows}
    parts = [
        "# hf-agn and its peers",
        "![Test accuracy against the seconds of training](peers.png)",
        "A figure is a percentage of the test rows: one seed's, or the mean and standard deviation "
        "of the number of seeds in brackets. An empty cell was not run. `fine-tuning` and `setfit` "
        "use MiniLM, unless their names end in another encoder's.",
    ]
    for title, size, sets, figure in TABLES:
        parts += [f"## {title}", _table(runs, size, sets, figure)]
    parts += ["## Accuracy on long texts", tickets.accuracy_table(recorded("tickets"))]
    parts += ["## What the statistics add", _statistics_table(runs)]
    parts += ["## The encoder that the default chose", _encoder_table(runs)]
    return "\n\n".join(parts) + "\n"

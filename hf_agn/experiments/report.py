"""A study's Markdown page."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from hf_agn.atomic.replacing import staged_file
from hf_agn.errors import InputError
from hf_agn.experiments.plan import Cell
from hf_agn.experiments.plots import draw
from hf_agn.experiments.results import Results
from hf_agn.experiments.study import Metric, Study
from hf_agn.experiments.summary import (
    METRIC_NAMES,
    RATES,
    CellSummary,
    label_text,
    published_name,
    summarise,
    varying_keys,
)
from hf_agn.utils.escaping import markdown_table, markdown_text

LEGEND = (
    "A figure is the mean and standard deviation of its runs, on the {split} rows; rates are "
    "percentages."
)
BASELINE_LEGEND = (
    " The baseline is {baseline}. `p` is from a two-sided t-test against it: paired over folds, "
    "and Welch's over seeds."
)


def _format_number(value: float, metric: Metric, sign: str = "") -> str:
    """Format a figure with two decimals, or a number of parameters with none."""
    return f"{value:{sign},.{0 if metric == 'parameters' else 2}f}"


def _runs_text(line: CellSummary) -> str:
    """Return how many of a cell's runs are finished, such as "3 of 4 seeds"."""
    planned = line.cell.runs
    done = f"{len(line.values)} of " if len(line.values) < len(planned) else ""
    unit = "fold" if planned[0].k_fold else "seed"
    return f"{done}{len(planned)} {unit}{'s' if len(planned) > 1 else ''}"


def _result_columns(study: Study, line: CellSummary, metric: Metric) -> dict[str, str]:
    """Return one cell's formatted results for the report's table, by column heading.

    They are its finished runs, the metric's mean and standard deviation, the published figure, and
    the comparison with the baseline cell. One that does not apply is an empty string.
    """
    found = {"runs": _runs_text(line), METRIC_NAMES[metric]: "not run"}
    found |= dict.fromkeys(["published", "difference", "ratio", "p", "published difference"], "")
    if line.published is not None:
        sampled = published_name(study, line.cell) != line.cell.labels["data"]
        found["published"] = _format_number(line.published, metric) + (
            " (full corpus)" if sampled else ""
        )
    baseline = line.baseline
    if baseline and line.published is not None and baseline.published is not None:
        found["published difference"] = _format_number(
            line.published - baseline.published, metric, "+"
        )
    if not line.values:
        return found
    exact = line.std is None or metric == "parameters"
    std = "" if exact else f" ± {_format_number(line.std or 0, metric)}"
    found[METRIC_NAMES[metric]] = _format_number(line.mean, metric) + std
    if baseline:
        found["difference"] = _format_number(line.mean - baseline.mean, metric, "+")
        if metric not in RATES:
            found["ratio"] = f"{line.mean / baseline.mean:.2f}"
        if (p := line.p_value()) is not None:
            found["p"] = f"{p:.3f}" if p >= 0.001 else "under 0.001"
    return found


def _table(study: Study, lines: Sequence[CellSummary], metric: Metric) -> str:
    """Return the Markdown table of one metric, without its empty columns."""
    keys = list(dict.fromkeys(["data", *varying_keys([line.cell for line in lines])]))
    rows = [
        {
            key: label_text(line.cell.labels.get(key) if key in line.cell.labels else "")
            for key in keys
        }
        | _result_columns(study, line, metric)
        for line in lines
    ]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    return markdown_table(columns, [[row[column] for column in columns] for row in rows])


def _published_but_not_run(study: Study, cells: list[Cell]) -> Iterator[list[str]]:
    """Yield a table row for the figures from papers that no cell of the study reproduces.

    A row has the settings, the metric, each data set with its figure, and a note.
    """
    for entry in study.published:
        run_on = {published_name(study, cell) for cell in cells if cell.has(entry.where)}
        for metric, figures in entry.figures.items():
            rest = [f"{name} {figure:g}" for name, figure in figures.items() if name not in run_on]
            if rest:
                name = ", ".join(map(label_text, entry.where.values()))
                yield [name, METRIC_NAMES[metric], ", ".join(rest), entry.note]


def check_report(study: Study, results: Results) -> None:
    """Raise an `InputError` if the report would replace a file that hf-agn did not write."""
    report = results.folder / f"{study.name}.md"
    if report.is_file() and LEGEND.partition("{")[0].encode() not in report.read_bytes():
        raise InputError(f"{report} exists, and hf-agn did not write it. Give another --output.")


def write_report(study: Study, cells: list[Cell], results: Results) -> Path:
    """Write the study's page and plots into the results folder, and return the page's path."""
    legend = LEGEND.format(split=study.split)
    if study.baseline is not None:
        named = ", ".join(f"{key} {label_text(value)}" for key, value in study.baseline.items())
        legend += BASELINE_LEGEND.format(baseline=markdown_text(named))
    paragraphs = re.split(r"\n+", study.description.strip())
    parts = [
        f"# {markdown_text(study.title or study.name)}",
        *map(markdown_text, paragraphs),
        legend,
    ]
    for number, plot in enumerate(study.plots, start=1):
        if (figure := draw(plot, study, cells, results)) is not None:
            name = f"{study.name}-{number}.png" if len(study.plots) > 1 else f"{study.name}.png"
            with staged_file(results.folder / name) as path:
                figure.savefig(path, dpi=110, metadata={"Software": None})
            parts.append(f"![{plot.kind}]({quote(name)})")
    for metric in study.metrics:
        if lines := summarise(study, cells, results, metric):
            heading = METRIC_NAMES[metric]
            parts += [f"## {heading[0].upper()}{heading[1:]}", _table(study, lines, metric)]
    if rest := list(_published_but_not_run(study, cells)):
        width = 4 if any(row[3] for row in rest) else 3
        headings = ["model", "metric", "published", "note"][:width]
        parts += ["## Published, and not run", markdown_table(headings, [r[:width] for r in rest])]
    report = results.folder / f"{study.name}.md"
    with staged_file(report) as path:
        path.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")
    return report

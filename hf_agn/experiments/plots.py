"""A study's plots."""

import math
from collections import defaultdict
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hf_agn.experiments.plan import Cell
from hf_agn.experiments.results import Results
from hf_agn.experiments.study import Plot, Study
from hf_agn.experiments.summary import (
    METRIC_NAMES,
    CellSummary,
    cell_name,
    published_name,
    summarise,
    varying_keys,
)

# These and the sizes below are layout, set by hand.
PANELS_IN_A_ROW = 3
MAX_LEGEND_ENTRIES = 12
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A label may hold a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def _panels(count: int, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` panels, each `height` inches tall."""
    columns = min(count, PANELS_IN_A_ROW)
    rows = math.ceil(count / PANELS_IN_A_ROW)
    figure = Figure((max(4.8 * columns, 6), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _draw_scores(
    axes: Axes, lines: list[CellSummary], keys: list[str], study: Study, metric_name: str
) -> None:
    """Draw each cell's mean and standard deviation, beside any published figure.

    Args:
        axes: The panel.
        lines: The cells of one data set.
        keys: The settings whose values name a cell on the axis.
        study: The study, which tells whether the data set is only a sample of the published one.
        metric_name: The title of the axis.
    """
    places = range(len(lines))
    stds = [line.std or 0 for line in lines]
    axes.errorbar([line.mean for line in lines], places, xerr=stds, fmt="o", label="ours")
    published = [(line.published, at) for at, line in enumerate(lines) if line.published]
    if published and published_name(study, lines[0].cell) == lines[0].cell.labels["data"]:
        axes.plot(*zip(*published, strict=True), "x", label="published")
        if not axes.figure.legends:
            entries = axes.get_legend_handles_labels()
            axes.figure.legend(*entries, loc="outside lower center", ncols=2)
    axes.set_yticks(places, [cell_name(line.cell, keys) for line in lines])
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.set_xlabel(metric_name)
    axes.grid(axis="y", alpha=0.2)


def _draw_sweep(axes: Axes, lines: list[CellSummary], x: str, metric_name: str) -> None:
    """Plot the cells' mean metric against the setting `x`, with standard deviations.

    Cells that differ only in `x` form a curve. One that does not set it is a horizontal line.
    """
    keys = [key for key in varying_keys([line.cell for line in lines]) if key != x]
    curves = defaultdict(list)
    for line in lines:
        curves[x in line.cell.labels, cell_name(line.cell, keys)].append(line)
    for index, ((swept, name), points) in enumerate(curves.items()):
        style: dict[str, Any] = {"color": f"C{index}", "label": name or None}
        if swept:
            places = [point.cell.labels[x] for point in points]
            stds = [point.std or 0 for point in points]
            axes.errorbar(places, [p.mean for p in points], stds, fmt="o-", capsize=2, **style)
        else:
            axes.axhline(points[0].mean, linestyle="--", **style)
    if len(curves) > 1:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    axes.set(xlabel=x, ylabel=metric_name)


def _draw_representations(cells: list[Cell], results: Results) -> Figure | None:
    """Return a scatter plot for each cell of its texts' vectors in 2D, coloured by label.

    The result is `None` if no cell has saved such vectors.
    """
    drawn = [(cell, points) for cell in cells if (points := results.points(cell.runs[0]))]
    if not drawn:
        return None
    figure, panels = _panels(len(drawn), height=4.2)
    for axes, (cell, points) in zip(panels, drawn, strict=True):
        labels = sorted({label for _, _, label in points})
        places = [[(x, y) for x, y, label in points if label == name] for name in labels]
        marks = [axes.scatter(xs, ys, s=7, alpha=0.6) for xs, ys in map(np.transpose, places)]
        if len(labels) <= MAX_LEGEND_ENTRIES:
            axes.legend(marks, labels)
        axes.set(xlabel="first principal component", ylabel="second principal component")
        axes.set_title(cell_name(cell, list(dict.fromkeys(["data", *varying_keys(cells)]))))
    return figure


def draw(plot: Plot, study: Study, cells: list[Cell], results: Results) -> Figure | None:
    """Return a figure with a panel for each data set, or `None` while there is nothing to show."""
    with matplotlib.rc_context(STYLE):
        if plot.kind == "representations":
            return _draw_representations(cells, results)
        by_data = defaultdict(list)
        for line in summarise(study, cells, results, plot.metric):
            if line.values:
                by_data[line.cell.labels["data"]].append(line)
        if not by_data:
            return None
        tallest = max(map(len, by_data.values()))
        figure, panels = _panels(len(by_data), 3.8 if plot.x else 1.6 + 0.22 * tallest)
        for axes, (name, lines) in zip(panels, by_data.items(), strict=True):
            if plot.kind == "sweep" and plot.x:
                _draw_sweep(axes, lines, plot.x, METRIC_NAMES[plot.metric])
            else:
                keys = varying_keys([cell for cell in cells if cell.labels["data"] == name])
                _draw_scores(axes, lines, keys, study, METRIC_NAMES[plot.metric])
            axes.set_title(name)
        return figure

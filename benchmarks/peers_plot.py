"""Accuracy against training time, for the runs that one command timed together."""

from pathlib import Path

from matplotlib.figure import Figure
from peers_plan import Run, timed_plan

OURS = {"default": "#c2410c", "fast": "#ea9a62"}
ABOVE = {*OURS, "setfit-e5"}  # The other names stand under their points.


def timed_together(rows: list[dict]) -> list[dict]:
    """The scored runs of the last command that timed the peers beside our models."""
    first = next(run for run in timed_plan() if run.contender == "setfit-e5")
    batch = next((row["batch"] for row in reversed(rows) if Run.of(row) == first), "")
    found = {Run.of(row): row for row in rows if row.get("batch") == batch and "accuracy" in row}
    return [found[run] for run in timed_plan() if run in found]


def save_plot(rows: list[dict], path: Path) -> None:
    panels: dict[str, list[dict]] = {}
    for row in timed_together(rows):
        size = "" if row["size"] == "all" else f", {int(row['size']):,} rows"
        panels.setdefault(row["data"] + size, []).append(row)
    if not panels:
        return
    figure = Figure(figsize=(3.2 * len(panels), 3.2), layout="constrained")
    plots = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, runs) in zip(plots, panels.items(), strict=True):
        for row in runs:
            point, name = (row["seconds"], row["accuracy"]), row["contender"]
            axes.scatter(*point, color=OURS.get(name, "#64748b"))
            place = {"xytext": (0, 6 if name in ABOVE else -12), "textcoords": "offset points"}
            axes.annotate(
                name, point, ha="right" if name in OURS else "center", fontsize=8, **place
            )
        axes.set(title=title, xscale="log", xlabel="CPU seconds of training")
        axes.tick_params(which="minor", labelbottom=False)
        axes.margins(0.25)
        axes.spines[["top", "right"]].set_visible(False)
    plots[0].set_ylabel("test accuracy, %")
    figure.savefig(path, dpi=110)

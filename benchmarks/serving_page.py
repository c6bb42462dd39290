"""The table and the plot of what serving.py measured."""

from matplotlib.figure import Figure
from public_sets import RESULTS

from hf_agn.utils.escaping import markdown_table

OURS, THEIRS = "#2a78d6", "#7a8594"
MARKERS = {"model2vec": "D", "fastText": "^", "TF-IDF": "v"}
OUR_MARKERS = {"default": "o", "default, int8": "P", "cascade": "X", "student, int8": "*"}
HEADINGS = [
    *("served by", "accuracy", "texts a second", "times the stock pipeline"),
    *("one text, median ms", "99th percentile", "start-up s", "memory MB", "size MB"),
]


def _line(way: str, found: dict, stock: float) -> list[str]:
    accuracy = "" if found["accuracy"] is None else f"{found['accuracy']:.1f}"
    speeds = f"{found['speed']:,.0f}", f"{found['speed'] / stock:,.1f}"
    waits = f"{found['median']:.3f}", f"{found['p99']:.2f}", f"{found['start']:.2f}"
    return [way, accuracy, *speeds, *waits, f"{found['memory']:,}", f"{found['size']:g}"]


def write_page(results: dict) -> None:
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    parts = ["# Serving", "![Accuracy against speed](serving.png)"]
    for axes, (name, found) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        ways = found["ways"]
        for way, point in ways.items():
            if way != "stock pipeline":
                look = {
                    "marker": (MARKERS | OUR_MARKERS)[way],
                    "s": 150 if "student" in way else 70,
                }
                colour = THEIRS if way in MARKERS else OURS
                axes.scatter(
                    point["speed"], point["accuracy"], c=colour, label=way, zorder=2, **look
                )
        axes.set(title=name, xscale="log", xlabel="texts a second", ylabel="test accuracy, %")
        axes.grid(color="#e3e7ed")
        axes.spines[["top", "right"]].set_visible(False)
        stock = ways["stock pipeline"]["speed"]
        axes.axvline(stock, color=THEIRS, linestyle="--", label="stock pipeline")
        parts += [
            f"## {name}",
            markdown_table(HEADINGS, [_line(way, point, stock) for way, point in ways.items()]),
            f"`hf-agn predict` on the student takes {found['command_start']:.2f} s from start to "
            "end.",
        ]
        if streamed := found.get("streaming"):
            sizes = (
                f"{rows} rows in {s:.1f} s and {mb:.0f} MB" for rows, (s, mb) in streamed.items()
            )
            parts.append(f"From file to file, it takes {', and '.join(sizes)}.")
    named = {
        n: mark for a in figure.axes for mark, n in zip(*a.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        named.values(), named, loc="outside lower center", ncols=len(named), frameon=False
    )
    figure.savefig(RESULTS / "serving.png", dpi=100, metadata={"Software": None})
    (RESULTS / "serving.md").write_text("\n\n".join(parts) + "\n")

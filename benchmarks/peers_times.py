"""Training times as ratios. Only runs that one command started are sure to share a machine."""

from peers_plan import ENCODERS, Run

TIMED_PAIRS = [
    ("default", "0.1.0"),
    ("whole", "whole-none"),
    *((name, "whole") for name in ENCODERS),
]


def _ratios(rows: list[dict], one: str, other: str) -> dict[Run, float]:
    seconds = {(Run.of(row), row["batch"]): row["seconds"] for row in rows if "batch" in row}
    return {
        run: spent / seconds[twin]
        for (run, batch), spent in seconds.items()
        if run.contender == one and (twin := (run._replace(contender=other), batch)) in seconds
    }


def time_ratios(rows: list[dict], size: str, one: str, other: str, data: str) -> list[float]:
    ratios = _ratios(rows, one, other)
    return [ratio for run, ratio in ratios.items() if (run.size, run.data) == (size, data)]

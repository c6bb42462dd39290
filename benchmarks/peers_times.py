"""Training times as ratios. Only runs that one command started are sure to share a machine."""

from peers_plan import ENCODERS, Run, plan

TIMED_PAIRS = [("default", "none"), *((name, "default") for name in ENCODERS)]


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


def timed_runs(rows: list[dict]) -> set[Run]:
    """Those with seconds, less both runs of each pair that has no ratio yet."""
    timed = {Run.of(row) for row in rows if "seconds" in row}
    for one, other in TIMED_PAIRS:
        ratios = _ratios(rows, one, other)
        for run in plan():
            if run.contender == one and run not in ratios:
                timed -= {run, run._replace(contender=other)}
    return timed

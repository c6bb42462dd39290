"""Time `hf-agn train` against an older commit's, with no flag, on one thread.

The two take turns, so that both meet the same machine. Each pair is a line of
results/training_time.jsonl, and is not repeated.
"""

import argparse
import os
from functools import partial
from pathlib import Path

from public_sets import RESULTS, ROOT, recorded, run_and_record
from tickets import OLDER, code_of, command

from hf_agn.experiments.harness import Job
from hf_agn.utils.escaping import markdown_table

SETS = ["sst2", "banking77", "trec", "demo"]


def measure(name: str, data: Path, folder: Path) -> dict:
    sources = [data / name / "train.jsonl", "--validation", data / name / "validation.jsonl"]
    if name == "demo":
        sources = [ROOT / "recipes" / "support_messages.csv"]
    found = {"data": name}
    for key, contender in (("seconds", "default"), ("older_seconds", OLDER)):
        code = code_of(contender, folder)
        found[key], _ = command(code, "train", *sources, "--output", folder / key)
    return found


def page(rows: list[dict]) -> str:
    """Return the Markdown of the recorded runs."""
    lines = [
        [row["data"], f"{now:.0f}", f"{before:.0f}", f"{now / before:.2f}"]
        for row in sorted(rows, key=lambda row: SETS.index(row["data"]))
        for now, before in [(row["seconds"], row["older_seconds"])]
    ]
    table = markdown_table(["data", "CPU seconds", f"at `{OLDER}`", "ratio"], lines)
    return f"# The time of training\n\nEach is a whole command, with its imports.\n\n{table}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    arguments = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    done = {row["data"] for row in recorded("training_time")}
    data = arguments.data.resolve()
    jobs = [Job(name, partial(measure, name, data)) for name in SETS if name not in done]
    try:
        run_and_record("training_time", jobs, arguments.jobs)
    finally:
        (RESULTS / "training_time.md").write_text(page(recorded("training_time")))


if __name__ == "__main__":
    main()

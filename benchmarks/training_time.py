"""Time `train`, `distill` and an 8-bit export against an older commit's, with no flag.

The two take turns on one thread, so that both meet the same machine. Each set is a line of
results/training_time.jsonl, and is not repeated.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from public_sets import RESULTS, ROOT, read, recorded, run_and_record
from tickets import OLDER, code_of, command

from hf_agn.experiments.harness import Job
from hf_agn.utils.escaping import markdown_table

SETS = ["sst2", "banking77", "trec", "demo"]
SERVED = """
import json, sys, time, hf_agn
predictor, texts = hf_agn.load(sys.argv[1]), json.load(sys.stdin)
predictor.predict(["A first text."])
began = time.process_time()
labels = [answer["label"] for answer in predictor.predict(texts)]
print(json.dumps([time.process_time() - began, labels]))
"""


def served(code: Path, model: Path, data: Path) -> tuple[float, float]:
    """Return the CPU seconds in which some code's model answers the test rows, and its accuracy."""
    test = read(data, "test")
    printed = subprocess.check_output(
        [sys.executable, "-c", SERVED, model],
        cwd=code,
        env=os.environ | {"PYTHONPATH": str(code)},
        input=json.dumps(test.texts),
        text=True,
    )
    seconds, labels = json.loads(printed)
    return round(seconds, 2), round(100 * test.accuracy(labels), 2)


def jobs_of(name: str, code: Path, data: Path, folder: Path) -> dict[str, list]:
    """Return the CPU seconds of each job with one commit's code, and any test accuracy."""
    model, made = folder / "model", folder / "made"
    sources = [data / "train.jsonl", "--validation", data / "validation.jsonl"]
    if name == "demo":
        sources = [ROOT / "recipes" / "support_messages.csv"]
    found = {"train": [command(code, "train", *sources, "--output", model)[0], None]}
    if name == "sst2":
        command(code, "export", model, "--int8", "--output", made)
        found["answer the test rows in 8 bits"] = list(served(code, made, data))
    if name == "banking77":
        seconds, _ = command(code, "distill", model, *sources, "--output", made)
        found["distill"] = [seconds, served(code, made, data)[1]]
    return found


def measure(name: str, data: Path, folder: Path) -> dict:
    found = {"data": name}
    for key, contender in (("now", "default"), ("before", OLDER)):
        (folder / key).mkdir()
        found[key] = jobs_of(name, code_of(contender, folder), data / name, folder / key)
    return found


def page(rows: list[dict]) -> str:
    """Return the Markdown of the recorded runs."""
    lines = []
    for row in sorted(rows, key=lambda row: SETS.index(row["data"])):
        for job, (now, accuracy) in row["now"].items():
            before, old_accuracy = row["before"][job]
            times = [f"{now:.1f}", f"{before:.1f}", f"{now / before:.2f}"]
            scores = [f"{value:.1f}" if value else "" for value in (accuracy, old_accuracy)]
            lines.append([row["data"], job, *times, *scores])
    then = f"at {OLDER}"
    headings = ["data", "job", "CPU seconds", then, "ratio", "test accuracy", then]
    note = "`train` and `distill` are whole commands, with their imports."
    return f"# Time against an older commit\n\n{note}\n\n{markdown_table(headings, lines)}\n"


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

"""The memory of explaining a long text, and the time of `--suspects` on many labels.

It prints Markdown.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from public_sets import read

from hf_agn.utils.escaping import markdown_table

ROWS, FLIPPED_SHARE = 6000, 0.05
CALL = "import hf_agn, sys; hf_agn.load(sys.argv[1]).{}([open(sys.argv[2]).read()])"


def peak_megabytes(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_maxrss * 1024 / 1e6


def memory(model: Path, texts: list[str], scratch: Path) -> list[list[str]]:
    joined = " ".join(texts * 20)
    one, nine = scratch / "one.txt", scratch / "nine.jsonl"
    one.write_text(joined[: 10**6])
    # A label that the model lacks makes the row a mistake, which the report explains.
    nine.write_text(json.dumps({"text": joined[: 9 * 10**6], "label": "another"}) + "\n")
    command = "-m", "hf_agn"
    report = "--label-column=label", "--report", scratch / "report.html"
    peaks = {
        "explain, 1 MB": [
            peak_megabytes("-c", CALL.format(verb), model, one) for verb in ("predict", "explain")
        ],
        "evaluate --report, 9 MB": [
            peak_megabytes(*command, "predict", model, nine),
            peak_megabytes(*command, "evaluate", model, nine, *report),
        ],
    }
    return [[model.name, name, f"{a:.0f}", f"{b - a:+.0f}"] for name, (a, b) in peaks.items()]


def suspects(texts: list[str], labels: int, scratch: Path) -> tuple[float, float]:
    """The seconds, and the share of the flipped rows found. Each label has words of its own."""
    chance = random.Random(0)
    vocabulary = sorted({word for text in texts for word in text.split()})
    own = [chance.sample(vocabulary, 4) for _ in range(labels)]
    flipped = set(chance.sample(range(ROWS), round(FLIPPED_SHARE * ROWS)))
    with (scratch / "rows.jsonl").open("w") as file:
        for row, text in enumerate(texts[:ROWS]):
            words = chance.sample(own[row % labels], 3)
            label = (row + (chance.randrange(1, labels) if row in flipped else 0)) % labels
            print(json.dumps({"text": " ".join([text, *words]), "label": f"l{label}"}), file=file)
    command = [sys.executable, "-m", "hf_agn", "inspect", file.name, "--suspects", "--json"]
    clock = time.perf_counter()
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["suspects"]
    seconds = time.perf_counter() - clock
    return seconds, sum(row["line"] - 1 in flipped for row in found[: len(flipped)]) / len(flipped)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("models", type=Path, nargs="+", help="saved or exported models")
    arguments = parser.parse_args()
    texts = read(arguments.data / "banking77", "train").texts
    random.Random(0).shuffle(texts)
    with tempfile.TemporaryDirectory() as scratch:
        peaks = [line for model in arguments.models for line in memory(model, texts, Path(scratch))]
        runs = {n: suspects(texts, n, Path(scratch)) for n in (20, 200, 201, 2000)}
    print("# Large inputs\n\n## Peak memory on one long text\n")
    print(markdown_table(["model", "command", "MB for predict", "MB more"], peaks))
    print(f"\n## `inspect --suspects` on {ROWS:,} rows with made-up labels\n")
    lines = [
        [f"{labels:,}", f"{seconds / runs[20][0]:.1f}", f"{found:.0%}"]
        for labels, (seconds, found) in runs.items()
    ]
    headings = ["labels", "time, as a multiple of the first", "flipped rows among as many suspects"]
    print(markdown_table(headings, lines))


if __name__ == "__main__":
    main()

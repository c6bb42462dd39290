"""Run `hf-agn train --model adasent` on the sets of its paper, and tabulate the results.

Each finished run is a row of results/adasent.csv and is not repeated; delete a row to run it again.
"""

import argparse
import csv
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from hf_agn.data.markdown import markdown_table
from hf_agn.experiments.results import source_commit

RESULTS = Path(__file__).with_name("results") / "adasent.csv"
SETS, SEEDS = ["trec", "mr", "cr", "subj", "mpqa"], 3
OPTIONS = [f"--model adasent --fusion {fusion}" for fusion in ("agn", "none")]
# The study is of the gate and the direct path.
PINNED = ["--set=linear_path=false", "--set=tolerated_rows=0", "--set=weight_averaging=false"]


def run(folder: Path, options: str, seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["-m", "hf_agn", "train", folder, "--output", scratch, "--json", *PINNED]
        printed = subprocess.check_output(
            [sys.executable, *command, f"--seed={seed}", *options.split()]
        )
    result = json.loads(printed)
    rates = result["validation"]["accuracy"], result["test"]["accuracy"], result["test"]["macro_f1"]
    return [round(rate, 4) for rate in rates]


def rows_of(data: str, options: str) -> list[dict[str, str]]:
    with RESULTS.open(newline="") as file:
        return [
            row for row in csv.DictReader(file) if (row["data"], row["options"]) == (data, options)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    folder, lines = parser.parse_args().data, []
    for data, options in itertools.product(SETS, OPTIONS):
        for seed in set(range(SEEDS)) - {int(row["seed"]) for row in rows_of(data, options)}:
            row = [data, options, seed, *run(folder / data, options, seed), source_commit()]
            with RESULTS.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(row)
        splits = (
            [100 * float(row[split]) for row in rows_of(data, options)]
            for split in ("validation", "test")
        )
        lines.append(
            [
                data,
                options,
                *(f"{statistics.mean(r):.1f} ± {statistics.stdev(r):.1f}" for r in splits),
            ]
        )
    print(markdown_table(["data", "options", "validation", "test"], lines))


if __name__ == "__main__":
    main()

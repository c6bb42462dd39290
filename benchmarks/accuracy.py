"""Run `hf-agn train` on public sets, as a user would, and tabulate the results.

Usage: python benchmarks/accuracy.py DATA_FOLDER STUDY

Each finished run is a row of results/STUDY.csv and is not repeated; delete the file to start over.
"""

import argparse
import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
TFIDF = "TF-IDF"
COLUMNS = ["data", "options", "seed", "validation", "test", "test_macro_f1", "seconds", "gigabytes"]


class Study(NamedTuple):
    sets: list[str]
    options: list[str]
    seeds: int = 3
    timed: bool = False  # Timed runs go one at a time; the others share the cores, one thread each.


def with_control(options: str) -> list[str]:
    return [f"{options} --fusion {fusion}".strip() for fusion in ("agn", "none")]


STUDIES = {
    "encoder": Study(["trec"], with_control(""), timed=True),
    "cnn": Study(["trec", "sst2"], with_control("--model cnn"), timed=True),
    "adasent": Study(["trec", "mr", "cr", "subj", "mpqa"], with_control("--model adasent")),
    "tfidf": Study(["trec", "sst2", "mr", "cr", "subj", "mpqa"], [TFIDF], seeds=1),
}


def run(folder: Path, options: str, seed: int, timed: bool) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/log", "w+") as log:
        command = ["-m", "hf_agn", "train", str(folder), "--output", f"{scratch}/model", "--json"]
        command += ["--seed", str(seed), *options.split()]
        if options == TFIDF:
            command = [str(HERE / "tfidf.py"), str(folder)]
        variables = os.environ | ({} if timed else {"OMP_NUM_THREADS": "1"})
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *command], stdout=subprocess.PIPE, stderr=log, env=variables
        )
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        cost = [round(time.perf_counter() - start), round(usage.ru_maxrss * 1024 / 1e9, 2)]
        if status:
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read()[-2000:]}")
    result = json.loads(printed)
    rates = result["validation"]["accuracy"], result["test"]["accuracy"], result["test"]["macro_f1"]
    figures = [*(round(rate, 4) for rate in rates), *(cost if timed else ["", ""])]
    return [folder.name, options, seed, *figures]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def print_table(rows: list[dict[str, str]]) -> None:
    groups = defaultdict(list)
    for row in rows:
        groups[row["data"], row["options"]].append(row)
    print("| data | options | runs | validation | test | seconds | peak GB |\n" + "|---" * 7 + "|")
    for (data, options), runs in sorted(groups.items()):
        cells = [data, options, str(len(runs))]
        for split in ("validation", "test"):
            rates = [100 * float(row[split]) for row in runs]
            spread = f" ± {statistics.stdev(rates):.1f}" if len(rates) > 1 else ""
            cells.append(f"{statistics.mean(rates):.1f}{spread}")
        for name, reduce in (("seconds", statistics.median), ("gigabytes", max)):
            cells.append(f"{reduce(float(row[name]) for row in runs):g}" if runs[0][name] else "")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("study", choices=STUDIES)
    arguments = parser.parse_args()
    study, path = STUDIES[arguments.study], HERE / "results" / f"{arguments.study}.csv"
    if not path.exists():
        path.write_text(",".join([*COLUMNS, "commit"]) + "\n")
    done = {(row["data"], row["options"], int(row["seed"])) for row in read_rows(path)}
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=HERE, text=True)

    def finish(seed: int, name: str, options: str) -> None:
        if (name, options, seed) not in done:
            row = run(arguments.data / name, options, seed, study.timed)
            with path.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow([*row, commit.strip()])
            print(*row, file=sys.stderr)

    runs = itertools.product(range(study.seeds), study.sets, study.options)
    with ThreadPoolExecutor(1 if study.timed else os.cpu_count()) as pool:
        list(pool.map(lambda settings: finish(*settings), runs))
    print_table(read_rows(path))


if __name__ == "__main__":
    main()

"""Reading the public sets, and recording what was measured on them."""

import json
import logging
import random
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parents[1]
RESULTS = Path(__file__).with_name("results")

Classify = Callable[[list[str]], Sequence[str]]


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str]

    def accuracy(self, answers: Sequence[str]) -> float:
        return float(np.mean(np.array(answers) == np.array(self.labels)))

    def after(self, prompt: str) -> "Rows":
        return Rows([prompt + text for text in self.texts], self.labels)

    def dataset(self):
        from datasets import Dataset

        return Dataset.from_dict({"text": self.texts, "label": self.labels})


def records(path: Path) -> list[dict]:
    return list(map(json.loads, path.read_bytes().splitlines()))


def read(folder: Path, split: str) -> Rows:
    rows = records(folder / f"{split}.jsonl")
    return Rows([row["text"] for row in rows], [str(row["label"]) for row in rows])


def shuffled(rows: Rows, seed: int) -> list[tuple[str, str]]:
    return random.Random(seed).sample(list(zip(*rows, strict=True)), len(rows.texts))


def as_rows(pairs: list[tuple[str, str]]) -> Rows:
    return Rows([text for text, _ in pairs], [label for _, label in pairs])


def some_of_each(rows: Rows, count: int, seed: int) -> Rows:
    kept, seen = [], Counter[str]()
    for text, label in shuffled(rows, seed):
        seen[label] += 1
        if seen[label] <= count:
            kept.append((text, label))
    return as_rows(kept)


def recorded(name: str) -> list[dict]:
    from hf_agn.experiments.harness import RunLog

    return RunLog(RESULTS / f"{name}.jsonl").rows


def run_and_record(name: str, jobs: list, at_once: int = 1) -> None:
    """Carry out the harness's jobs, and add a row to results/NAME.jsonl for each that finishes."""
    from hf_agn.experiments.harness import RunLog, run_jobs

    logging.getLogger("hf_agn.experiments").setLevel(logging.INFO)
    logging.basicConfig(format="%(message)s")
    log, failures = RunLog(RESULTS / f"{name}.jsonl"), []
    for outcome in run_jobs(jobs, at_once, preload="hf_agn.training.train"):
        if outcome.error is None:
            log.append(outcome.value)
        else:
            failures.append(f"{jobs[outcome.key].description}: {outcome.error}")
    if failures:
        raise SystemExit("\n".join(["These failed:", *failures]))


def megabytes(folder: Path) -> float:
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6, 1)


def unpack(commit: str, folder: Path, *paths: str) -> None:
    """Write some of the repository's files and folders into `folder`, as they were at a commit."""
    archive = subprocess.check_output(["git", "archive", commit, *paths], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)

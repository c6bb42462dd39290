"""Train on whole tickets and other long texts, beside an older commit and TF-IDF.

Each finished run is a line of results/tickets.jsonl and is not repeated. The commands run in
processes of their own, on one thread, which gives their CPU seconds and their peak of memory.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from public_sets import RESULTS, ROOT, read, recorded, records, run_and_record, unpack
from tfidf import Tfidf

from hf_agn.experiments.harness import Job
from hf_agn.utils.escaping import markdown_table

SPLITS = ("train", "validation", "test")
OLDER = "820980d"
NEWS_WORDS = 240  # About 300 tokens.


class Case(NamedTuple):
    """A public set, the flags that it is trained with, and who else is run on it."""

    data: str
    others: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    has_news_first: bool = False


def feature_columns(*names: str) -> tuple[str, ...]:
    return tuple(f"--feature-column={name}" for name in names)


CASES = {
    "github_issues": Case("github_issues", (OLDER, "tfidf")),
    "news_leaning": Case("news_leaning", (OLDER, "tfidf")),
    "yelp_full_small": Case("yelp_full_small", (OLDER, "tfidf")),
    "yelp_polarity_small": Case("yelp_polarity_small", ("tfidf",)),
    "yelp_polarity_small, after news": Case("yelp_polarity_small", ("tfidf",), (), True),
    "complaints": Case("complaints", ("tfidf",)),
    "complaints, with three columns": Case(
        "complaints", (), feature_columns("company", "state", "tags")
    ),
    "clothing_stars, ordered": Case("clothing_stars", ("tfidf",), ("--ordered",)),
}


def stage(case: Case, data: Path, folder: Path) -> None:
    """Write the case's splits into the folder, with unrelated news before each text if asked."""
    news = read(data / "ag_news_small", "test").texts
    chance = random.Random(0)
    for split in SPLITS:
        rows = records(data / case.data / f"{split}.jsonl")
        for row in rows if case.has_news_first else []:
            words = " ".join(chance.sample(news, 20)).split()[:NEWS_WORDS]
            row["text"] = " ".join([*words, row["text"]])
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def command(code: Path, *arguments: object) -> tuple[float, float]:
    """Run `hf-agn` from the code in a folder. Return its CPU seconds and its peak in GB."""
    child = subprocess.Popen(
        [sys.executable, "-m", "hf_agn", *map(str, arguments)],
        cwd=code,
        env=os.environ | {"PYTHONPATH": str(code)},
    )
    _, status, used = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"hf-agn {arguments[0]} failed")
    return round(used.ru_utime + used.ru_stime, 1), round(used.ru_maxrss / 1e6, 2)


def code_of(contender: str, folder: Path) -> Path:
    """Return the folder with a contender's code, unpacking it if that is a commit."""
    if contender == "default":
        return ROOT
    (folder / "code").mkdir()
    unpack(contender, folder / "code", "hf_agn")
    return folder / "code"


def run_tfidf(folder: Path) -> tuple[list[str], dict]:
    began = time.process_time()
    Tfidf().fit(read(folder, "train"), read(folder, "validation"), 0, folder)
    cost = {"seconds": round(time.process_time() - began, 1)}
    return list(Tfidf().load(folder)(read(folder, "test").texts)), cost


def run_ours(case: Case, contender: str, folder: Path) -> tuple[list[str], dict]:
    code, model, answers = code_of(contender, folder), folder / "model", folder / "answers.jsonl"
    sources = [folder / "train.jsonl", "--validation", folder / "validation.jsonl"]
    seconds, gigabytes = command(code, "train", *sources, "--output", model, *case.flags)
    found = {"seconds": seconds, "gigabytes": gigabytes}
    found["predict_seconds"], _ = command(
        code, "predict", model, folder / "test.jsonl", "--output", answers
    )
    config = json.loads((model / "config.json").read_text())
    found |= {key: config.get(key) for key in ("max_tokens", "tail_tokens")}
    rows = records(answers)
    if "--ordered" in case.flags:
        levels = np.array([float(row["label"]) for row in rows])
        for key, column in (("label", "predicted_label"), ("expected", "predicted_expected")):
            guesses = np.rint([float(row[column]) for row in rows])
            found[f"far_by_{key}"] = round(100 * float(np.mean(abs(guesses - levels) >= 2)), 2)
    return [str(row["predicted_label"]) for row in rows], found


def measure(name: str, contender: str, data: Path, folder: Path) -> dict:
    stage(CASES[name], data, folder)
    if contender == "tfidf":
        answers, found = run_tfidf(folder)
    else:
        answers, found = run_ours(CASES[name], contender, folder)
    accuracy = round(100 * read(folder, "test").accuracy(answers), 2)
    return {"case": name, "contender": contender, "accuracy": accuracy} | found


def accuracy_table(rows: list[dict]) -> str:
    """Return a Markdown table of each contender's accuracy in each case."""
    found = {(row["case"], row["contender"]): f"{row['accuracy']:.1f}" for row in rows}
    contenders = ["default", OLDER, "tfidf"]
    lines = [[case, *(found.get((case, name), "") for name in contenders)] for case in CASES]
    return markdown_table(["data", *contenders], lines)


def page(rows: list[dict]) -> str:
    """Return the Markdown of the recorded runs."""
    rows = sorted(rows, key=lambda row: (list(CASES).index(row["case"]), row["contender"]))
    lines = []
    for row in rows:
        window = [row.get("max_tokens") or "", row.get("tail_tokens") or ""]
        cost = [f"{row['seconds']:.0f}", row.get("gigabytes", "")]
        cells = [row["case"], row["contender"], f"{row['accuracy']:.1f}", *cost, *window]
        lines.append([str(cell) for cell in cells])
    headings = ["data", "model", "test accuracy", "CPU seconds", "GB", "window", "of that, tail"]
    parts = ["# Whole tickets and long texts", markdown_table(headings, lines)]
    parts += [
        f"On {row['case']}, `label` is two levels or more off for {row['far_by_label']:.1f}% of "
        f"the test rows, and `expected`, rounded, for {row['far_by_expected']:.1f}%."
        for row in rows
        if "far_by_label" in row
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--cases", nargs="*", default=list(CASES), choices=list(CASES))
    parser.add_argument("--contenders", nargs="*", default=["default", OLDER, "tfidf"])
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    arguments = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    done = {(row["case"], row["contender"]) for row in recorded("tickets")}
    jobs = [
        Job(f"{name}: {contender}", partial(measure, name, contender, arguments.data.resolve()))
        for contender in arguments.contenders
        for name in arguments.cases
        if contender in ("default", *CASES[name].others) and (name, contender) not in done
    ]
    try:
        run_and_record("tickets", jobs, arguments.jobs)
    finally:
        (RESULTS / "tickets.md").write_text(page(recorded("tickets")))


if __name__ == "__main__":
    main()

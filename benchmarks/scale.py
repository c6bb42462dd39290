"""Time and peak memory of reading, counting, attaching and predicting, as the rows grow tenfold.

Usage: python benchmarks/scale.py [ROWS ...] [--against COMMIT] > benchmarks/results/scale.md

The texts are made up: 20 words on average from a Zipf distribution over 50,000, so that new word
pairs keep coming as they do in real text. Each step runs in a process of its own.
"""

import argparse
import csv
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from public_sets import unpack

WORDS, MEAN_LENGTH = 50_000, 20
STEPS = ["read", "count", "attach", "predict"]


def write_rows(path: Path, rows: int, labels: int) -> None:
    rng = np.random.default_rng(0)
    shares = np.cumsum(1 / np.arange(1, WORDS + 1) ** 1.1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "label"])
        for row in range(rows):
            label = rng.integers(labels)
            ranks = shares.searchsorted(rng.random(1 + rng.poisson(MEAN_LENGTH - 1)) * shares[-1])
            ranks[0] = 100 + label  # something to learn
            writer.writerow([row, " ".join(f"w{rank}" for rank in ranks), f"label {label}"])


def read(folder: Path):
    from hf_agn.data.columns import ColumnRequest
    from hf_agn.data.sources import find_splits
    from hf_agn.tokenization.encoding import tokenize_rows
    from hf_agn.training.config.recipe import load_recipe
    from hf_agn.training.corpus import Sources, gather_corpus
    from hf_agn.training.setup.backbone import build_backbone

    yield
    sources = Sources(find_splits(folder / "rows.csv")["train"])
    corpus = gather_corpus(sources, ColumnRequest(), folder, validation_share=0.1, seed=0)
    small = {"model": "cnn", "word_vectors": "random", "embedding_size": 32, "hidden_size": 48}
    model, tokenizer, _ = build_backbone(corpus, load_recipe("default", small))
    tokenized = tokenize_rows(corpus.train, tokenizer, model.config)
    yield
    Path(tokenized.cache_files[0]["filename"]).rename(folder / "tokenized.arrow")
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")


def opened(folder: Path):
    from datasets import Dataset

    import hf_agn

    model = hf_agn.load(folder / "model").scorer.model
    return model, Dataset.from_file(str(folder / "tokenized.arrow"))


def count(folder: Path):
    from hf_agn import fit_statistics

    model, rows = opened(folder)
    yield
    fit_statistics(model, rows)
    yield
    model.save_pretrained(folder / "model")


def attach(folder: Path):
    from hf_agn import attach_statistics

    model, rows = opened(folder)
    yield
    attach_statistics(model, rows)
    yield


def predict(folder: Path):
    import hf_agn.inference.backends.pytorch

    yield
    hf_agn.predict_file(str(folder / "model"), folder / "rows.csv", output=folder / "predicted.csv")
    yield


def measure(step: str, folder: Path) -> tuple[float, float]:
    """A step yields before and after the part that is timed."""
    import datasets

    datasets.disable_progress_bars()
    began, ended = (time.perf_counter() for _ in globals()[step](folder))
    return ended - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def run(rows: int, labels: int) -> dict[str, tuple[float, float]]:
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        write_rows(Path(scratch, "rows.csv"), rows, labels)
        for step in STEPS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                found[step] = pool.submit(measure, step, Path(scratch)).result()
            print(rows, labels, step, json.dumps(found[step]), file=sys.stderr)
    return found


def run_at(commit: str, rows: int) -> dict[str, list[float]]:
    """Read and count with another commit's code, by its own copy of this script."""
    program = (
        "import json, scale; scale.STEPS = ['read', 'count']; "
        f"print(json.dumps(scale.run({rows}, 10)))"
    )
    with tempfile.TemporaryDirectory() as code:
        unpack(commit, Path(code), "hf_agn", "benchmarks")
        paths = {"PYTHONPATH": os.pathsep.join([code, f"{code}/benchmarks"])}
        printed = subprocess.check_output(
            [sys.executable, "-c", program], cwd=code, env=os.environ | paths
        )
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--against", metavar="COMMIT", help="also read and count with its code")
    arguments = parser.parse_args()
    sizes = arguments.rows
    cases = [*((rows, 10) for rows in sizes), (sizes[0] // 5, 1000)]
    results = {case: run(*case) for case in cases}
    print("| step | rows | labels | seconds | time for a row, against the first | peak GB |")
    print("|---" * 6 + "|")
    for step in STEPS:
        first = results[cases[0]][step][0] / sizes[0]
        for (rows, labels), found in results.items():
            seconds, gigabytes = found[step]
            ratio = f"{seconds / rows / first:.2f}x"
            print(f"| {step} | {rows:,} | {labels:,} | {seconds:.0f} | {ratio} | {gigabytes:.2f} |")
    if arguments.against:
        for step, (seconds, gigabytes) in run_at(arguments.against, sizes[-1]).items():
            share = results[sizes[-1], 10][step][0] / seconds
            print(
                f"\nAt `{arguments.against}`, to {step} {sizes[-1]:,} rows took {seconds:.0f} "
                f"seconds and {gigabytes:.2f} GB. It now takes {share:.2f} of that time."
            )


if __name__ == "__main__":
    main()

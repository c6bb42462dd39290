"""Reading the public sets, and recording what was measured on them."""

import json
import random
from collections import Counter
from pathlib import Path

from contenders import Rows

RESULTS = Path(__file__).with_name("results")


def read(folder: Path, split: str) -> Rows:
    rows = list(map(json.loads, (folder / f"{split}.jsonl").read_text().splitlines()))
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
    path = RESULTS / f"{name}.jsonl"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def record(name: str, row: dict) -> None:
    from hf_agn.experiments.results import source_commit

    with (RESULTS / f"{name}.jsonl").open("a") as file:
        file.write(json.dumps(row | {"commit": source_commit()}) + "\n")


def megabytes(folder: Path) -> float:
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6, 1)

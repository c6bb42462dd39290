"""Measure `review`, `drift` and nested labels, and write results/weekly.md.

Finished runs are not repeated.
"""

import csv
import json
import os
import random
from functools import partial
from pathlib import Path

import numpy as np
from public_sets import RESULTS, Rows, as_rows, read, recorded, run_and_record, shuffled
from trained_models import argument_parser, flipped, trained, trained_on
from weekly_page import page

import hf_agn
from hf_agn.experiments.harness import Job
from hf_agn.inference.predictor import Predictor
from hf_agn.task import Answers

FLIP_SEED = 1  # The ranking's weights were chosen on the flips of seed 0.
ADDED_ROWS = 400
SAMPLE_ROWS, SAMPLES = 400, 200
STRANGERS = {"far": 0.1, "near": 0.2}


def numbered(rows: Rows) -> list[dict]:
    pairs = enumerate(zip(*rows, strict=True))
    return [{"id": row, "text": text, "label": label} for row, (text, label) in pairs]


def reviewed(scratch: Path, labelled: Rows, **options) -> list[dict]:
    hf_agn.review(numbered(labelled), scratch / "sheet.csv", overwrite=True, **options)
    with (scratch / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def wrong_labels(models: Path, data: Path, name: str, scratch: Path) -> dict:
    rows, changed = flipped(data / name, FLIP_SEED)
    model = trained_on(models / f"{name}-default-flipped-{FLIP_SEED}", rows)
    found = {}
    for key, judge in {"words": None, "model": model}.items():
        sheet = reviewed(scratch, rows, model=judge, rows=len(changed))
        found[key] = sum(int(row["id"]) in changed for row in sheet) / len(changed)
    return found


def next_rows(models: Path, data: Path, way: str, seed: int, scratch: Path) -> dict:
    few = read(data / "banking77" / "few", "5_a_label")
    known = {text.strip().casefold() for text in few.texts}
    pool = shuffled(read(data / "banking77", "train"), seed)
    pool = [(text, label) for text, label in pool if text.strip().casefold() not in known]
    start = trained_on(models / "banking77-default-few", few)
    taken = [] if way == "none" else pool[:ADDED_ROWS]
    if way == "review":
        unlabelled = [{"id": row, "text": text} for row, (text, _) in enumerate(pool)]
        model, size, taken = hf_agn.load(start), 0, []
        while len(taken) < ADDED_ROWS:  # Some of a sheet goes to labels that look wrong.
            size = size + ADDED_ROWS - len(taken) if size else ADDED_ROWS * 4 // 3
            sheet = reviewed(scratch, few, model=model, unlabelled=unlabelled, rows=size)
            taken = [pool[int(row["id"])] for row in sheet if not row["label"]][:ADDED_ROWS]
    rows = as_rows([*zip(*few, strict=True), *taken])
    model = trained_on(scratch / "model", rows, seed) if taken else start
    return {"accuracy": hf_agn.evaluate(model, data / "banking77" / "test.jsonl")["accuracy"]}


class Remembering:
    """A scorer that has scored its texts already, since the samples share them."""

    def __init__(self, predictor: Predictor, texts: list[str]) -> None:
        self.scorer = predictor.scorer
        self.answers = predictor.answers(texts)
        self.rows = {text: row for row, text in enumerate(texts)}

    def __getattr__(self, name: str):
        return getattr(self.scorer, name)

    def answer(self, texts: list[str]) -> Answers:
        rows = [self.rows[text] for text in texts]
        return Answers(*(column[rows] for column in self.answers))


def drift(models: Path, data: Path, recipe: str, scratch: Path) -> dict:
    ordinary, strange = read(data / "banking50", "test").texts, {"none": []}
    for kind in STRANGERS:
        lines = (data / "banking50" / "out_of_scope" / f"{kind}.jsonl").read_text().splitlines()
        strange[kind] = [json.loads(line)["text"] for line in lines]
    predictor = hf_agn.load(trained(models, data / "banking50", recipe, "all"))
    predictor.scorer = Remembering(predictor, [*ordinary, *strange["far"], *strange["near"]])
    chance, found = random.Random(0), {}
    for kind, texts in strange.items():
        count, alarms = round(SAMPLE_ROWS * STRANGERS.get(kind, 0)), []
        for _ in range(SAMPLES):
            sample = chance.sample(texts, count) + chance.sample(ordinary, SAMPLE_ROWS - count)
            alarms.append(hf_agn.drift(predictor, [{"text": text} for text in sample])["drifted"])
        found[kind] = float(np.mean(alarms))
    return found


def nesting(models: Path, data: Path, accuracy: float, scratch: Path) -> dict:
    """Half of the test rows choose the policy, and the others judge it."""
    rows = numbered(as_rows(shuffled(read(data / "hwu64", "test"), seed=0)))
    model = trained(models, data / "hwu64", "default", "all")
    hf_agn.threshold(model, rows[::2], scratch / "model", accuracy=accuracy)
    judged = hf_agn.evaluate(scratch / "model", rows[1::2])
    keys = ("answered", "answered_accuracy", "parent_answered", "parent_accuracy")
    levels = [level["accuracy"] for level in hf_agn.evaluate(model, rows)["levels"]]
    return {"levels": levels} | {key: judged[key] for key in keys}


def measure(study, models: Path, data: Path, case: list, scratch: Path) -> dict:
    return {"study": study.__name__, "case": case, **study(models, data, *case, scratch)}


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    runs = [(drift, [recipe]) for recipe in ("fast", "default")]
    runs += [(nesting, [0.95]), (next_rows, ["none", 0])]
    runs += [(next_rows, [way, seed]) for seed in range(3) for way in ("review", "random")]
    runs += [(wrong_labels, [name]) for name in ("trec", "subj", "ag_news_small")]
    done = [(row["study"], row["case"]) for row in recorded("weekly")]
    jobs = [
        Job(
            f"{study.__name__}: {case}",
            partial(measure, study, arguments.models, arguments.data, case),
        )
        for study, case in runs
        if (study.__name__, case) not in done
    ]
    try:
        run_and_record("weekly", jobs, arguments.jobs)
    finally:
        (RESULTS / "weekly.md").write_text(page(recorded("weekly")))


if __name__ == "__main__":
    main()

"""Measure familiarity, and write results/routing.md.

Finished runs are not repeated. `--timed` measures what familiarity costs, on an idle machine.
"""

import json
import os
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np
from public_sets import RESULTS, read, recorded, run_and_record
from sklearn.metrics import roc_auc_score
from trained_models import argument_parser, quick_student, trained

import hf_agn
from hf_agn.experiments.harness import Job
from hf_agn.routing.threshold import DEFAULT_MIN_FAMILIARITY
from hf_agn.utils.escaping import markdown_table

# A model's data, the part of it that it is trained on, and the files of texts that fit no label.
STRANGERS = {
    "banking50": ("all", ["banking50/out_of_scope/near", "banking50/out_of_scope/far"]),
    "hint3_curekart": ("all", ["hint3_curekart/out_of_scope/real"]),
    "trec": ("most", ["sst2/test"]),
    "sst2": ("1000", ["trec/test"]),
}
RECIPES = ["default", "fast"]
REPEATS = 9


def strangers(models: Path, data: Path, name: str, recipe: str, scratch: Path) -> dict:
    part, files = STRANGERS[name]
    predictor = hf_agn.load(trained(models, data / name, recipe, part))
    ordinary = predictor.answers(read(data / name, "test").texts)
    found = {}
    for file in files:
        lines = (data / f"{file}.jsonl").read_text().splitlines()
        strange = predictor.answers([json.loads(line)["text"] for line in lines])
        is_ordinary = np.arange(len(ordinary.scores) + len(lines)) < len(ordinary.scores)
        by_score = roc_auc_score(is_ordinary, np.append(ordinary.confidence, strange.confidence))
        own = roc_auc_score(is_ordinary, np.append(ordinary.familiarity, strange.familiarity))
        found[file] = [by_score, own, float((strange.familiarity < DEFAULT_MIN_FAMILIARITY).mean())]
    lost = float((ordinary.familiarity < DEFAULT_MIN_FAMILIARITY).mean())
    return {"study": "strangers", "data": name, "recipe": recipe, "files": found, "lost": lost}


def cost(models: Path, data: Path, name: str, recipe: str, scratch: Path) -> dict:
    """Against a copy of the model that has no familiarity, in turns."""
    source = trained(models, data / name, "fast" if recipe == "student" else recipe, "most")
    if recipe == "student":
        source = quick_student(source, data / name, scratch / "student")
    plain = shutil.copytree(source, scratch / "plain")
    config = json.loads((plain / "config.json").read_text())
    (plain / "config.json").write_text(json.dumps(config | {"strangeness_quantiles": None}))
    exports = [
        hf_agn.export(model, scratch / f"export-{number}", int8=True)["output"]
        for number, model in enumerate((source, plain))
    ]
    texts = read(data / name, "test").texts[: 300 if recipe == "default" else None]
    ratios = {}
    for kind, folders in {"saved": (source, plain), "int8 export": exports}.items():
        predictors, seconds = list(map(hf_agn.load, folders)), np.zeros((REPEATS, 2))
        for repeat, side in np.ndindex(seconds.shape):
            began = time.process_time()
            predictors[side].predict(texts)
            seconds[repeat, side] = time.process_time() - began
        ratios[kind] = float(np.median(seconds[:, 0] / seconds[:, 1]))
    return {"study": "cost", "data": name, "recipe": recipe, "ratios": ratios}


def page() -> str:
    rows = sorted(recorded("routing"), key=lambda row: (row["recipe"], row["data"]))
    found = [
        [row["recipe"], row["data"], file, *(f"{100 * x:.1f}" for x in (*rates, row["lost"]))]
        for row in rows
        for file, rates in row.get("files", {}).items()
    ]
    costs = [
        [row["recipe"], *(f"{ratio:.3f}" for ratio in row["ratios"].values())]
        for row in rows
        if "ratios" in row
    ]
    aurocs = ["top score's AUROC", "familiarity's AUROC"]
    sections = [
        "# Routing",
        "## Texts that fit no label",
        f"Against each set's test rows. The last two columns are the shares under a familiarity "
        f"of {DEFAULT_MIN_FAMILIARITY}. The sst2 models learnt from 1,000 rows.",
        markdown_table(["recipe", "data", "strangers", *aurocs, "caught", "ordinary lost"], found),
        "## What familiarity costs",
        "The time of `predict` on banking77, over that of the same model without it.",
        markdown_table(["model", "saved", "int8 export"], costs),
    ]
    return "\n\n".join(sections) + "\n"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--timed", action="store_true", help="measure only the cost")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    runs = [(strangers, name, recipe) for name in STRANGERS for recipe in RECIPES]
    if arguments.timed:
        runs = [(cost, "banking77", recipe) for recipe in [*RECIPES, "student"]]
    done = {(row["study"], row["data"], row["recipe"]) for row in recorded("routing")}
    jobs = [
        Job(
            f"{study.__name__}: {name}, {recipe}",
            partial(study, arguments.models, arguments.data, name, recipe),
        )
        for study, name, recipe in runs
        if (study.__name__, name, recipe) not in done
    ]
    try:
        run_and_record("routing", jobs, arguments.jobs)
    finally:
        (RESULTS / "routing.md").write_text(page())


if __name__ == "__main__":
    main()

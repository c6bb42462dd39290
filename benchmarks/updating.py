"""Update models in the ways that could harm them, and write results/updating.md.

No update is given validation rows, except the large one. Finished runs are not repeated.
"""

import itertools
import os
import random
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from public_sets import RESULTS, Rows, as_rows, read, recorded, run_and_record, some_of_each
from trained_models import argument_parser, held_out_labels, spare_and_rest, trained, without

import hf_agn
from hf_agn.experiments.harness import Job
from hf_agn.utils.escaping import markdown_table

MODELS = list(itertools.product(["banking77", "trec"], ["default", "fast"]))


def accuracy(model: Path, rows: Rows) -> float:
    answers = hf_agn.load(model).predict(rows.texts)
    return round(100 * rows.accuracy([answer["label"] for answer in answers]), 2)


def same_labels(models: Path, data: Path, recipe: str, scratch: Path) -> dict:
    source, test = trained(models, data, recipe, "most"), read(data, "test")
    spare, seen = spare_and_rest(data)
    answers = hf_agn.load(source).predict([text for text, _ in spare])
    wrong = [row for row, found in zip(spare, answers, strict=True) if found["label"] != row[1]]
    common = Counter(label for _, label in spare).most_common(1)[0][0]
    labels = sorted(set(test.labels))
    draw = random.Random(0)
    updates = {
        "one row": spare[:1],
        "one label": [row for row in spare + seen if row[1] == common][:200],
        "seen rows": seen[:200],
        "ten mistakes": wrong[:10],
        "ten relabelled": [
            (text, draw.choice([name for name in labels if name != label]))
            for text, label in seen[:10]
        ],
    }
    found = {"source": accuracy(source, test)}
    for name, rows in updates.items():
        hf_agn.update(source, as_rows(rows).dataset(), scratch / name)
        found[name] = accuracy(scratch / name, test)
    found["mistakes learnt"] = accuracy(scratch / "ten mistakes", as_rows(wrong[:10]))
    model, seconds = source, []
    for week in range(10):
        began = time.process_time()
        rows = as_rows(spare[50 * week : 50 * week + 50]).dataset()
        model = hf_agn.update(model, rows, scratch / f"week-{week}")["output"]
        seconds.append(time.process_time() - began)
    return found | {"ten weeks": accuracy(model, test), "seconds": round(np.median(seconds), 1)}


def new_labels(models: Path, data: Path, recipe: str, scratch: Path) -> dict:
    source, new = trained(models, data, recipe, "fewer-labels"), held_out_labels(data)
    test, train = read(data, "test"), read(data, "train")
    old = sorted(set(test.labels) - set(new))
    old_test, new_test, pool = without(test, new), without(test, old), without(train, old)
    found = {"labels": new, "source": accuracy(source, old_test)}
    for each, seeds in ((0, [0]), (3, [0, 1, 2]), (100, [0])):
        figures = []
        for seed in seeds:
            rows = some_of_each(pool, each, seed).dataset() if each else None
            model = hf_agn.update(source, rows, scratch / f"{each}-{seed}", add_label=new)["output"]
            figures.append([accuracy(model, old_test), accuracy(model, new_test)])
        found[f"{each} rows"] = np.mean(figures, axis=0).round(2).tolist()
        found[f"{each} rows, worst"] = min(figure for figure, _ in figures)
    return found


def many_rows(models: Path, data: Path, recipe: str, scratch: Path) -> dict:
    source, test = trained(models, data, recipe, "quarter"), read(data, "test")
    rows = list(itertools.chain(*spare_and_rest(data)))
    rest = as_rows(rows[len(rows) // 4 :]).dataset()
    result = hf_agn.update(source, rest, scratch / "all", validation=data / "validation.jsonl")
    updated = accuracy(scratch / "all", test)
    return {"source": accuracy(source, test), "updated": updated, "method": result["method"]}


STUDIES = {"same": same_labels, "new": new_labels, "many": many_rows}


def measure(study: str, models: Path, data: Path, recipe: str, scratch: Path) -> dict:
    found = STUDIES[study](models, data, recipe, scratch)
    return {"study": study, "data": data.name, "recipe": recipe} | found


def table(study: str, headings: list[str], cells) -> str:
    rows = [row for row in recorded("updating") if row["study"] == study]
    rows.sort(key=lambda row: (row["data"], row["recipe"]))
    lines = [[row["data"], row["recipe"], f"{row['source']:.1f}", *cells(row)] for row in rows]
    return markdown_table(["data", "recipe", "before", *headings], lines)


def page() -> str:
    changes = ["one row", "one label", "seen rows", "ten mistakes", "ten relabelled", "ten weeks"]
    retrained = {
        (row["data"], row["contender"]): row["accuracy"]
        for row in recorded("peers")
        if (row["size"], row["seed"]) == ("all", 0) and "accuracy" in row
    }

    def same(row: dict) -> list[str]:
        gains = [f"{row[name] - row['source']:+.2f}" for name in changes]
        return [*gains, f"{row['mistakes learnt']:.0f}%", f"{row['seconds']:.1f}"]

    def new(row: dict) -> list[str]:
        pairs = (row[f"{each} rows"] for each in (0, 3, 100))
        cells = [f"{recall:.1f} ({old - row['source']:+.2f})" for old, recall in pairs]
        return [*cells, f"{row['3 rows, worst'] - row['source']:+.2f}"]

    def many(row: dict) -> list[str]:
        whole = retrained[row["data"], row["recipe"]]
        closed = (row["updated"] - row["source"]) / (whole - row["source"])
        return [f"{row['updated']:.1f}", f"{whole:.1f}", f"{closed:.0%}", row["method"]]

    sections = [
        "# Updating",
        "## Rows of the old labels",
        "Test accuracy, and the points that each update adds. `one label` has up to 200 rows, some "
        "of which the model has seen. `ten weeks` is ten updates in a row, of 50 new rows each, "
        "and the seconds are one core's for such an update.",
        table("same", [*changes, "mistakes learnt", "seconds"], same),
        "## New labels",
        "Five of banking77's labels, or one of trec's, are left out of training and then added. A "
        "cell has their test recall, and in brackets the points that the old labels gain. With 3 "
        "rows it is the mean of three draws.",
        table("new", ["the names alone", "3 rows each", "100 rows each", "worst draw"], new),
        "## Many rows",
        "A model of a quarter of the rows gets the rest. Retraining is the run of `peers.py`.",
        table("many", ["updated", "retrained", "gap closed", "method"], many),
    ]
    return "\n\n".join(sections) + "\n"


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    done = {(row["study"], row["data"], row["recipe"]) for row in recorded("updating")}
    jobs = [
        Job(
            f"{study}: {name}, {recipe}",
            partial(measure, study, arguments.models, arguments.data / name, recipe),
        )
        for (name, recipe), study in itertools.product(MODELS, STUDIES)
        if (study, name, recipe) not in done
    ]
    try:
        run_and_record("updating", jobs, arguments.jobs)
    finally:
        (RESULTS / "updating.md").write_text(page())


if __name__ == "__main__":
    main()

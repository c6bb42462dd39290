"""Take each part of an adjusting update out in turn, and write results/update_ablation.md.

The cases are those of `update_cases.py`, with three seeds. Finished runs are not repeated.
"""

import json
import os
import random
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from public_sets import RESULTS, as_rows, read, recorded, run_and_record, shuffled
from trained_models import (
    argument_parser,
    held_out_labels,
    spare_and_rest,
    trained,
    trained_on,
    without,
)
from update_cases import Cases

from hf_agn.experiments.harness import Job
from hf_agn.training import familiarity
from hf_agn.training.update import adjusting, new_labels, readout, relabelling
from hf_agn.training.update.job import UpdateJob
from hf_agn.utils.escaping import markdown_table

SEEDS = (0, 1, 2)
MODELS = [("few_intents", "default"), ("banking77", "default"), ("trec", "fast")]
OLD_LABELS = ["mistakes", "relabelled", "one_label", "weeks"]
NEW_LABELS = ["names", "three_rows", "thirty_rows"]


def nothing(*arguments: object) -> None:
    """Take the place of a function, and do nothing."""


def mean_of_parts(model, changes) -> np.ndarray:
    """Return the mix that gives each merged label the plain mean of its parts' logits."""
    mix = changes.combined(np.eye(len(changes.columns))).T
    return mix / mix.sum(1, keepdims=True)


# What is taken out, the cases that it can touch, and what stands in its place.
PARTS = {
    "nothing": ([*OLD_LABELS, *NEW_LABELS, "merge"], adjusting, "adjusted", adjusting.adjusted),
    "rehearsal rows in the solver": (
        [*OLD_LABELS, "merge"],
        adjusting,
        "rehearsal_targets",
        lambda job, rehearsal: [],
    ),
    "keeping the top scores": (["weeks"], readout, "top_scores_kept", lambda old, new: new),
    "moving the quantiles": (NEW_LABELS, familiarity, "carry_familiarity", nothing),
    "borrowed counts": (NEW_LABELS, UpdateJob, "_loans", lambda job, likeness: {}),
    "a new label's features": (NEW_LABELS, new_labels, "_by_features", nothing),
    "a new label's terms": (NEW_LABELS, new_labels, "_by_terms", nothing),
    "a new label's bias": (NEW_LABELS, new_labels, "set_new_biases", nothing),
    "steepening a new label": (["thirty_rows"], new_labels, "is_too_unsure", nothing),
    "weighing merged labels": (["merge"], relabelling, "_mix_of_kept", mean_of_parts),
}


def few_intents(data: Path, models: Path) -> Path:
    """Write 21 labels of banking77, which leave 300 rows for a model once some are held out."""
    source, folder = data / "banking77", models / "few_intents"
    labels = random.Random(0).sample(sorted(set(read(source, "train").labels)), 21)
    train = [row for row in shuffled(read(source, "train"), 0) if row[1] in labels]
    validation = [row for row in zip(*read(source, "validation"), strict=True) if row[1] in labels]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("train", train[:900]), ("validation", train[900:1500] + validation)):
        lines = (json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    return folder


def measure(models: Path, data: Path, name: str, recipe: str, scratch: Path) -> dict:
    """Run the cases on one model with each part taken out, and return the mean figures."""
    if name == "few_intents":  # It is cross-validated, as a small file is.
        folder = few_intents(data, models)
        rows = without(as_rows(spare_and_rest(folder)[1]), held_out_labels(folder))
        model = trained_on(models / "few_intents-default-fewer-labels", rows)
    else:
        folder = data / name
        model = trained(models, folder, recipe, "fewer-labels")
    cases = Cases(model, folder, scratch)
    found = {}
    for part, (names, owner, attribute, replacement) in PARTS.items():
        with patch.object(owner, attribute, replacement):
            runs = {case: [getattr(cases, case)(seed) for seed in SEEDS] for case in names}
        found[part] = {
            f"{case}: {figure}": round(float(np.mean([run[figure] for run in own])), 4)
            for case, own in runs.items()
            for figure in own[0]
        }
    return {"data": name, "recipe": recipe, "parts": found}


def table(parts: dict[str, dict[str, float]], cases: list[str]) -> str:
    """Return a Markdown table of some cases, with a line for each part that touches them."""
    figures = [name for name in parts["nothing"] if name.partition(":")[0] in cases]
    lines = [
        [part, *(f"{found[name]:.2f}" if name in found else "" for name in figures)]
        for part, found in parts.items()
        if not found.keys().isdisjoint(figures)
    ]
    return markdown_table(["taken out", *(name.replace("_", " ") for name in figures)], lines)


def page() -> str:
    """Return the results page for all recorded runs."""
    sections = [
        "# The parts of an update",
        f"Means of {len(SEEDS)} seeds, in percent, on validation rows. `gain` is the points of "
        "accuracy that the old labels gain. `mistakes` and `relabelled` give ten rows, and `one "
        "label` up to 200. `weeks` is three updates of the 50 least sure rows: `ordinary` and "
        "`unseen` are the change in the share of unfamiliar texts, of known and of unknown labels. "
        "`names` adds labels without rows. `recall` and `unfamiliar` are of the new labels' texts. "
        "`too sure` is the mean score of the new labels' answers "
        "less their accuracy. `merge` joins an eighth of the labels to others at random. "
        "few_intents is 300 rows of 16 labels of banking77.",
    ]
    for row in sorted(recorded("update_ablation"), key=lambda row: row["data"]):
        sections.append(f"## {row['data']}, {row['recipe']}")
        sections += [table(row["parts"], cases) for cases in ([*OLD_LABELS, "merge"], NEW_LABELS)]
    return "\n\n".join(sections) + "\n"


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    done = {(row["data"], row["recipe"]) for row in recorded("update_ablation")}
    jobs = [
        Job(f"{name}, {recipe}", partial(measure, arguments.models, arguments.data, name, recipe))
        for name, recipe in MODELS
        if (name, recipe) not in done
    ]
    try:
        run_and_record("update_ablation", jobs, arguments.jobs)
    finally:
        (RESULTS / "update_ablation.md").write_text(page())


if __name__ == "__main__":
    main()

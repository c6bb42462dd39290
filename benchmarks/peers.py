"""Train hf-agn and its peers on the same splits, and write results/peers.md.

Each finished run is a line of results/peers.jsonl and is not repeated. Runs use one thread.
"""

import argparse
import itertools
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from contenders import CONTENDERS, Rows
from public_sets import RESULTS, as_rows, megabytes, read, record, recorded, shuffled, some_of_each

from hf_agn.tables.markdown import markdown_table

SETS = ["sst2", "sst1", "trec", "subj", "ag_news_small", "banking77", "yelp_polarity_small"]
LONG, SAMPLED = {"yelp_polarity_small"}, ["sst2", "ag_news_small", "banking77"]
PEERS = ["stock", "tfidf", "fasttext", "model2vec"]
SIZES = {"all": "All training rows", "1000": "1,000 rows", "8": "8 rows a label"}
FIGURES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "muted_accuracy": "accuracy with the linear path muted",
    "calibration_error": "expected calibration error, in percent",
    "seconds": "seconds of training on one core, with a peer's tuning",
    "megabytes": "megabytes",
}


class Run(NamedTuple):
    seed: int
    size: str
    data: str
    contender: str


def plan() -> Iterator[Run]:
    small = [f"{name}{end}" for name in ("lstm", "transformer") for end in ("", "-none")]
    grids = [
        (["all"], SETS, ["default", "none", "cnn", "fast", *PEERS]),
        (["1000", "8"], SAMPLED, ["default", "none", "setfit", *PEERS]),
        (["all"], ["sst2", "trec", "subj"], ["cnn-none", *small]),
    ]
    for seed, grid in itertools.product(range(3), grids):
        runs = (Run(seed, *rest) for rest in itertools.product(*grid))
        yield from (run for run in runs if seed < 2 or run.data not in LONG)
    yield from (Run(0, "all", data, "accurate") for data in ("sst2", "trec"))


def splits(run: Run, data: Path) -> tuple[Rows, Rows, Rows]:
    """Someone with few training rows has few validation rows too: here a quarter as many."""
    train, validation, test = (read(data / run.data, s) for s in ("train", "validation", "test"))
    if run.size == "1000":
        train, validation = (
            as_rows(shuffled(r, run.seed)[:n]) for r, n in ((train, 1000), (validation, 250))
        )
    elif run.size == "8":
        train, validation = some_of_each(train, 8, run.seed), some_of_each(validation, 2, run.seed)
    return train, validation, test


def our_answers(predictor, test: Rows) -> tuple[np.ndarray, dict[str, float]]:
    """Also what only our models can say: their calibration, and their linear path's share."""
    from hf_agn.evaluation.confidence import calibration_error

    names, scores, model = (
        np.array(predictor.label_names),
        predictor.scores(test.texts),
        predictor.model,
    )
    answers = names[scores.argmax(1)]
    found = {
        "calibration_error": calibration_error(scores.max(1), answers == np.array(test.labels))
    }
    if model.linear_path is not None:
        batch = predictor.tokenizer(test.texts, padding=True, truncation=True, return_tensors="pt")
        linear = model.linear_path.trust * model.linear_scores(
            batch.input_ids, batch.attention_mask
        )
        muted = np.log(scores.clip(min=1e-37)) - linear.numpy()
        found["muted_accuracy"] = test.accuracy(names[muted.argmax(1)])
    return answers, found


def carry_out(run: Run, data: Path, keep: Path | None) -> None:
    from sklearn.metrics import f1_score

    contender, (train, validation, test) = CONTENDERS[run.contender], splits(run, data)
    getattr(contender, "prepare", lambda: None)()
    with tempfile.TemporaryDirectory() as scratch:
        folder, began = Path(scratch), time.process_time()
        contender.fit(train, validation, run.seed, folder)
        cost = {"seconds": round(time.process_time() - began, 1), "megabytes": megabytes(folder)}
        classify = contender.load(folder)
        if hasattr(contender, "predictor"):
            answers, rates = our_answers(contender.predictor, test)
        else:  # By length, which spares the stock pipeline its padding.
            test = as_rows(sorted(zip(*test, strict=True), key=lambda row: len(row[0])))
            answers, rates = list(classify(test.texts)), {}
        if keep is not None and run.size == "all" and run.seed == 0:
            shutil.copytree(folder, keep / run.data / run.contender, dirs_exist_ok=True)
    rates |= {
        "accuracy": test.accuracy(answers),
        "macro_f1": f1_score(test.labels, answers, average="macro"),
    }
    record(
        "peers", run._asdict() | {key: round(100 * rate, 2) for key, rate in rates.items()} | cost
    )


def _cell(values: list[float]) -> str:
    spread = f" ± {statistics.stdev(values):.1f} ({len(values)})" if values[1:] else ""
    return f"{statistics.mean(values):.1f}{spread}" if values else ""


def page(rows: list[dict]) -> str:
    parts = [
        "# hf-agn and its peers",
        f"{len(rows)} of the {len(list(plan()))} planned runs are finished, and an empty cell has "
        "none. A figure is from the test rows: one seed's, or the mean and standard deviation of "
        "the number of seeds in brackets.",
    ]
    for (size, title), (key, heading) in itertools.product(SIZES.items(), FIGURES.items()):
        sets, cells = SETS if size == "all" else SAMPLED, {}
        for row in (row for row in rows if row["size"] == size and key in row):
            cells.setdefault(row["contender"], {}).setdefault(row["data"], []).append(row[key])
        lines = [
            [name, *(_cell(cells[name].get(s, [])) for s in sets)]
            for name in CONTENDERS
            if name in cells
        ]
        if lines:
            parts += [f"## {title}: {heading}", markdown_table(["model", *sets], lines)]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--only", nargs="*", default=[], help="such as data=trec,sst2 seed=0")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--keep", type=Path, help="a folder for the models that serving.py times")
    arguments = parser.parse_args()
    only = dict(assignment.split("=") for assignment in arguments.only)
    done = {Run(*(row[key] for key in Run._fields)) for row in recorded("peers")}
    wanted = (
        run for run in plan() if all(str(getattr(run, k)) in v.split(",") for k, v in only.items())
    )
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.jobs, context, max_tasks_per_child=1) as pool:
        runs = {
            run: pool.submit(carry_out, run, arguments.data, arguments.keep)
            for run in wanted
            if run not in done
        }
        failures = [f"{run}: {error!r}" for run, job in runs.items() if (error := job.exception())]
    (RESULTS / "peers.md").write_text(page(recorded("peers")))
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()

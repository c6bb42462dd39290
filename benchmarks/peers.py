"""Train hf-agn and its peers on the same splits, and write results/peers.md.

Each finished run is a line of results/peers.jsonl and is not repeated. Runs use one thread, and a
GPU if there is one. Only those on a CPU are timed, since runs share the GPU.
"""

import argparse
import csv
import os
import shutil
import time
import uuid
from functools import partial
from pathlib import Path

import numpy as np
from contenders import CONTENDERS, device
from peers_page import page
from peers_plan import DEMO, Run, plan, timed_plan
from peers_plot import save_plot
from public_sets import (
    RESULTS,
    ROOT,
    Rows,
    as_rows,
    megabytes,
    read,
    recorded,
    run_and_record,
    shuffled,
    some_of_each,
)

from hf_agn.experiments.harness import Job


def splits(run: Run, data: Path) -> tuple[Rows, Rows, Rows]:
    """Someone with few training rows has few validation rows too: here a quarter as many."""
    none, folder = Rows([], []), data / run.data
    if run.data == DEMO:
        with (ROOT / "recipes" / "support_messages.csv").open(encoding="utf-8") as file:
            return (
                as_rows([(row["text"], row["label"]) for row in csv.DictReader(file)]),
                none,
                none,
            )
    train, test = read(folder, "train"), read(folder, "test")
    if run.size.startswith("few-"):  # The published samples, with no other labelled rows.
        return read(folder / "few", f"{run.size.removeprefix('few-')}_a_label"), none, test
    validation = read(folder, "validation") if (folder / "validation.jsonl").exists() else none
    if run.size == "1000":
        train, validation = (
            as_rows(shuffled(r, run.seed)[:n]) for r, n in ((train, 1000), (validation, 250))
        )
    elif run.size == "8":
        train, validation = some_of_each(train, 8, run.seed), some_of_each(validation, 2, run.seed)
    return train, validation, test


def our_answers(predictor, test: Rows) -> tuple[np.ndarray, dict[str, float]]:
    """Return the answers, and their calibration error, which only our models have."""
    from hf_agn.evaluation.measures.confidence import calibration_error

    names = np.array(predictor.task.labels)
    scores = predictor.scores(test.texts)
    answers = names[scores.argmax(1)]
    found = {
        "calibration_error": calibration_error(scores.max(1), answers == np.array(test.labels))
    }
    return answers, found


def measure(run: Run, data: Path, keep: Path | None, batch: str, folder: Path) -> dict:
    from sklearn.metrics import f1_score

    contender, (train, validation, test) = CONTENDERS[run.contender], splits(run, data)
    getattr(contender, "prepare", lambda: None)()
    began = time.process_time()
    contender.fit(train, validation, run.seed, folder)
    seconds = time.process_time() - began
    cost = {"megabytes": megabytes(folder)}
    if hasattr(contender, "encoder"):
        cost["encoder"] = contender.encoder
    timing = {"seconds": round(seconds, 1), "batch": batch}
    cost |= timing if device() == "cpu" else {"device": device()}
    if not test.texts:
        return run._asdict() | cost
    classify = contender.load(folder)
    if hasattr(contender, "predictor"):
        answers, rates = our_answers(contender.predictor, test)
        rates["validation_accuracy"] = contender.validation_accuracy
    else:  # By length, which spares the stock pipeline its padding.
        test = as_rows(sorted(zip(*test, strict=True), key=lambda row: len(row[0])))
        answers, rates = list(classify(test.texts)), {}
    if keep is not None and run.size == "all" and run.seed == 0:
        shutil.copytree(folder, keep / run.data / run.contender, dirs_exist_ok=True)
    rates |= {
        "accuracy": test.accuracy(answers),
        "macro_f1": f1_score(test.labels, answers, average="macro"),
    }
    return run._asdict() | {key: round(100 * rate, 2) for key, rate in rates.items()} | cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--only", nargs="*", default=[], help="such as data=trec,sst2 seed=0")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--keep", type=Path, help="a folder for the models that serving.py times")
    parser.add_argument(
        "--timed", action="store_true", help="repeat the runs whose times are compared, on the CPU"
    )
    parser.add_argument("--again", action="store_true", help="repeat the runs that are recorded")
    arguments = parser.parse_args()
    only = dict(assignment.split("=") for assignment in arguments.only)
    done = set() if arguments.again else set(map(Run.of, recorded("peers")))
    waiting = timed_plan() if arguments.timed else [run for run in plan() if run not in done]
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    if arguments.timed:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    batch = uuid.uuid4().hex[:8]
    jobs = [
        Job(str(run), partial(measure, run, arguments.data, arguments.keep, batch))
        for run in waiting
        if all(str(getattr(run, k)) in v.split(",") for k, v in only.items())
    ]
    try:
        run_and_record("peers", jobs, arguments.jobs)
    finally:
        (RESULTS / "peers.md").write_text(page(recorded("peers")))
        save_plot(recorded("peers"), RESULTS / "peers.png")


if __name__ == "__main__":
    main()

"""Time every way of serving, from raw strings to labels, and write results/serving.md and .png.

It trains whichever of the teachers, peers, students and exports the folder of models lacks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import yaml
from contenders import CONTENDERS
from public_sets import RESULTS, megabytes, read, recorded

SETS = ["sst2", "ag_news_small", "banking77"]
# Each one's folder, and the contender that serves it.
WAYS = {
    "stock pipeline": ("untrained", "fine-tuning"),
    "default": ("default", "default"),
    "default, int8": ("default-int8", "default"),
    "cascade": ("cascade", "default"),
    "student, int8": ("student-int8", "default"),
    "model2vec": ("model2vec", "model2vec"),
    "fastText": ("fasttext", "fasttext"),
    "TF-IDF": ("tfidf", "tfidf"),
}
# These are timed on a sample of the test texts, once. The others on all, several times.
SLOW = ("untrained", "default")
SAMPLED_TEXTS, SINGLE_TEXTS, REPEATS = 400, 100, 5


def prepare(data: Path, models: Path) -> None:
    import hf_agn

    for name in ("default", "model2vec", "fasttext", "tfidf"):
        if not (models / name).exists():
            (models / name).mkdir(parents=True)
            getattr(CONTENDERS[name], "prepare", lambda: None)()
            CONTENDERS[name].fit(read(data, "train"), read(data, "validation"), 0, models / name)
    teacher, student = models / "default", models / "student"
    if not student.exists():
        hf_agn.distill(teacher, data, student)
    for source in (teacher, student):
        if not (export := models / f"{source.name}-int8").exists():
            hf_agn.export(source, export, int8=True)
    if not (models / "cascade").exists():
        exports = models / "student-int8", models / "default-int8"
        hf_agn.export(exports[0], models / "cascade", fallback=exports[1], validation=data)
    # Its speed does not depend on its weights, so it is not trained.
    if not (models / "untrained").exists():
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        encoder = yaml.safe_load((teacher / "recipe.yaml").read_text())["model"]
        labels = len(hf_agn.load(student).task.labels)
        model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=labels)
        for part in (model, AutoTokenizer.from_pretrained(encoder)):
            part.save_pretrained(models / "untrained")


def peak_megabytes() -> int:
    status = Path("/proc/self/status").read_text()
    return round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)


def measure(way: str, data: Path, folder: Path, began: float, thorough: bool) -> dict:
    """In a new process. Training texts warm it up, and no text is ever given twice."""
    classify = CONTENDERS[WAYS[way][1]].load(folder)
    classify(["A first text."])
    found = {"start": time.time() - began}
    train, validation, test = (read(data, split) for split in ("train", "validation", "test"))
    known = dict.fromkeys(train.texts)
    warm_up, deadline = list(known), time.perf_counter() + 1.5
    while warm_up and time.perf_counter() < deadline:
        classify([warm_up.pop() for _ in warm_up[:64]])
    order = np.random.default_rng(0).permutation(len(test.texts))
    first_of = {test.texts[row]: row for row in order if test.texts[row] not in known}
    timed = list(first_of.values())[: SAMPLED_TEXTS if folder.name in SLOW else None]
    texts, answers = [test.texts[row] for row in timed], np.empty(len(order), dtype=object)
    clock = time.perf_counter()
    labels = classify(texts)
    found["speed"] = len(timed) / (time.perf_counter() - clock)
    if not thorough:
        return found
    waits = []
    for text in [t for t in dict.fromkeys(validation.texts) if t not in known][:SINGLE_TEXTS]:
        clock = time.perf_counter()
        classify([text])
        waits.append(1000 * (time.perf_counter() - clock))
    found |= {
        "median": np.median(waits),
        "p99": np.quantile(waits, 0.99),
        "memory": peak_megabytes(),
    }
    if folder.name not in SLOW:  # peers.py has scored the default.
        rest = np.setdiff1d(order, timed)
        answers[timed] = labels
        if len(rest):
            answers[rest] = classify([test.texts[row] for row in rest])
        found["accuracy"] = 100 * test.accuracy(answers.astype(str))
    return found


def in_new_process(way: str, data: Path, folder: Path, thorough: bool) -> dict:
    arguments = json.dumps([way, str(data), str(folder), time.time(), thorough])
    printed = subprocess.check_output([sys.executable, __file__, "--measure", arguments])
    return json.loads(printed.splitlines()[-1])


def command_start(folder: Path) -> float:
    times = []
    for _ in range(REPEATS):
        clock = time.perf_counter()
        command = [sys.executable, "-m", "hf_agn", "predict", folder, "--text", "A first text."]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - clock)
    return float(np.median(times))


def streaming(data: Path, folder: Path) -> dict[str, list[float]]:
    """The command's seconds and peak memory, file to file. Each row has a word that is new."""
    texts, found = read(data, "train").texts, {}
    with tempfile.TemporaryDirectory() as scratch:
        for rows in (250_000, 1_000_000):
            with open(source := Path(scratch, "texts.txt"), "w") as file:
                file.writelines(f"{texts[row % len(texts)]} {row}\n" for row in range(rows))
            command = ["predict", folder, source, "--output", Path(scratch, f"{rows}.csv")]
            clock = time.perf_counter()
            usage = os.wait4(subprocess.Popen([sys.executable, "-m", "hf_agn", *command]).pid, 0)[2]
            found[f"{rows:,}"] = [time.perf_counter() - clock, usage.ru_maxrss * 1024 / 1e6]
    return found


def measure_set(data: Path, models: Path) -> dict:
    scored = {
        row["contender"]: row["accuracy"]
        for row in recorded("peers")
        if (row["data"], row["size"], row["seed"]) == (data.name, "all", 0)
    }
    ways = {}
    for way, (name, _) in WAYS.items():
        folder = models / name
        first = in_new_process(way, data, folder, thorough=True)
        # Where the timed part is brief, it is repeated.
        again = range(REPEATS - 1 if first["speed"] > 20_000 else 0)
        speeds = [
            first["speed"],
            *(in_new_process(way, data, folder, False)["speed"] for _ in again),
        ]
        ways[way] = {
            "accuracy": scored.get(name),
            **first,
            "speed": np.median(speeds),
            "size": megabytes(folder),
        }
    return {
        "ways": ways,
        "command_start": command_start(models / "student-int8"),
    }


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        way, data, folder, began, thorough = json.loads(sys.argv[2])
        print(json.dumps(measure(way, Path(data), Path(folder), began, thorough)))
        return
    from serving_page import write_page

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("models", type=Path, help="a folder in which trained models are kept")
    parser.add_argument("--prepare", metavar="SET", help="only train and export, for one set")
    arguments = parser.parse_args()
    for name in [arguments.prepare] if arguments.prepare else SETS:
        with ProcessPoolExecutor(1) as pool:  # This process stays small, and without torch.
            pool.submit(prepare, arguments.data / name, arguments.models / name).result()
    if not arguments.prepare:
        # First, while this process is small: a child's peak memory starts at its parent's.
        streamed = streaming(arguments.data / SETS[0], arguments.models / SETS[0] / "student-int8")
        found = {name: measure_set(arguments.data / name, arguments.models / name) for name in SETS}
        found[SETS[0]]["streaming"] = streamed
        (RESULTS / "serving.json").write_text(json.dumps(found, indent=1) + "\n")
        write_page(found)


if __name__ == "__main__":
    main()

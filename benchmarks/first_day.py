"""Train from label names and an inbox, alone and with a few rows, beside a zero-shot pipeline.

A set's training texts are its inbox. Each finished run is a line of results/first_day.jsonl and is
not repeated. Runs use one thread.
"""

import argparse
import csv
import os
import time
from functools import partial
from pathlib import Path

from public_sets import RESULTS, ROOT, Rows, as_rows, read, recorded, run_and_record, shuffled
from tickets import OLDER, code_of, command

import hf_agn
from hf_agn.data.labels import in_words
from hf_agn.experiments.harness import Job
from hf_agn.utils.escaping import markdown_table

SETS = ["ag_news_small", "sst2", "banking77", "hwu64"]
SPELT_OUT = {"World": "world news and politics", "Sci/Tech": "science and technology"}
SHEET_ROWS = 50
PEER = "facebook/bart-large-mnli"
PEER_TEXTS = 200
TIMED_TEXTS = 2000


def rows_of(folder: Path, split: str) -> Rows:
    rows = read(folder, split)
    return Rows(rows.texts, [SPELT_OUT.get(label, label) for label in rows.labels])


def inbox_of(rows: Rows) -> list[dict]:
    return [{"id": number, "text": text} for number, text in enumerate(rows.texts)]


def train(test: Rows, folder: Path, data: Rows | None = None, **options) -> dict:
    """Train and score a model, and return its accuracy, its CPU seconds and what it chose."""
    began = time.process_time()
    found = hf_agn.train(data and data.dataset(), folder / "model", **options)["training"]
    seconds = round(time.process_time() - began, 1)
    answers = [answer["label"] for answer in hf_agn.load(folder / "model").predict(test.texts)]
    return {
        "accuracy": round(100 * test.accuracy(answers), 2),
        "seconds": seconds,
        "encoder": found["encoder"],
        "guessed_rows": found.get("guessed_rows", 0),
    }


def beside_the_peer(test: Rows, names: list[str], model: Path) -> dict:
    """Score a sample with our model and with the stock zero-shot pipeline, and time both."""
    from transformers import pipeline

    sample = as_rows(shuffled(test, 0)[:PEER_TEXTS])
    ours, peer = hf_agn.load(model), pipeline("zero-shot-classification", model=PEER)
    by_words = {in_words(name): name for name in names}
    ways = {
        "ours": lambda texts: [answer["label"] for answer in ours.predict(texts)],
        "peer": lambda texts: [by_words[r["labels"][0]] for r in peer(texts, list(by_words))],
    }
    found = {}
    for way, classify in ways.items():
        classify(sample.texts[:2])
        began = time.process_time()
        found[f"{way}_accuracy"] = round(100 * sample.accuracy(classify(sample.texts)), 1)
        found[f"{way}_texts_a_second"] = round(PEER_TEXTS / (time.process_time() - began), 2)
    return found


def names_alone(data: Path, folder: Path) -> dict:
    inbox, test = rows_of(data, "train"), rows_of(data, "test")
    names = sorted(set(inbox.labels))
    found = train(test, folder, labels=names, unlabelled=inbox_of(inbox))
    if len(names) <= 4:  # The peer reads each text once for every label.
        found |= beside_the_peer(test, names, folder / "model")
    return found


def one_sheet(data: Path, folder: Path) -> dict:
    """The set's own labels stand in for the person who fills in the sheet."""
    inbox, sheet = rows_of(data, "train"), folder / "sheet.csv"
    given = {"labels": sorted(set(inbox.labels)), "unlabelled": inbox_of(inbox)}
    hf_agn.review(output=sheet, rows=SHEET_ROWS, **given)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"decision": inbox.labels[int(row["id"])]} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return train(rows_of(data, "test"), folder, corrections=sheet, **given)


def random_rows(count: int, is_helped: bool, data: Path, folder: Path) -> dict:
    rows = shuffled(rows_of(data, "train"), 0)
    helps = {
        "labels": sorted({label for _, label in rows}),
        "unlabelled": inbox_of(as_rows(rows[count:])),
    }
    return train(rows_of(data, "test"), folder, as_rows(rows[:count]), **helps if is_helped else {})


def published_rows(count: int, data: Path, folder: Path) -> dict:
    rows, inbox = read(data / "few", f"{count}_a_label"), inbox_of(read(data, "train"))
    return train(read(data, "test"), folder, rows, unlabelled=inbox)


def english_rows(data: Path, folder: Path) -> dict:
    rows = read(data.with_name("topics_english"), "train")
    return train(read(data, "test"), folder, rows, unlabelled=inbox_of(read(data, "train")))


def against_the_demo(data: Path, folder: Path) -> dict:
    """Time a run on 2,000 texts, and then the older commit's training of the demo."""
    rows, inbox = rows_of(data, "train"), folder / "inbox.txt"
    inbox.write_text("\n".join(rows.texts[:TIMED_TEXTS]), encoding="utf-8")
    flags = ["--labels", ",".join(sorted(set(rows.labels))), "--unlabelled", inbox]
    seconds, _ = command(ROOT, "train", *flags, "--output", folder / "model")
    demo = [ROOT / "recipes" / "support_messages.csv", "--output", folder / "demo"]
    return {"seconds": seconds, "demo_seconds": command(code_of(OLDER, folder), "train", *demo)[0]}


CASES = {
    **{(name, "names alone"): names_alone for name in SETS},
    **{(name, "names and a sheet of 50"): one_sheet for name in SETS},
    ("hint3_curekart", "50 rows"): partial(random_rows, 50, False),
    ("hint3_curekart", "50 rows, names and inbox"): partial(random_rows, 50, True),
    ("hint3_curekart", "200 rows"): partial(random_rows, 200, False),
    ("hint3_curekart", "200 rows, names and inbox"): partial(random_rows, 200, True),
    ("banking77", "5 rows a label and inbox"): partial(published_rows, 5),
    ("banking77", "10 rows a label and inbox"): partial(published_rows, 10),
    ("topics_dutch", "English rows and a Dutch inbox"): english_rows,
    ("sst2", "timed"): against_the_demo,
}


def measure(name: str, case: str, data: Path, folder: Path) -> dict:
    return {"data": name, "case": case} | CASES[name, case](data / name, folder)


def page(rows: list[dict]) -> str:
    """Return the Markdown of the recorded runs."""
    rows = sorted(rows, key=lambda row: list(CASES).index((row["data"], row["case"])))
    runs = [
        [
            r["data"],
            r["case"],
            f"{r['accuracy']:.1f}",
            r["encoder"].split("/")[-1],
            f"{r['seconds']:.0f}",
        ]
        for r in rows
        if "accuracy" in r
    ]
    keys = ["ours_accuracy", "peer_accuracy", "ours_texts_a_second", "peer_texts_a_second"]
    peers = [[r["data"], *(f"{r[key]:.1f}" for key in keys)] for r in rows if keys[0] in r]
    parts = [
        "# Starting from names",
        markdown_table(["data", "trained from", "test accuracy", "encoder", "CPU seconds"], runs),
        f"## Beside the stock zero-shot pipeline\n\nOn {PEER_TEXTS} test texts, with `{PEER}`.",
        markdown_table(["data", "our accuracy", "its", "our texts a second", "its"], peers),
    ]
    parts += [
        f"## Time\n\nA run on {TIMED_TEXTS:,} texts of {r['data']} took {r['seconds']:.0f} CPU "
        f"seconds, and the demo's training at `{OLDER}` {r['demo_seconds']:.0f}."
        for r in rows
        if "demo_seconds" in r
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--only", nargs="*", default=[""], help='such as "hwu64: names alone"')
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    arguments = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    done = {(row["data"], row["case"]) for row in recorded("first_day")}
    waiting = [
        case
        for part in arguments.only
        for case in CASES
        if part in ": ".join(case) and case not in done
    ]
    jobs = [
        Job(": ".join(case), partial(measure, *case, arguments.data.resolve()))
        for case in dict.fromkeys(waiting)
    ]
    try:
        run_and_record("first_day", jobs, arguments.jobs)
    finally:
        (RESULTS / "first_day.md").write_text(page(recorded("first_day")))


if __name__ == "__main__":
    main()

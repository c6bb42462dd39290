"""Train `cnn` on a quarter of the rows, add the rest with `update`, and write results/updating.md.

Full retraining is the `cnn-last` run of peers.py with that seed. Finished runs are not repeated.
"""

import argparse
import itertools
import time
from functools import partial
from pathlib import Path

from contenders import LAST_STEP
from public_sets import RESULTS, as_rows, read, recorded, run_and_record, shuffled

import hf_agn
from hf_agn.escaping import markdown_table
from hf_agn.experiments.harness import Job

SETS = ["sst2", "ag_news_small", "banking77"]


def measure(data: Path, seed: int, scratch: Path) -> dict:
    rows = shuffled(read(data, "train"), seed)
    first, rest = (
        as_rows(part).dataset() for part in (rows[: len(rows) // 4], rows[len(rows) // 4 :])
    )
    options = {"validation": data / "validation.jsonl", "seed": seed}
    hf_agn.train(first, scratch / "quarter", model="cnn", settings=LAST_STEP, **options)
    clock = time.process_time()
    hf_agn.update(scratch / "quarter", rest, scratch / "counted", counts_only=True)
    found = {"data": data.name, "seed": seed, "seconds": round(time.process_time() - clock, 1)}
    hf_agn.update(scratch / "quarter", rest, scratch / "tuned", **options)
    for name in ("quarter", "counted", "tuned"):
        found[name] = round(100 * hf_agn.evaluate(scratch / name, data)["accuracy"], 2)
    return found


def page() -> str:
    peers = (r for r in recorded("peers") if (r["size"], r["contender"]) == ("all", "cnn-last"))
    retrained = {(row["data"], row["seed"]): row["accuracy"] for row in peers}
    lines = []
    for row in sorted(recorded("updating"), key=lambda row: (SETS.index(row["data"]), row["seed"])):
        if (whole := retrained.get((row["data"], row["seed"]))) is not None:
            closed = (row["counted"] - row["quarter"]) / (whole - row["quarter"])
            rates = (
                f"{rate:.1f}" for rate in (row["quarter"], row["counted"], row["tuned"], whole)
            )
            lines.append(
                [row["data"], str(row["seed"]), *rates, f"{closed:.0%}", str(row["seconds"])]
            )
    headings = ["data", "seed", "a quarter", "counts only", "fine-tuned", "retrained"]
    table = markdown_table([*headings, "gap closed by counts", "their seconds"], lines)
    return f"# Updating\n\nTest accuracy of `cnn`.\n\n{table}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    done = {(row["seed"], row["data"]) for row in recorded("updating")}
    jobs = [
        Job(f"{name}, seed {seed}", partial(measure, arguments.data / name, seed))
        for seed, name in itertools.product(range(arguments.seeds), SETS)
        if (seed, name) not in done
    ]
    run_and_record("updating", jobs)
    (RESULTS / "updating.md").write_text(page())


if __name__ == "__main__":
    main()

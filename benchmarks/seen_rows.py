"""Measure how often a model notices rows that it was trained on, and write results/seen_rows.md.

Each draw is a file of 100 rows. Some share of them are the model's training rows, and the rest
come from the set's test rows. Models are trained once and kept.
"""

import json
import random
from collections import Counter
from pathlib import Path

from public_sets import RESULTS
from trained_models import argument_parser

import hf_agn
from hf_agn.data.identity import text_identity
from hf_agn.evaluation.overlap.row_sample import RowSample
from hf_agn.evaluation.overlap.seen_rows import Chances, by_counts, chances_if_new, has_seen
from hf_agn.utils.escaping import markdown_table

# Only the counts matter here, so the networks are hardly trained.
BRIEF = {"epochs": 1, "min_steps": 0, "steps_per_label": 1, "vnet_steps": 20}
BRIEF |= {"cross_validate_below": 0}
# A set, and how many of its training rows a `fast` model gets.
SETS = {
    "banking77": 9003,
    "clothing_stars": 1000,
    "cr": 3017,
    "github_issues": 400,
    "hint3_curekart": 599,
    "hwu64": 2000,
    "mpqa": 8483,
    "nlupp_banking": 1658,
    "topics_chinese": 701,
    "trec": 1000,
}
OTHER_KINDS = ["default", "own vocabulary", "updated", "student", "export"]
SET_FOR_OTHER_KINDS = "trec"
UPDATE_ROWS = 200
DRAWS = 1000
ROWS_IN_A_FILE = 100
ROWS_TO_DRAW_FROM = 1000


def read_rows(data: Path, split: str) -> list[dict]:
    rows = map(json.loads, (data / f"{split}.jsonl").read_bytes().splitlines())
    kept = [{"text": row["text"], "label": row["label"]} for row in rows]
    return random.Random(0).sample(kept, len(kept))


def model_and_rows(models: Path, data: Path, kind: str) -> tuple[Path, list[dict]]:
    """Return a model's folder, and the rows that it should notice."""
    folder = models / f"seen-{data.name}-{kind.replace(' ', '-')}"
    train = read_rows(data, "train")
    rows = train[: SETS[data.name]]
    if kind == "updated":
        rows = train[len(rows) :][:UPDATE_ROWS]
    if folder.exists():
        return folder, rows
    models.mkdir(parents=True, exist_ok=True)
    # Given validation rows, a model trains on every one of the others.
    options = {"validation": read_rows(data, "test")[:30], "settings": BRIEF}
    if kind in ("default", "fast"):
        hf_agn.train(rows, folder, recipe=kind, **options)
    elif kind == "own vocabulary":
        options["settings"] = BRIEF | {"word_vectors": "random"}
        hf_agn.train(rows, folder, recipe="fast", **options)
    elif kind == "updated":
        hf_agn.update(model_and_rows(models, data, "fast")[0], rows, folder, force=True)
    elif kind == "student":
        options["settings"] = BRIEF | {"augmented_rows": 0}
        hf_agn.distill(model_and_rows(models, data, "fast")[0], rows, folder, **options)
    else:
        hf_agn.export(model_and_rows(models, data, "student")[0], folder, int8=True)
    return folder, rows


def measure(folder: Path, old_rows: list[dict], new_rows: list[dict]) -> list[str]:
    """Return one model's cells of the table."""
    scorer = hf_agn.load(folder).scorer
    old, new = (
        [(row["text"], row["label"]) for row in rows[:ROWS_TO_DRAW_FROM]]
        for rows in (old_rows, new_rows)
    )

    def with_chances(rows: list[tuple]) -> list[tuple[int, Chances]]:
        identities = [text_identity(text) for text, _ in rows]
        return list(zip(identities, chances_if_new(scorer, rows, {}), strict=True))

    old_chances, new_chances = with_chances(old), with_chances(new)
    draw = random.Random(0)

    def answers(share: float) -> Counter[str]:
        found = Counter[str]()
        trained_on = round(share * ROWS_IN_A_FILE)
        for _ in range(DRAWS):
            file = draw.sample(old_chances, trained_on)
            file += draw.sample(new_chances, ROWS_IN_A_FILE - trained_on)
            found[by_counts(list(dict(file).values()), ROWS_IN_A_FILE).answer] += 1
        return found

    most, half, none = answers(0.8), answers(0.5), answers(0)
    counts = [most["seen"], half["seen"], none["seen"], none["unknown"]]
    return [*(f"{n / DRAWS:.1%}" for n in counts), has_seen(scorer, RowSample.of(new)).answer]


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    runs = [(name, "fast") for name in SETS] + [(SET_FOR_OTHER_KINDS, k) for k in OTHER_KINDS]
    table = []
    for name, kind in runs:
        data = arguments.data / name
        folder, rows = model_and_rows(arguments.models, data, kind)
        cells = measure(folder, rows, read_rows(data, "test"))
        table.append([name, kind, f"{len(rows):,}", *cells])
        print(*table[-1], sep="  ", flush=True)
    headings = ["data", "model", "its rows", "noticed at 80%", "noticed at 50%", "false alarms"]
    sections = [
        "# Has it seen these rows?",
        f"Each figure is a share of {DRAWS:,} files of {ROWS_IN_A_FILE} rows, of which 80%, 50% or "
        "none were trained on. The rest are test rows. `unknown` is of the files with none. The "
        f"last column is the answer for one file of up to {ROWS_TO_DRAW_FROM:,} test rows. The "
        "`updated` model is asked for the rows of its update, and `export` is the student's, in "
        "8 bits.",
        markdown_table([*headings, "unknown", "all test rows"], table),
    ]
    (RESULTS / "seen_rows.md").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()

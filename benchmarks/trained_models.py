"""The models that other benchmarks start from. Each is trained once and kept."""

import argparse
import random
from pathlib import Path

from public_sets import Rows, as_rows, read, shuffled

import hf_agn

SPARE_ROWS = 500  # No model is trained on these, so that they can be an update's new rows.
FLIPPED_SHARE = 0.05


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("models", type=Path, help="a folder in which trained models are kept")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    return parser


def spare_and_rest(data: Path) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    rows = shuffled(read(data, "train"), 0)
    return rows[:SPARE_ROWS], rows[SPARE_ROWS:]


def held_out_labels(data: Path) -> list[str]:
    """Five labels, or one of few, drawn once by chance."""
    labels = sorted(set(read(data, "train").labels))
    return random.Random(2).sample(labels, 5 if len(labels) > 20 else 1)


def without(rows: Rows, labels: list[str]) -> Rows:
    return as_rows([row for row in zip(*rows, strict=True) if row[1] not in labels])


def flipped(data: Path, seed: int) -> tuple[Rows, set[int]]:
    """The training rows with some labels changed by chance, and the numbers of those rows."""
    rows, chance = list(zip(*read(data, "train"), strict=True)), random.Random(seed)
    names = sorted({label for _, label in rows})
    changed = set(chance.sample(range(len(rows)), round(FLIPPED_SHARE * len(rows))))
    for row in sorted(changed):
        text, label = rows[row]
        rows[row] = text, chance.choice([name for name in names if name != label])
    return as_rows(rows), changed


def trained_on(folder: Path, rows: Rows, seed: int = 0) -> Path:
    if not folder.exists():
        hf_agn.train(rows.dataset(), folder, seed=seed)
    return folder


def trained(models: Path, data: Path, recipe: str, part: str) -> Path:
    """`part` is `all`, `most` without the spare rows, `fewer-labels`, `quarter` or `1000`."""
    folder = models / f"{data.name}-{recipe}-{part}"
    if folder.exists():
        return folder
    spare, rest = spare_and_rest(data)
    rows = spare + rest
    parts = {"all": rows, "quarter": rows[: len(rows) // 4], "1000": rows[:1000]}
    left_out = held_out_labels(data) if part == "fewer-labels" else []
    validation = None
    if (data / "validation.jsonl").exists():
        validation = without(read(data, "validation"), left_out).dataset()
    train = without(as_rows(parts.get(part, rest)), left_out).dataset()
    models.mkdir(parents=True, exist_ok=True)
    hf_agn.train(train, folder, recipe=recipe, validation=validation, seed=0)
    return folder


def quick_student(teacher: Path, data: Path, folder: Path) -> Path:
    """Distil a student for one epoch, with no altered copies, since only its speed is measured."""
    hf_agn.distill(teacher, data, folder, settings={"augmented_rows": 0, "epochs": 1})
    return folder

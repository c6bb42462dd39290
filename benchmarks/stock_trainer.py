"""What a saved model gains or loses in the stock `Trainer`. It prints Markdown.

A `fast` model learns half of the rows. It is then fine-tuned on the same half, or on the other.
"""

import argparse
import itertools
import statistics
import tempfile
from pathlib import Path

import datasets
from public_sets import as_rows, read, shuffled
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainingArguments,
)

import hf_agn
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.predictor import Predictor
from hf_agn.utils.escaping import markdown_table

SETS, RATES, SEEDS, MOST_ROWS = ("sst2", "trec", "banking77"), (5e-5, 1e-3), 1, 2500
WAYS = ("own counts seen", "own counts left out")


def accuracy(predictor, rows) -> float:
    return 100 * rows.accuracy([answer["label"] for answer in predictor.predict(rows.texts)])


def fine_tuned(folder: Path, rows, rate: float, way: str, seed: int) -> Predictor:
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if way == "own counts seen":
        model.config.folds = 0
    labels = [model.config.label2id[label] for label in rows.labels]
    train = datasets.Dataset.from_dict({**tokenizer(rows.texts), "label": labels})
    quiet = {"save_strategy": "no", "disable_tqdm": True, "dataloader_pin_memory": False}
    arguments = TrainingArguments(
        folder.parent, learning_rate=rate, per_device_train_batch_size=32, seed=seed, **quiet
    )
    trainer = Trainer(model, arguments, train_dataset=train, processing_class=tokenizer)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return Predictor(TorchScorer(model, tokenizer))


def changes(data: Path, split: str, seed: int) -> dict[tuple[str, float, str], float]:
    rows, scored = shuffled(read(data, "train"), seed), read(data, split)
    size = min(len(rows) // 2, MOST_ROWS)
    halves = {"the same": as_rows(rows[:size]), "new": as_rows(rows[size : 2 * size])}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        hf_agn.train(halves["the same"].dataset(), folder, recipe="fast", seed=seed)
        before = accuracy(hf_agn.load(folder), scored)
        return {
            (half, rate, way): accuracy(fine_tuned(folder, halves[half], rate, way, seed), scored)
            - before
            for half, rate, way in itertools.product(halves, RATES, WAYS)
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()
    datasets.disable_progress_bars()
    lines = []
    for name in SETS:
        runs = [changes(arguments.data / name, arguments.split, n) for n in range(arguments.seeds)]
        for half, rate in dict.fromkeys(key[:2] for key in runs[0]):
            means = (statistics.mean(run[half, rate, way] for run in runs) for way in WAYS)
            lines.append([name, half, f"{rate:g}", *(f"{mean:+.1f}" for mean in means)])
    print("# The stock Trainer\n")
    print(f"Points of {arguments.split} accuracy gained in 3 epochs. Seeds: {arguments.seeds}.\n")
    print(markdown_table(["data", "rows", "learning rate", *WAYS], lines))


if __name__ == "__main__":
    main()

"""How faithful explanations are, and how well wrong labels are found. It prints Markdown."""

import argparse
import random
import statistics
import time
from pathlib import Path

from public_sets import as_rows, read, shuffled

import hf_agn
from hf_agn.escaping import markdown_table
from hf_agn.explaining.occlusion import without

TEXTS, FLIPPED_SHARE, SEEDS = 150, 0.05, 3


def faithfulness(data: Path, model: Path) -> list[str]:
    """A random word's effect is the mean over the text's words, which is what chance averages."""
    predictor, top, any_word, by_attention, waits = hf_agn.load(model), [], [], [], []
    for text, _ in shuffled(read(data, "test"), seed=0)[:TEXTS]:
        clock = time.perf_counter()
        [found] = predictor.explain([text])
        waits.append(time.perf_counter() - clock)
        words, label = found["words"], predictor.task.labels.index(found["label"])
        falls = found["score"] - predictor.scores([without(text, [w]) for w in words])[:, label]
        for key, kept in (("contribution", top), ("attention", by_attention)):
            kept.append(falls[max(range(len(words)), key=lambda at, k=key: words[at].get(k) or 0)])
        any_word.append(falls.mean())
    means = [float(sum(falls)) / len(falls) for falls in (top, any_word, by_attention)]
    ratios = (f"{mean / means[1]:.1f}" for mean in (means[0], means[2]))
    times = f"{statistics.median(waits):.2f}", f"{max(waits):.2f}"
    return [data.name, model.name, *(f"{mean:.3f}" for mean in means[:2]), *ratios, *times]


def wrong_labels(data: Path) -> list[str]:
    shares, waits = [], []
    for seed in range(SEEDS):
        rows, chance = list(zip(*read(data, "train"), strict=True)), random.Random(seed)
        names = sorted({label for _, label in rows})
        flipped = set(chance.sample(range(len(rows)), round(FLIPPED_SHARE * len(rows))))
        for row in sorted(flipped):
            text, label = rows[row]
            rows[row] = text, chance.choice([name for name in names if name != label])
        dataset, clock = as_rows(rows).dataset(), time.perf_counter()
        suspects = hf_agn.inspect(dataset, suspects=True)["suspects"][: len(flipped)]
        waits.append(time.perf_counter() - clock)
        shares.append(100 * sum(found["line"] - 1 in flipped for found in suspects) / len(flipped))
    spread = f"{statistics.mean(shares):.1f} ± {statistics.stdev(shares):.1f}"
    return [data.name, spread, f"{statistics.median(waits):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("models", type=Path, help="the folder that peers.py --keep filled")
    arguments = parser.parse_args()
    lines = [
        faithfulness(arguments.data / name, arguments.models / name / model)
        for name in ("sst2", "trec", "banking77")
        for model in ("whole", "cnn")
    ]
    headings = ["data", "model", "top word", "random word", "ratio", "ratio by attention"]
    print(f"# Explaining\n\n## The fall in the score without one word, on {TEXTS} test texts\n")
    print(markdown_table([*headings, "median seconds", "most seconds"], lines))
    print(f"\n## With {FLIPPED_SHARE:.0%} of the labels flipped, {SEEDS} seeds\n")
    lines = [wrong_labels(arguments.data / name) for name in ("trec", "subj", "ag_news_small")]
    print(markdown_table(["data", "flipped rows among as many suspects, %", "seconds"], lines))


if __name__ == "__main__":
    main()

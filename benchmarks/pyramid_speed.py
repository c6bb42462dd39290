"""Time AdaSent's packed pyramid against the plain padded one, and measure its memory.

Usage: python benchmarks/pyramid_speed.py DATA_FOLDER > benchmarks/results/pyramid_speed.md

Every implementation takes the same optimizer steps on the same shuffled batches of real texts.
Rounds are interleaved, so that a change in the machine's load reaches all of them.
"""

import json
import multiprocessing
import random
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from padded_pyramid import padded_logits
from torch import Tensor
from transformers import AutoTokenizer, TrainingArguments

import hf_agn
from hf_agn.tokenization.batches import pad_texts
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.loop.optimizers import build_optimizer

BATCH_SIZE, BATCHES, ROUNDS = 32, 10, 3
SETS = ["mr", "cr", "subj", "mpqa", "trec"]
RECIPE = load_recipe("default", {"model": "adasent"})

Batch = tuple[Tensor, Tensor]


def packed_logits(model: torch.nn.Module, *batch: Tensor) -> Tensor:
    return model(*batch).logits


def training_step(forward: Callable[..., Tensor], **changes: object) -> Callable[[Batch], None]:
    torch.manual_seed(0)
    config = hf_agn.AdaSentConfig(**RECIPE.architecture | changes)
    model = hf_agn.AdaSentForSequenceClassification(config).train()
    optimizer = build_optimizer(model, RECIPE, TrainingArguments())

    def step(batch: Batch) -> None:
        logits = forward(model, *batch)
        torch.nn.functional.nll_loss(logits, torch.arange(len(logits)) % 2).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def read_batches(path: Path) -> list[Batch]:
    texts = [json.loads(line)["text"] for line in path.read_text().splitlines()]
    tokenizer = AutoTokenizer.from_pretrained(RECIPE.training.word_vectors)
    ids = tokenizer(random.Random(0).sample(texts, BATCH_SIZE * BATCHES))["input_ids"]
    return [pad_texts(ids[start : start + BATCH_SIZE]) for start in range(0, len(ids), BATCH_SIZE)]


def seconds(step: Callable[[Batch], None], batches: list[Batch]) -> float:
    start = time.perf_counter()
    for batch in batches:
        step(batch)
    return time.perf_counter() - start


def padded_nodes_for_each_real_one(batches: list[Batch]) -> float:
    real = sum(int((mask.sum(1) * (mask.sum(1) + 1)).sum()) for _, mask in batches)
    return sum(mask.numel() * (mask.shape[1] + 1) for _, mask in batches) / real


def speed_row(name: str, batches: list[Batch]) -> str:
    steps = [
        training_step(padded_logits, fusion="none", max_levels=None),
        training_step(partial(padded_logits, merged=True), fusion="none", max_levels=None),
        training_step(packed_logits, fusion="none", max_levels=None),
        training_step(packed_logits, fusion="none"),
    ]
    for step in steps:
        step(batches[0])  # The first call pays for allocating.
    rounds = [[seconds(step, batches) for step in steps] for _ in range(ROUNDS)]
    cells = [name, f"{padded_nodes_for_each_real_one(batches):.1f}"]
    for column in range(1, len(steps)):
        ratios = [times[0] / times[column] for times in rounds]
        cells.append(f"{statistics.median(ratios):.1f} ({min(ratios):.1f}-{max(ratios):.1f})")
    return f"| {' | '.join(cells)} |"


def peak_gigabytes(tokens: int) -> float:
    """The whole process's peak while the default model trains on texts of this length."""
    warnings.filterwarnings("ignore", "This model is training")  # There are no labels to leak.
    step = training_step(packed_logits, max_tokens=tokens)
    for _ in range(3):
        step((torch.randint(1000, (BATCH_SIZE, tokens)), torch.ones(BATCH_SIZE, tokens).long()))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    lengths = [256, 512, 1024]
    # First, and in new processes, since a child's peak starts from its parent's.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        peaks = pool.map(peak_gigabytes, lengths, chunksize=1)
    cap = RECIPE.architecture["max_levels"]
    speeds = f"padded, one product | packed, full depth | packed, {cap} levels"
    print(f"| texts | padded nodes for each real one | {speeds} |")
    print("|---|---|---|---|---|")
    for name in SETS:
        print(speed_row(name, read_batches(Path(sys.argv[1], name, "train.jsonl"))), flush=True)
    print("\nSpeeds are multiples of the plain padded pyramid's: the median round, and the range.")
    print(f"\n| tokens in each of {BATCH_SIZE} texts | peak memory, {cap} levels |\n|---|---|")
    for tokens, peak in zip(lengths, peaks, strict=True):
        print(f"| {tokens} | {peak:.2f} GB |")


if __name__ == "__main__":
    main()

"""Which runs the comparison with the peers is made of."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

SETS = ["sst2", "sst1", "trec", "subj", "ag_news_small", "banking77", "yelp_polarity_small"]
LONG, SAMPLED = {"yelp_polarity_small"}, ["sst2", "ag_news_small", "banking77"]
FEW_LABELS = ["sst2", "ag_news_small"]  # With many, `default` is unscaled itself.
SMALL_MODELS, SMALL_MODELS_SETS = ["cnn", "lstm", "transformer"], ["sst2", "trec", "subj"]
ENCODERS = ["minilm-l12", "e5-small"]
PEERS = ["stock", "tfidf", "fasttext", "model2vec"]


class Run(NamedTuple):
    seed: int
    size: str
    data: str
    contender: str

    @classmethod
    def of(cls, row: dict) -> "Run":
        return cls(*(row[key] for key in cls._fields))


def plan() -> Iterator[Run]:
    controls = [f"{name}-none" for name in SMALL_MODELS]
    grids = [
        (["all"], SETS, ["default", "none", "cnn", "fast", *PEERS]),
        (["1000", "8"], SAMPLED, ["default", "none", "setfit", *PEERS]),
        (["all"], SMALL_MODELS_SETS, ["lstm", "transformer", *controls]),
    ]
    for seed, grid in itertools.product(range(3), grids):
        runs = (Run(seed, *rest) for rest in itertools.product(*grid))
        yield from (run for run in runs if seed < 2 or run.data not in LONG)
    # One seed of each ablation, but three where a sample's luck matters most.
    extras = [
        ([0], ["all"], ["sst2", "trec"], ["accurate"]),
        ([0], ["all"], sorted(set(SETS) - LONG), ["default-last", "none-last"]),
        ([0], ["all"], SETS, ["cnn-last"]),
        ([0], ["1000", "8"], SAMPLED, ["default-last", "none-last"]),
        ([0], ["1000", "8"], FEW_LABELS, ["unscaled-last"]),
        ([1, 2], ["8"], FEW_LABELS, ["default-last", "none-last", "unscaled-last", "nameless"]),
        ([0], ["8"], SAMPLED, ["nameless", "e5-small"]),
        ([1], ["1000"], ["sst2", "banking77"], ENCODERS),
        ([0], ["all"], ["trec", *SAMPLED], ["e5-small"]),
    ]
    yield from (Run(*run) for grid in extras for run in itertools.product(*grid))

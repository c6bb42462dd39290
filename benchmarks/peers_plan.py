"""Which runs the comparison with the peers is made of."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

SETS = ["sst2", "sst1", "trec", "subj", "ag_news_small", "banking77", "yelp_polarity_small"]
LONG, SAMPLED = {"yelp_polarity_small"}, ["sst2", "ag_news_small", "banking77"]
FEW_LABELS = ["sst2", "ag_news_small"]  # With many, the head start is unscaled anyway.
SMALL_MODELS, SMALL_MODELS_SETS = ["cnn", "lstm", "transformer"], ["sst2", "trec", "subj"]
ENCODERS = ["whole-minilm-l12", "whole-e5-small"]
LANGUAGES = ["topics_dutch", "topics_turkish", "topics_chinese", "tweets_spanish"]
REAL_QUERIES, DEMO = "hint3_curekart", "demo"
PEERS = ["stock", "tfidf", "fasttext", "model2vec"]


class Run(NamedTuple):
    seed: int
    size: str
    data: str
    contender: str

    @classmethod
    def of(cls, row: dict) -> "Run":
        return cls(*(row[key] for key in cls._fields))


def timed_plan() -> list[Run]:
    """The runs whose seconds are compared, and which one command therefore repeats together."""
    grids = [
        (["all"], ["sst2", "banking77", "trec", DEMO], ["0.1.0", "default"]),
        (["1000"], ["sst2"], ["setfit-e5", "stock-e5", "default", "fast", "tfidf"]),
        (["all"], ["sst2", "banking77", "trec"], ["fast", "tfidf"]),
    ]
    return [Run(0, *rest) for grid in grids for rest in itertools.product(*grid)]


def _defaults() -> Iterator[Run]:
    """One seed, and three on the smallest sample."""
    grids = [
        ([0], ["all"], [*SETS, *LANGUAGES, REAL_QUERIES], ["default"]),
        ([0], ["1000", "8"], SAMPLED, ["default"]),
        ([0], ["8"], SAMPLED, ["default-unlabelled"]),
        ([0, 1, 2], ["8"], ["sst2"], ["default", "none"]),
        ([0], ["few-5", "few-10"], ["banking77"], ["default"]),
        ([0], ["all"], ["trec", REAL_QUERIES], ["none"]),
        ([0], ["all"], [REAL_QUERIES], ["default-unweighted", "0.1.0"]),
        ([0], ["1000"], ["sst2"], ["none"]),
        ([0], ["all"], ["topics_dutch"], ["fast", "fast-minilm"]),
        ([0], ["all"], ["topics_dutch"], ["stock-multilingual", "setfit-multilingual"]),
    ]
    return (Run(*run) for grid in grids for run in itertools.product(*grid))


def _peers_and_parts() -> Iterator[Run]:
    controls = [f"{name}-none" for name in SMALL_MODELS]
    grids = [
        (["all"], SETS, ["whole", "whole-none", "cnn", "fast-minilm", *PEERS]),
        (["1000", "8"], SAMPLED, ["whole", "whole-none", "setfit", *PEERS]),
        (["all"], SMALL_MODELS_SETS, ["lstm", "transformer", *controls]),
    ]
    for seed, grid in itertools.product(range(3), grids):
        runs = (Run(seed, *rest) for rest in itertools.product(*grid))
        yield from (run for run in runs if seed < 2 or run.data not in LONG)
    # One seed of each ablation, but three where a sample's luck matters most.
    last = ["whole-last", "whole-none-last"]
    extras = [
        ([0], ["all"], ["sst2", "trec"], ["accurate"]),
        ([0], ["all"], sorted(set(SETS) - LONG), last),
        ([0], ["all"], SETS, ["cnn-last"]),
        ([0], ["1000", "8"], SAMPLED, last),
        ([0], ["1000", "8"], FEW_LABELS, ["whole-unscaled-last"]),
        ([1, 2], ["8"], FEW_LABELS, [*last, "whole-unscaled-last", "whole-nameless"]),
        ([0], ["8"], SAMPLED, ["whole-nameless", "whole-e5-small"]),
        ([1], ["1000"], ["sst2", "banking77"], ENCODERS),
        ([0], ["all"], ["trec", *SAMPLED], ["whole-e5-small"]),
    ]
    yield from (Run(*run) for grid in extras for run in itertools.product(*grid))


def plan() -> list[Run]:
    return list(dict.fromkeys([*timed_plan(), *_defaults(), *_peers_and_parts()]))

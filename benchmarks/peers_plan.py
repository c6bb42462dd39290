"""Which runs the comparison with the peers is made of."""

import itertools
from typing import NamedTuple

SETS = ["sst2", "sst1", "trec", "subj", "ag_news_small", "banking77", "yelp_polarity_small"]
LONG_TEXTS = "yelp_polarity_small"
SAMPLED = ["sst2", "ag_news_small", "banking77"]
LANGUAGES = ["topics_dutch", "topics_turkish", "topics_chinese", "tweets_spanish"]
REAL_QUERIES = "hint3_curekart"
DEMO = "demo"
PEERS = ["fine-tuning", "tfidf", "fasttext", "model2vec"]
NO_STATISTICS = "default-without-statistics"


class Run(NamedTuple):
    seed: int
    size: str
    data: str
    contender: str

    @classmethod
    def of(cls, row: dict) -> "Run":
        return cls(*(row[key] for key in cls._fields))


def timed_plan() -> list[Run]:
    """Return the runs whose seconds are compared, which one command therefore repeats together."""
    grids = [
        (["all"], ["sst2", "banking77", "trec", DEMO], ["default"]),
        (["1000"], ["sst2"], ["setfit-e5", "fine-tuning-e5", "default", "fast", "tfidf"]),
        (["all"], ["sst2", "banking77", "trec"], ["fast", "tfidf"]),
    ]
    return [Run(0, *rest) for grid in grids for rest in itertools.product(*grid)]


def plan() -> list[Run]:
    """Return every run. Ours have one seed, or three on the smallest sample."""
    short_texts = [name for name in SETS if name != LONG_TEXTS]
    grids = [
        ([0], ["all"], [*SETS, *LANGUAGES, REAL_QUERIES], ["default"]),
        ([0], ["1000", "8"], SAMPLED, ["default"]),
        ([0, 1, 2], ["8"], ["sst2"], ["default", NO_STATISTICS]),
        ([0], ["few-5", "few-10"], ["banking77"], ["default"]),
        ([0], ["all"], ["trec", REAL_QUERIES], [NO_STATISTICS]),
        ([0], ["1000"], ["sst2"], [NO_STATISTICS]),
        ([0], ["all"], ["sst2", "trec"], ["accurate"]),
        (
            [0],
            ["all"],
            ["topics_dutch"],
            ["fast", "fine-tuning-multilingual", "setfit-multilingual"],
        ),
        ([0, 1, 2], ["all"], short_texts, PEERS),
        ([0, 1], ["all"], [LONG_TEXTS], PEERS),
        ([0, 1, 2], ["1000", "8"], SAMPLED, ["setfit", *PEERS]),
    ]
    runs = (Run(*run) for grid in grids for run in itertools.product(*grid))
    return list(dict.fromkeys([*timed_plan(), *runs]))

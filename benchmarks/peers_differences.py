"""Differences between runs that share their rows and seed: what each part of a model adds."""

from typing import NamedTuple

from peers_plan import ENCODERS, SMALL_MODELS, Run

Runs = dict[Run, dict]


class Difference(NamedTuple):
    title: str
    after: tuple[str, str]  # a contender and one of its figures
    before: tuple[str, str]

    def by_seed(self, runs: Runs, size: str, data: str) -> list[float]:
        (after, later), (before, earlier) = self.after, self.before
        return [
            ours[later] - theirs[earlier]
            for ours, theirs in _pairs(runs, size, data, after, before)
            if later in ours and earlier in theirs
        ]


def _pairs(runs: Runs, size: str, data: str, one: str, other: str) -> list[tuple[dict, dict]]:
    return [
        (row, runs[twin])
        for run, row in runs.items()
        if run[1:] == (size, data, one) and (twin := run._replace(contender=other)) in runs
    ]


def _between(title: str, after: str, before: str) -> Difference:
    return Difference(f"{title}: {after} over {before}", (after, "accuracy"), (before, "accuracy"))


MUTED = "whole", "muted_accuracy"
DIFFERENCES = [
    _between("all the statistics", "default", "none"),
    _between("the unlabelled texts", "default-unlabelled", "default"),
    _between("choosing the encoder, and training less of it", "default", "whole"),
    _between("choosing the word vectors", "fast", "fast-minilm"),
    _between("training and pooling", "whole-none", "stock"),
    _between("training and pooling", "whole-none-last", "stock"),
    Difference(
        "gate and direct path: whole, muted, over whole-none", MUTED, ("whole-none", "accuracy")
    ),
    Difference("linear path: whole over itself muted", ("whole", "accuracy"), MUTED),
    _between("all the statistics", "whole", "whole-none"),
    _between("all the statistics", "whole-last", "whole-none-last"),
    *(_between("all the statistics", name, f"{name}-none") for name in SMALL_MODELS),
    *(_between("averaging the weights", name, f"{name}-last") for name in ("whole", "cnn")),
    _between("scaling the head start", "whole-last", "whole-unscaled-last"),
    _between("the labels' names", "whole", "whole-nameless"),
    *(_between("another encoder", name, "whole") for name in ENCODERS),
]

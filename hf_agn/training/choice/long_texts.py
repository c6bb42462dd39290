"""Fitting a recipe to long texts: which part the network reads, and how often.

docs/methods/training.md gives the rules, and benchmarks/tickets.py measures them.
"""

import logging
import math
from dataclasses import replace

import numpy as np

from hf_agn.training.choice.blocks import BLOCK_TOKENS, BlockReader, WindowShape
from hf_agn.training.choice.estimate import Sample, estimate_likelihood
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.hardware import trains_on_gpu

logger = logging.getLogger(__name__)

WINDOWS = (
    WindowShape(64),
    WindowShape(128),
    WindowShape(128, 64),
    WindowShape(256),
    WindowShape(256, 128),
)
# The estimate that a window must gain to be worth twice the time. It was set on the training rows
# of five long sets, between the gains on reviews and those on issues and articles.
PRICE_OF_DOUBLING = 0.016
# The standard error of the difference between two windows on n rows is about this over the root of
# n. It is under half an accuracy's, since the rows are the same and the estimate is smooth.
ERROR_OF_A_ROW = 0.18
# On a CPU, larger batches leave its caches, and take gigabytes. These numbers were set by hand.
ROWS_IN_A_BATCH = 16
TOKENS_IN_A_BATCH = 2048
# The tokens that training reads in all, unless one epoch has more.
TOKENS_IN_A_RUN = 600_000


def chooses_window(recipe: Recipe) -> bool:
    """Return whether the user has left the window to be chosen, by setting neither of its sizes."""
    return recipe.typed.isdisjoint(WindowShape._fields)


def choose_window(reader: BlockReader, sample: Sample, by_words: np.ndarray) -> WindowShape:
    """Return the window in which a frozen encoder tells the sample's labels best for its time.

    Few rows cannot show that a short window is enough, so they get a long one.

    Args:
        reader: Gives the encoder's features.
        sample: The texts that it has, and their labels.
        by_words: Scores from the words of the whole texts. The statistics read those whatever the
            window, so a longer one must add something to them.
    """
    estimates = {
        window: estimate_likelihood(reader.features(window), sample.targets, by_words)
        for window in WINDOWS
    }
    price = PRICE_OF_DOUBLING - ERROR_OF_A_ROW / math.sqrt(len(sample.texts))
    best = max(WINDOWS, key=lambda w: estimates[w] - price * math.log2(w.max_tokens))
    lines = ["The texts are long. Estimated score of the right label, if the network reads:"]
    lines += [f"  {estimate:6.1%}  {window}" for window, estimate in estimates.items()]
    logger.info("\n".join([*lines, f"Chose {best}, which is the best for its time."]))
    return best


def with_window(recipe: Recipe, window: WindowShape, reader: BlockReader, rows: int) -> Recipe:
    """Return the recipe with a window, and on a CPU with batches and epochs that suit its length.

    A long text teaches more than a short one, so fewer passes do. Settings that the user gave stay.

    Args:
        recipe: The settings so far.
        window: The chosen window.
        reader: The sample's texts, which give the mean length.
        rows: The number of training rows.
    """
    recipe = replace(recipe, architecture=recipe.architecture | window._asdict())
    if trains_on_gpu(recipe):
        return recipe
    lengths = [sum(map(len, blocks)) for blocks in reader.blocks]
    tokens = rows * max(float(np.minimum(lengths, window.max_tokens).mean()), BLOCK_TOKENS)
    loop = recipe.loop
    lowered = {
        "batch_size": min(loop.batch_size, ROWS_IN_A_BATCH, TOKENS_IN_A_BATCH // window.max_tokens),
        "epochs": min(loop.epochs, max(round(TOKENS_IN_A_RUN / tokens), 1)),
    }
    free = {key: value for key, value in lowered.items() if key not in recipe.typed}
    return replace(recipe, loop=replace(loop, hard_rows=False, **free))  # type: ignore[arg-type]


def with_distinct_terms(recipe: Recipe) -> Recipe:
    """Return the recipe with a linear path that takes each term once, unless the user said no.

    Otherwise a word that a log or an article repeats would drown the others. The result no longer
    asks to be fitted to long texts, so a saved copy repeats this run.
    """
    if "distinct_terms" not in recipe.typed:
        recipe = replace(recipe, architecture=recipe.architecture | {"distinct_terms": True})
    return recipe.with_backbone(fit_long_texts=False)

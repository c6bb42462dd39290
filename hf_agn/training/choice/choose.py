"""Resolving a recipe's `auto` settings from the rows: the encoder, its window, depth and layers."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hf_agn.errors import InputError, first_line
from hf_agn.models.backbones import RANDOM_VECTORS
from hf_agn.models.families import section_of
from hf_agn.results import Candidate
from hf_agn.tokenization.languages import FOREIGN_SHARE
from hf_agn.training.choice.depth import FEWEST_ROWS, choose_depth
from hf_agn.training.choice.estimate import Sample, balanced_sample, word_scores
from hf_agn.training.choice.long_texts import (
    choose_window,
    chooses_window,
    with_distinct_terms,
    with_window,
)
from hf_agn.training.choice.trial import Trial, block_reader, try_encoder, try_word_vectors
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.config.settings import AUTO
from hf_agn.training.corpus import Corpus
from hf_agn.training.loop.hardware import trains_on_gpu
from hf_agn.training.setup.backbone import loading, pretrained_source
from hf_agn.training.setup.frozen_layers import layers_worth_training
from hf_agn.training.setup.head_start import has_head_start
from hf_agn.utils.devices import choose_device
from hf_agn.utils.quiet import quiet_transformers

logger = logging.getLogger(__name__)

# These numbers were set by hand; docs/methods/training.md gives the rule that uses them.
# The accuracy that an encoder must gain to be worth twice the time.
PRICE_OF_DOUBLING = 0.025
# The standard error of an accuracy on n rows is about this over the root of n.
ERROR_OF_A_ROW = 0.4
# The accuracy that an English encoder loses on a text in another language, roughly.
LOSS_ON_FOREIGN = 0.4
# A base-size encoder's share of the learning rate. It gives that of the `accurate` recipe.
LARGE_ENCODERS_RATE = 0.3
# Below this estimate, no layer or epoch is spared. Five grades of sentiment, at 0.45, lost accuracy
# without them, and tasks from 0.7 on did not.
EASY_ESTIMATE = 0.6


class Choice(NamedTuple):
    """A recipe with its `auto` settings resolved, and the candidates that were tried."""

    recipe: Recipe  # in which nothing is `auto`
    candidates: list[Candidate]


def best_trial(trials: Sequence[Trial], rows: int, multilingual: Sequence[str]) -> Trial:
    """Return the candidate encoder's result with the best estimated accuracy for its size.

    Within the estimates' standard error, what is usually better wins: a larger encoder, or one that
    knows the language. Among equals it is the first.

    Args:
        trials: The candidates. Costs are relative to the first one's.
        rows: How many rows the estimates come from.
        multilingual: The names of the multilingual candidates.
    """
    first = trials[0]
    standard_error = ERROR_OF_A_ROW / math.sqrt(max(rows, 1))

    # The estimates say nothing of a language that only the unlabelled texts have.
    unmeasured = max(first.foreign_unlabelled - first.foreign_share, 0)

    def utility(trial: Trial) -> float:
        """Return the score that ranks a candidate: its estimated accuracy, adjusted for its size.

        A multilingual one gets a bonus for foreign texts. Any other that is just as large as the
        first candidate loses a standard error, so that it must beat that one clearly.
        """
        value = trial.estimate + (standard_error - PRICE_OF_DOUBLING) * math.log2(
            trial.cost / first.cost
        )
        if trial.name in multilingual:
            return value + standard_error * first.foreign_share + LOSS_ON_FOREIGN * unmeasured
        if trial is not first and trial.cost == first.cost:
            return value - standard_error
        return value

    return max(trials, key=utility)


def _try_each(
    names: Sequence[str],
    attempt: Callable[[str, Sample, Recipe], Trial],
    sample: Sample,
    recipe: Recipe,
) -> list[Trial]:
    """Return each named candidate's estimated accuracy and cost, as `attempt` measures them.

    A candidate that cannot be loaded is skipped, with a warning.
    """
    trials = []
    for name in names:
        try:
            with quiet_transformers():
                trials.append(attempt(name, sample, recipe))
        except OSError as error:
            logger.warning(f"{name} could not be loaded, so it is not tried: {first_line(error)}")
        except ValueError as error:
            raise InputError(f"Settings: the candidate {name}: {first_line(error)}") from error
    return trials


def _trials(sample: Sample, recipe: Recipe, by_blocks: bool) -> list[Trial]:
    """Estimate the accuracy of each of the recipe's candidates on a sample of the rows.

    The multilingual ones are tried only if a tenth or more of the texts seem to be in a language
    that the first candidate does not know, or if no other candidate loads. With
    `by_blocks`, an encoder reads both ends of each text.
    """
    settings = recipe.backbone
    attempt: Callable[[str, Sample, Recipe], Trial] = try_word_vectors
    if settings.model == AUTO:
        attempt = partial(try_encoder, by_blocks=by_blocks)
    names = settings.candidates
    if settings.model == AUTO and choose_device(recipe.device).type == "cuda":
        names = [*names, *settings.gpu_candidates]
    trials = _try_each(names, attempt, sample, recipe)
    share = max(trials[0].foreign_share, trials[0].foreign_unlabelled) if trials else 1.0
    if share < FOREIGN_SHARE:
        return trials
    if trials:
        logger.info(
            f"{share:.0%} of the texts seem to be in a language that "
            f"{trials[0].name} does not know, so multilingual encoders are tried too."
        )
    return trials + _try_each(settings.multilingual_candidates, attempt, sample, recipe)


def _explain(best: Trial, trials: Sequence[Trial], rows: int, what: str) -> None:
    """Log each candidate's estimated accuracy, and why `best` was chosen.

    `rows` is the size of the sample, and `what` names what was tried: "features" or "word vectors".
    """
    if len(trials) == 1:
        reason = "it is the only candidate available"
    elif best.estimate == max(trial.estimate for trial in trials):
        reason = "none has a higher estimate"
    elif best.foreign_unlabelled + FOREIGN_SHARE <= trials[0].foreign_unlabelled:
        reason = "it can read the unlabelled texts too"
    elif best.cost < max(trials, key=lambda trial: trial.estimate).cost:
        reason = "it is faster, and nearly as accurate"
    else:
        reason = "the estimates are too close to tell, and it is the safer choice for such rows"
    lines = [f"Estimated accuracy of each candidate's frozen {what}, on {rows:,} training rows:"]
    lines += [f"  {trial.estimate:6.1%}  {trial.name}" for trial in trials]
    logger.info("\n".join([*lines, f"Chose {best.name}: {reason}."]))


def _choose_source(
    sample: Sample, recipe: Recipe, by_blocks: bool, is_guessed: bool
) -> tuple[Choice, Trial | None]:
    """Try the candidates, and return the recipe with the best one set, and each one's estimate.

    The best becomes the encoder, or a small model's word vectors. If none can be loaded, the recipe
    is that of a small model with random vectors. With `by_blocks`, an encoder reads both ends of
    each text. `is_guessed` says that the sample's labels are guesses. The best one's trial is
    returned too.
    """
    trials = _trials(sample, recipe, by_blocks)
    rows = len(sample.texts)
    is_encoder = recipe.backbone.model == AUTO
    if not trials:
        model = "cnn" if is_encoder else recipe.backbone.model
        logger.warning(
            f"No candidate could be loaded, so this run trains {model} with random word vectors, "
            "which is far less accurate. Train again with a connection to the Hub, or give an "
            "encoder's folder."
        )
        small = recipe.for_model(model).with_backbone(word_vectors=RANDOM_VECTORS)
        # The rows have been split already.
        loop = replace(small.loop, cross_validate_below=recipe.loop.cross_validate_below)
        return Choice(replace(small, loop=loop), []), None
    best = best_trial(trials, rows, recipe.backbone.multilingual_candidates)
    if is_guessed:  # An estimate on guessed labels would flatter.
        logger.info(f"Chose {best.name}, which suits these texts and labels best.")
    else:
        _explain(best, trials, rows, "features" if is_encoder else "word vectors")
    chosen = recipe.with_backbone(**{"model" if is_encoder else "word_vectors": best.name})
    if (
        is_encoder
        and best.name in recipe.backbone.gpu_candidates
        and "learning_rate" not in recipe.typed
    ):
        rate = recipe.optimization.learning_rate * LARGE_ENCODERS_RATE
        chosen = replace(chosen, optimization=replace(chosen.optimization, learning_rate=rate))
    candidates = [Candidate(model=trial.name, estimate=trial.estimate) for trial in trials]
    return Choice(chosen, candidates), best


def _depth(best: Trial | None, sample: Sample, corpus: Corpus, recipe: Recipe) -> int | None:
    """Return how many layers of the chosen encoder to keep, or `None` for all of them.

    It is cut only on a CPU, and only for many rows with true labels. An encoder's last layers
    match up the languages, so a multilingual one stays whole.
    """
    if best is None or best.by_depth is None or trains_on_gpu(recipe) or corpus.has_guesses:
        return None
    if len(corpus.train) < FEWEST_ROWS or best.name in recipe.backbone.multilingual_candidates:
        return None
    depth = choose_depth(best.by_depth, sample.targets)
    if depth is not None:
        logger.info(f"Keeping {depth} of its {max(best.by_depth)} layers, which do about as well.")
    return depth


def choose_backbone(corpus: Corpus, recipe: Recipe, unlabelled: Sequence[str] = ()) -> Choice:
    """Choose the encoder or word vectors, the window for long texts, and the layers to train.

    Only the training rows are used, and the language of any `unlabelled` texts.

    Returns:
        The recipe with those settings, and the estimated accuracy of each candidate that was tried.
    """
    sample = balanced_sample(corpus, recipe.loop.seed)._replace(unlabelled=unlabelled)
    is_long = recipe.backbone.fit_long_texts and sample.is_long
    by_blocks = is_long and chooses_window(recipe) and not corpus.task.has_pairs
    choice = Choice(recipe, [])
    best = None
    if pretrained_source(recipe.backbone) == AUTO:
        choice, best = _choose_source(sample, recipe, by_blocks, corpus.has_guesses)
    recipe = with_distinct_terms(choice.recipe) if is_long else choice.recipe
    name = recipe.backbone.model
    if section_of(name) != "encoder":
        return Choice(recipe, choice.candidates)
    if by_blocks:
        with loading(name):
            reader = (best and best.reader) or block_reader(name, sample, recipe)
        by_words = np.zeros(sample.targets.shape)
        if recipe.architecture["fusion"] == "agn" and recipe.statistics.linear_path:
            by_words = word_scores(corpus, sample, recipe.loop.seed)
        window = choose_window(reader, sample, by_words)
        recipe = with_window(recipe, window, reader, len(corpus.train))
    is_easy = best is not None and best.estimate >= EASY_ESTIMATE
    if recipe.backbone.depth == AUTO:
        depth = _depth(best if is_easy else None, sample, corpus, recipe)
        recipe = recipe.with_backbone(depth=depth or "all")
    if recipe.loop.hard_rows == AUTO:
        recipe = replace(recipe, loop=replace(recipe.loop, hard_rows=is_easy))
    # Without a head start, a frozen encoder would be left with a classifier that is barely trained.
    rows = len(corpus.train) if has_head_start(recipe, corpus.task.kind) else None
    layers = layers_worth_training(recipe, rows)
    return Choice(recipe.with_backbone(trained_layers=layers), choice.candidates)

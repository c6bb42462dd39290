"""Guessing the unlabelled texts' labels, trusting the names as far as rows bear out."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from datasets import Dataset
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import normalize

from hf_agn.data.label_list import DescribedLabel
from hf_agn.errors import InputError, first_line
from hf_agn.models.families import section_of
from hf_agn.statistics.centroids import NEIGHBOURS_SHARE, Neighbourhood, Space, nearest
from hf_agn.statistics.label_means import pooled_features
from hf_agn.task import Text, halves, without_cells
from hf_agn.tokenization.cleaning import PARTS, Cleaner
from hf_agn.tokenization.encoding import encode
from hf_agn.tokenization.languages import FOREIGN_SHARE, foreign_share
from hf_agn.training.choice.cleaning import asked_cleaner
from hf_agn.training.choice.trial import TOKENS_READ, frozen_encoder
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.config.settings import AUTO
from hf_agn.training.loop.hardware import cpu_precision
from hf_agn.training.setup.backbone import load_tokenizer
from hf_agn.utils.progress import Step
from hf_agn.utils.quiet import quiet_transformers

logger = logging.getLogger(__name__)

TEXTS_PER_STEP = 1024
MOST_SHARPNESS = 20.0  # a bound on a fitted factor of logits
# The usual way of guessing is left only on clear evidence, and not for a few unlucky rows.
STANDARD_ERRORS = 2


class Trust(NamedTuple):
    """How much say each source of a guess has. The defaults are for a run without labelled rows."""

    names: float = 1.0  # beside a label's rows, in its centroid
    centroids: float = 1.0  # the rest goes to a first model, trained on the rows alone
    sharpness: float = 1.0  # multiplies the first model's logits


# What held-out rows choose among. The grid was set by hand. They do not choose the neighbours'
# share: smoothing lowers their likelihood, even where it makes more of the guesses right.
NAME_WEIGHTS = (1.0, 0.1)
CENTROID_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)


class FirstOpinion(NamedTuple):
    """The logits of a model that was trained on some labelled rows alone."""

    kept: np.ndarray  # the numbers of those rows
    held_out: np.ndarray  # the numbers of other labelled rows
    on_held_out: np.ndarray  # [held-out rows, labels]
    on_texts: np.ndarray  # [unlabelled texts, labels]


def _calibrated(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the factor of some logits that makes one-hot targets likeliest, and each loss."""

    def losses(factor: float) -> np.ndarray:
        """Return each row's cross-entropy, with its logits multiplied by `factor`."""
        return np.asarray(-(log_softmax(factor * logits, axis=1) * targets).sum(1))

    best = minimize_scalar(lambda factor: losses(factor).sum(), bounds=(0, MOST_SHARPNESS))
    return float(best.x), losses(best.x)


def _mixed(by_centroids: np.ndarray, first: np.ndarray | None, trust: Trust) -> np.ndarray:
    """Return the probabilities from the centroids' logits and any first model's, as trusted."""
    scores: np.ndarray = softmax(by_centroids, axis=1)
    if first is None:
        return scores
    by_model = softmax(trust.sharpness * first, axis=1)
    return np.asarray(trust.centroids * scores + (1 - trust.centroids) * by_model)


@dataclass(frozen=True)
class Guesser:
    """The labels' names, the labelled rows and the unlabelled texts, as vectors in one space."""

    names: np.ndarray  # [labels, size]
    rows: np.ndarray  # [labelled rows, size]: the training rows, and then any validation rows
    targets: np.ndarray  # [labelled rows, labels], zeros and ones
    texts: np.ndarray  # [unlabelled texts, size]

    def _around(self, kept: np.ndarray) -> Neighbourhood:
        """Link the unlabelled texts with each other, and with the labelled rows numbered `kept`."""
        return Neighbourhood(self.rows[kept], self.targets[kept], self.texts)

    def scores(self, kept: np.ndarray, first: np.ndarray | None, trust: Trust) -> np.ndarray:
        """Return each unlabelled text's guessed probability for each label.

        Args:
            kept: The numbers of the labelled rows that may be used.
            first: The texts' logits from a model of those rows, if there is one.
            trust: The say of each source.
        """
        around = self._around(kept)
        logits = self.texts @ around.centroids(self.names, trust.names).T
        return around.propagate(_mixed(logits, first, trust))[len(kept) :]

    def choose_trust(self, opinions: Sequence[FirstOpinion]) -> Trust:
        """Return the say of names and centroids that suits held-out rows best.

        A held-out row is guessed as one more unlabelled text would be. The best of many choices on
        a few rows is often only lucky, so the default stays unless that one is clearly better.
        """
        targets = np.concatenate([self.targets[opinion.held_out] for opinion in opinions])
        sharpness, _ = _calibrated(np.concatenate([o.on_held_out for o in opinions]), targets)
        guessed: dict[Trust, list[np.ndarray]] = {}
        for opinion in opinions:
            around = self._around(opinion.kept)
            held_out = self.rows[opinion.held_out]
            links = normalize(nearest(held_out, around.vectors), "l1")
            for names in NAME_WEIGHTS:
                weights = around.centroids(self.names, names).T
                on_texts, on_held_out = self.texts @ weights, held_out @ weights
                for share in CENTROID_SHARES:
                    trust = Trust(names, share, sharpness)
                    own = _mixed(on_held_out, opinion.on_held_out, trust)
                    others = around.propagate(_mixed(on_texts, opinion.on_texts, trust))
                    scores = (1 - NEIGHBOURS_SHARE) * own + NEIGHBOURS_SHARE * (links @ others)
                    guessed.setdefault(trust, []).append(np.log(scores.clip(min=1e-12)))
        losses = {t: _calibrated(np.concatenate(parts), targets)[1] for t, parts in guessed.items()}
        best = min(losses, key=lambda trust: losses[trust].sum())
        usual = Trust(sharpness=sharpness)
        gains = losses[usual] - losses[best]
        standard_error = gains.std() / np.sqrt(len(gains))
        return best if gains.mean() > STANDARD_ERRORS * standard_error else usual


def _features(name: str, texts: list[str], recipe: Recipe) -> np.ndarray:
    """Return a frozen encoder's pooled features of each text's first 128 tokens."""
    model, tokenizer = frozen_encoder(name, recipe, TOKENS_READ)
    parts = []
    with closing(Step("Reading the texts", len(texts))) as step, cpu_precision(recipe):
        for start in range(0, len(texts), TEXTS_PER_STEP):
            encoded = encode(texts[start : start + TEXTS_PER_STEP], tokenizer, model.config)
            parts.append(pooled_features(model, Dataset.from_dict(encoded)))
            step.advance(len(parts[-1]))
    return np.concatenate(parts)


def _encoders(texts: list[str], recipe: Recipe) -> list[list[str]]:
    """Return groups of encoders that may guess together, the group to prefer first.

    That is the encoder that was named. Otherwise it is the candidates, or the multilingual ones
    where a tenth of the texts are foreign to the first candidate.
    """
    settings = recipe.backbone
    if settings.model != AUTO and section_of(settings.model) == "encoder":
        return [[settings.model]]
    groups = [settings.candidates, settings.multilingual_candidates]
    with suppress(OSError):  # The caller tells of an encoder that cannot be loaded.
        if foreign_share(texts, load_tokenizer(settings.candidates[0])) >= FOREIGN_SHARE:
            return groups[::-1]
    return groups


def _all_features(texts: list[str], unlabelled: list[str], recipe: Recipe) -> list[np.ndarray]:
    """Return the texts' features from each encoder that suits the `unlabelled` ones' language."""
    for group in _encoders(unlabelled, recipe):
        found = []
        for name in group:
            try:
                with quiet_transformers():
                    found.append(_features(name, texts, recipe))
            except OSError as error:
                logger.warning(
                    f"{name} could not be loaded, so it cannot guess: {first_line(error)}"
                )
        if found:
            return found
    return []


def make_guesser(
    labels: Sequence[DescribedLabel],
    rows: Sequence[tuple[Text, str]],
    texts: Sequence[Text],
    recipe: Recipe,
) -> Guesser | None:
    """Run frozen encoders over the labels' wordings, the labelled rows and the unlabelled texts.

    E-mails are read without their quotations and signatures, unless the recipe keeps those.

    Returns:
        `None` if no encoder can be loaded.
    """
    cleaner = asked_cleaner(recipe)
    if cleaner is None:
        cleaner = Cleaner.named(PARTS)
    wordings = [wording for label in labels for wording in label.wordings]
    prose = [
        "\n".join(halves(cleaner.clean(without_cells(text))))
        for text in (*(text for text, _ in rows), *texts)
    ]
    features = _all_features([*wordings, *prose], prose[len(rows) :], recipe)
    if not features:
        return None
    # A few texts have no telling centre of their own.
    start = len(wordings) if len(prose) >= len(wordings) else 0
    vectors = Space.of([own[start:] for own in features]).vectors(features)
    worded, of_rows, of_texts = np.split(vectors, [len(wordings), len(wordings) + len(rows)])
    starts = np.cumsum([0, *(len(label.wordings) for label in labels[:-1])])
    ids = {label.name: index for index, label in enumerate(labels)}
    targets = np.eye(len(labels), dtype=np.float32)[[ids[name] for _, name in rows]]
    return Guesser(normalize(np.add.reduceat(worded, starts)), of_rows, targets, of_texts)


def require_guesser(guesser: Guesser | None) -> Guesser:
    """Return the guesser, or raise an `InputError` if no encoder could be loaded for one."""
    if guesser is None:
        raise InputError(
            "--labels needs a pretrained encoder to read the names, and none could be loaded. "
            "Connect to the Hub, or give an encoder's folder."
        )
    return guesser

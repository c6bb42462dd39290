"""Choosing whether a model removes quoted replies and signatures."""

import logging
import math
import uuid
from dataclasses import replace

import numpy as np
from datasets import Dataset

from hf_agn.data.sampling import sample_rows
from hf_agn.data.stored_rows import PAIR, Batch, read_rows
from hf_agn.errors import InputError
from hf_agn.statistics.word_rule import MAX_CHARACTERS, MOST_ROWS, score_by_words
from hf_agn.task import Label, Text, from_halves, halves, names_in
from hf_agn.tokenization.cleaning import MAIL_DETECTOR, NO_CLEANING, PARTS, Cleaner
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.config.settings import AUTO
from hf_agn.training.corpus import Corpus
from hf_agn.utils.progress import map_batches

logger = logging.getLogger(__name__)

# A file looks like e-mail if this share of its texts has a mail program's quotation or a signature.
# Set by hand; benchmarks/cleaning.py measures the choice.
EMAIL_SHARE = 0.03
ROWS_PER_BATCH = 256
DESCRIPTIONS = {"quotes": "quoted replies", "signatures": "signatures"}

Rows = list[tuple[Text, Label]]


def asked_cleaner(recipe: Recipe) -> Cleaner | None:
    """Return the e-mail cleaner that the recipe asks for, or `None` if that is left to `auto`.

    The setting `clean` names what to remove: `quotes`, `signatures`, both or `none`. Any other
    value raises an `InputError`.
    """
    parts = {part.strip() for part in recipe.backbone.clean.split(",")}
    if parts == {AUTO}:
        return None
    if parts != {"none"} and not parts <= set(PARTS):
        raise InputError(
            f'--clean is "{recipe.backbone.clean}". Give quotes, signatures, both with a comma '
            "between them, none or auto."
        )
    return Cleaner.named(parts - {"none"})


def with_choice(recipe: Recipe, cleaner: Cleaner) -> Recipe:
    """Return the recipe with `clean` set to what the cleaner removes: `quotes`, say, or `none`."""
    return recipe.with_backbone(clean=",".join(cleaner.names) or "none")


def _sample(rows: Dataset, seed: int) -> Rows:
    """Return up to 3,000 random (text, label) rows, with each text cut to 10,000 characters.

    That is as much as the quick classifier that judges the cleaning of e-mails reads.
    """
    chosen = np.sort(sample_rows(len(rows), seed, MOST_ROWS))
    return [
        (from_halves([half[:MAX_CHARACTERS] for half in halves(text)]), label)
        for text, label in read_rows(rows.select(chosen, keep_in_memory=True))
    ]


def _right_answers(cleaner: Cleaner, train: Rows, validation: Rows) -> np.ndarray:
    """Fit a quick linear classifier on cleaned texts, and mark the validation rows it gets right.

    `cleaner` removes quoted replies, signatures or nothing from each text. Without validation rows,
    the training rows are marked, by leave-one-out.
    """
    cleaned = [(cleaner.clean(text), label) for text, label in train]
    names, scores = score_by_words(cleaned, [cleaner.clean(text) for text, _ in validation])
    pairs = zip(scores.argmax(1), validation or train, strict=True)
    return np.array([names[answer] in names_in(label) for answer, (_, label) in pairs])


def _described(cleaner: Cleaner) -> str:
    """Name what a cleaner removes, for a message."""
    return " and ".join(DESCRIPTIONS[name] for name in cleaner.names)


def choose_cleaner(corpus: Corpus, seed: int) -> Cleaner:
    """Return a cleaner that removes quoted replies, signatures, both or nothing from the texts.

    It removes nothing unless the texts look like e-mail, and nothing whose removal clearly lowers
    accuracy. A linear classifier on words judges each choice, since the model would need a training
    for each.
    """
    train = _sample(corpus.train, seed)
    share = np.mean([MAIL_DETECTOR.clean(text) != text for text, _ in train])
    if share < EMAIL_SHARE:
        return NO_CLEANING
    validation = [] if corpus.cross_validated else _sample(corpus.validation, seed)
    raw = _right_answers(NO_CLEANING, train, validation)
    opening = f"The texts look like e-mail: {share:.0%} have a quoted reply or a signature."
    figures = []
    for cleaner in (Cleaner.named(PARTS), *(Cleaner.named([part]) for part in PARTS)):
        right = _right_answers(cleaner, train, validation)
        lost = int((raw & ~right).sum())
        won = int((right & ~raw).sum())
        figures.append(
            f"a simple classifier scores {right.mean():.1%} without and {raw.mean():.1%} with them"
        )
        is_used = any(cleaner.clean(text) != text for text, _ in train)
        if is_used and corpus.has_guesses:  # No labels can judge it, and the guesses were so made.
            logger.info(
                f"{opening} The model removes {_described(cleaner)}. --clean none keeps them."
            )
            return cleaner
        if is_used and lost - won <= math.sqrt(lost + won):  # A smaller loss is as likely luck.
            logger.info(
                f"{opening} The model removes {_described(cleaner)}: on held-out rows "
                f"{figures[-1]}. --clean none keeps them."
            )
            return cleaner
    logger.info(
        f"{opening} They are kept, since removing them is worse: on held-out rows {figures[0]}. "
        "--clean quotes,signatures removes them."
    )
    return NO_CLEANING


def cleaned(corpus: Corpus, cleaner: Cleaner) -> Corpus:
    """Return the corpus with what `cleaner` removes, such as signatures, taken out of its texts.

    Only the training rows and the rows for extra counts change. It is for steps that read them
    without the model's tokenizer, which otherwise does the cleaning.
    """

    def clean(batch: Batch) -> Batch:
        """Return a batch's texts with quoted replies or signatures removed, as the cleaner asks."""
        names = batch.keys() & {"text", PAIR}
        return {name: list(map(cleaner.clean_string, batch[name])) for name in names}

    def of(rows: Dataset) -> Dataset:
        """Return the rows with quoted replies or signatures removed, as the cleaner asks."""
        return map_batches(
            rows, clean, "Cleaning", ROWS_PER_BATCH, new_fingerprint=uuid.uuid4().hex
        )

    if not cleaner:
        return corpus
    return replace(corpus, train=of(corpus.train), extra=corpus.extra and of(corpus.extra))

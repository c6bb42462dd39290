"""Gathering what a run may guess from: the labels' names, and the texts without labels."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from datasets import Dataset, concatenate_datasets

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.label_list import DescribedLabel, with_descriptions
from hf_agn.data.stored_rows import read_rows, store_rows, with_groups
from hf_agn.errors import InputError
from hf_agn.models.families import section_of
from hf_agn.options import TrainOptions
from hf_agn.task import Columns, Label, Task, Text
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.corpus import Corpus
from hf_agn.training.guessing.guesser import Guesser, Trust, make_guesser, require_guesser
from hf_agn.training.guessing.unlabelled import UnlabelledTexts
from hf_agn.training.no_rows import corpus_without_rows
from hf_agn.training.run import Run

# These bound the time, and were set by hand.
MOST_TEXTS = 4000
# From so many labelled rows on, a model of them guesses far better than frozen features do.
MOST_ROWS = 2000


@dataclass(frozen=True)
class Inbox:
    """The texts whose labels a run guesses, and the labels' wordings.

    Attributes:
        rows: The unlabelled texts, and then any wordings. A text's label is a first guess, or
            without a `guesser` just a placeholder.
        texts: How many of them are unlabelled texts.
        guesser: Those and the labelled rows as vectors, unless only a first model is to guess.
        is_counted: Whether the guessed rows enter the counts, as they do with `--labels`.
    """

    rows: Dataset
    texts: int
    guesser: Guesser | None
    is_counted: bool

    def with_rows(self, corpus: Corpus) -> Corpus:
        """Return the rows to choose and build a model on: with the first guesses, if they count."""
        if not self.is_counted or (self.texts and self.guesser is None):
            return corpus
        parts = list(filter(None, (corpus.train, self.rows)))
        return replace(corpus, train=concatenate_datasets(parts), has_guesses=True)


def read_with_labels(
    run: Run,
    options: TrainOptions,
    labels: list[DescribedLabel],
    unlabelled: UnlabelledTexts | None,
) -> Corpus:
    """Read any labelled rows for a run with `--labels`, whose labels come first.

    Without `DATA`, the model's columns are those of the `unlabelled` texts.
    """
    columns = Columns(html_to_text=True)
    if unlabelled is not None:
        columns = replace(columns, text=tuple(unlabelled.columns.first))
    known = Task(tuple(label.name for label in labels), columns=columns)
    if not options.has_rows:
        request = replace(ColumnRequest.from_options(options), features=())
        return corpus_without_rows(options, request, known, run.workspace.scratch)
    is_set = not run.recipe.typed.isdisjoint({"cross_validate_below", "validation_share"})
    corpus = run.read(
        known=known,
        extra=options.extra_counts,
        keep_label_spellings=options.keep_label_spellings,
        cross_validate_below=run.recipe.loop.cross_validate_below if is_set else MOST_ROWS,
    )
    if corpus.task.has_pairs:
        raise InputError("--labels is for single texts, not pairs. Leave it out.")
    if unlabelled is None:
        return corpus
    own = replace(corpus.task.columns, text=columns.text, label=None)
    return replace(corpus, task=replace(corpus.task, columns=own))


def _guesser(
    corpus: Corpus, labels: list[DescribedLabel], texts: list[Text], recipe: Recipe
) -> Guesser | None:
    """Return the rows and texts as vectors: the training rows, then some validation rows."""
    rows = itertools.chain(read_rows(corpus.train), read_rows(corpus.validation))
    known = ((text, str(label)) for text, label in rows if label in corpus.task.labels)
    first = list(itertools.islice(known, len(corpus.train) + MOST_ROWS))
    return make_guesser(labels, first, texts, recipe)


def gather_inbox(
    corpus: Corpus,
    given: list[DescribedLabel],
    unlabelled: UnlabelledTexts | None,
    recipe: Recipe,
    scratch: Path,
) -> Inbox | None:
    """Read the unlabelled texts, and run frozen encoders over them where that helps.

    Args:
        corpus: The labelled rows, of which there may be none.
        given: The labels of `--labels`, if any.
        unlabelled: The opened `--unlabelled` data, if any.
        recipe: Names the encoders.
        scratch: The folder in which to store the texts.

    Returns:
        `None` if there are neither such labels nor such texts.
    """
    if unlabelled is None and not given:
        return None
    task = corpus.task
    sampled = [] if unlabelled is None else unlabelled.sample(corpus, MOST_TEXTS)
    texts = [text for text, _ in sampled]
    labels = with_descriptions(task.labels, given, set(corpus.train["label"]) if given else ())
    has_encoder = section_of(recipe.backbone.model) == "encoder" and task.kind.is_exclusive
    guesser = None
    if texts and (given or has_encoder) and len(corpus.train) < MOST_ROWS:
        guesser = _guesser(corpus, labels, texts, recipe)
        if given:
            require_guesser(guesser)
    guesses = np.zeros(len(texts), int)
    if guesser is not None and given:
        guesses = guesser.scores(np.arange(len(corpus.train)), None, Trust()).argmax(1)
    rows: list[tuple[Text, Label]] = [
        (text, task.kind.label([task.labels[guess]]))
        for text, guess in zip(texts, guesses.tolist(), strict=True)
    ]
    rows += [(wording, label.name) for label in given for wording in label.wordings]
    stored = store_rows(rows, scratch / "unlabelled.arrow", task.has_pairs, task.kind)
    grouped = corpus.with_extra(stored).extra
    assert grouped is not None
    if any(group for _, group in sampled) and not corpus.train:
        sources = [group or 0 for _, group in sampled] + [0] * (len(rows) - len(sampled))
        grouped = with_groups(stored, sources, sources)
    return Inbox(grouped, len(texts), guesser, is_counted=bool(given))

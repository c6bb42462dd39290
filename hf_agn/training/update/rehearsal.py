"""Rehearsal rows: generated texts that take the place of a model's old rows, which are not kept.

Each is a random walk along the counted pairs of one label. They hold the old labels in place while
new rows are learnt, and show what an update has done to them. Messages and results call them
made-up rows.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from datasets import Dataset

from hf_agn.data.identity import text_identity
from hf_agn.data.stored_rows import store_rows, with_groups
from hf_agn.explaining.label_counts import TOKEN_STRIDE, Counts, is_pair, table_counts
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.statistics.adding import drop_rare_terms
from hf_agn.task import Text, from_halves
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.setup.frozen_layers import with_lower_states, working_copy
from hf_agn.training.update.job import UpdateJob, old_rows_by_label

UNKNOWN_WORD = "\N{CYRILLIC LETTER MULTIOCULAR O}"  # No vocabulary has it.
# The tokens of a rehearsal, times the weights that they pass through: a second of one core's time.
# This and the bounds below were set by hand.
WORK_PER_SECOND = 5e10
SECONDS_FOR_LABELS = 6
FEWEST_ROWS = 100
MOST_ROWS = 4000


class Rehearsal(NamedTuple):
    """Tokenized rehearsal rows, and the source's outputs for them, under the updated labels."""

    rows: Dataset
    truth: np.ndarray  # [rows, labels]
    scores: np.ndarray  # [rows, labels]
    predicted: np.ndarray  # [rows, labels]
    outlier_score: np.ndarray  # [rows]


def affordable_rows(job: UpdateJob, seconds: float) -> int:
    """Estimate how many rehearsal rows the model scores in `seconds`, from 100 to 4,000."""
    model = job.source.model
    length = sum(job.source.token_counts().counts.values()) / max(job.old_rows.sum(), 1)
    work = np.clip(length, 1, model.config.max_tokens) * model.num_parameters(False, True)
    return int(np.clip(seconds * WORK_PER_SECOND / work, FEWEST_ROWS, MOST_ROWS))


class MarkovChain:
    """A Markov chain over one label's tokens.

    After a token comes one of its counted pairs, as often as those were counted. Rare pairs are not
    stored, so otherwise the next token is one of those that no stored pair accounts for.
    """

    def __init__(self, counts: Counts, rows: int, special: Collection[int]) -> None:
        self.tokens = {term: count for term, count in counts.items() if not is_pair(term)}
        self.followers: dict[int, Counter[int]] = defaultdict(Counter)
        for term in filter(is_pair, counts):
            previous, token = divmod(term - TOKEN_STRIDE, TOKEN_STRIDE)
            if token not in special:
                self.followers[previous][token] = counts[term]
        ordinary = Counter({token: n for token, n in self.tokens.items() if token not in special})
        self.mean_length = ordinary.total() / rows
        others = ordinary.copy()
        for followers in self.followers.values():
            others.subtract(followers)
        self.others = list((+others or ordinary).elements())

    def walk(self, token: int, length: int, random: Random) -> Iterator[int]:
        """Yield `length` random token ids that continue from `token`, by the counts of pairs."""
        for _ in range(length):
            followers = self.followers[token]
            if random.random() * self.tokens.get(token, 1) < followers.total():
                [token] = random.choices(list(followers), list(followers.values()))
            else:
                token = random.choice(self.others)
            yield token


def draw_texts(
    source: TorchScorer, counts: Counts, rows: int, count: int, random: Random
) -> list[Text]:
    """Generate texts that resemble one label's training rows.

    Args:
        source: The model, for its tokenizer and its window.
        counts: The label's counts of tokens and pairs.
        rows: How many rows those came from, which gives the mean length.
        count: How many texts to generate.
        random: The source of randomness.
    """
    tokenizer = source.tokenizer
    special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    chain = MarkovChain(counts, rows, special)
    opening = tokenizer("a")["input_ids"][0]
    sides = 2 if source.task.has_pairs else 1
    usual = min(chain.mean_length, source.model.config.max_tokens) / sides

    def text() -> str:
        """Generate one random text from a label's counts, about as long as its training texts."""
        length = max(round(random.gauss(usual, usual**0.5)), 1)
        ids = list(chain.walk(opening if opening in special else -1, length, random))
        return str(tokenizer.decode(ids)).replace(str(tokenizer.unk_token), UNKNOWN_WORD)

    return [from_halves([text() for _ in range(sides)]) for _ in range(count * bool(chain.others))]


def make_rehearsal(job: UpdateJob, count: int, recipe: Recipe, file: Path) -> Rehearsal | None:
    """Generate about `count` rehearsal rows, and return them with the source's scores for them.

    The labels have the same proportions as in the source's training rows.

    Args:
        job: The update.
        count: How many rows to draw.
        recipe: Gives the seed.
        file: Where the rows are stored. Its name is part of the seed.

    Returns:
        `None` for a model without counts.
    """
    source = job.source
    task = job.source.task
    model = job.source.model
    if model.config.has_rare_terms:  # It would know the rows by terms that any update drops.
        model = working_copy(model)
        drop_rare_terms(model)
    random = Random(recipe.loop.seed + text_identity(file.name))
    old_rows = old_rows_by_label(source).clip(min=1)
    texts: list[Text] = []
    labels = []
    for name, counts in table_counts(TorchScorer(model, source.tokenizer), with_pairs=True).items():
        label = task.labels.index(name)
        share = old_rows[label] / old_rows.sum()
        drawn = draw_texts(source, counts, old_rows[label], round(share * count), random)
        texts += drawn
        labels += [label] * len(drawn)
    if not texts:
        return None
    truth = np.eye(len(task.labels), dtype=bool)[labels]
    named = zip(texts, map(task.label_of, truth), strict=True)
    stored = store_rows(named, file, task.has_pairs, task.kind)
    identities = list(map(text_identity, texts))
    rows = tokenize_rows(
        with_groups(stored, identities, identities), source.tokenizer, model.config
    )
    [rows] = with_lower_states(model, [rows], recipe, file.parent)

    outputs = run_model(model, rows, ["scores", "outlier_score"])
    new_labels = ((0, 0), (0, len(job.new_names)))
    scores = np.pad(job.renamed_source.combined(outputs.scores.double().numpy()), new_labels)
    predicted = job.task.answers(scores, np.zeros(len(rows))).predicted
    if task.kind.is_exclusive:
        truth = np.pad(job.changes.combined(truth, np.logical_or), new_labels)
    else:  # A row that was drawn for one label has its companions' terms too.
        truth = predicted
    rows = rows.remove_columns("labels").add_column("labels", task.kind.targets(truth).tolist())
    return Rehearsal(rows, truth, scores, predicted, outputs.outlier_score.double().numpy())


def rehearsal_to_fit(job: UpdateJob, recipe: Recipe, file: Path) -> Rehearsal | None:
    """Generate the rehearsal rows that protect the old labels in an update without training.

    They are as many as the model scores in about a second, or in six if labels are added or merged.
    They are stored in `file`. A model without counts gives `None`.
    """
    count = affordable_rows(job, SECONDS_FOR_LABELS if job.changes_labels else 1)
    return make_rehearsal(job, count, recipe, file)

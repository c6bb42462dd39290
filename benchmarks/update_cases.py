"""The updates by which `update_ablation.py` judges a design, run in memory on cached features.

The encoder runs once for each text. Nothing here reads a test row.
"""

import dataclasses
import random
from collections import Counter
from pathlib import Path

import numpy as np
from public_sets import as_rows, read, some_of_each
from trained_models import held_out_labels, spare_and_rest

from hf_agn.data.identity import text_identity
from hf_agn.data.stored_rows import store_rows, with_groups
from hf_agn.inference.backends.pytorch import TorchScorer, load_saved
from hf_agn.models.encoder import encoder_of
from hf_agn.options import UpdateOptions
from hf_agn.task import SINGLE_LABEL
from hf_agn.task.baseline import UNFAMILIAR
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.tokenization.model_outputs import run_model
from hf_agn.training import familiarity
from hf_agn.training.calibration import held_out_answers, held_out_parts
from hf_agn.training.corpus import Corpus
from hf_agn.training.setup.frozen_layers import with_lower_states
from hf_agn.training.update import adjusting, rehearsal
from hf_agn.training.update.job import UpdateJob
from hf_agn.training.update.label_changes import label_changes
from hf_agn.training.update.own_recipe import own_recipe

GIVEN_ROWS = 30  # The most of a new label. Its other training rows are scored.
SCORED_ROWS = 40


class Cases:
    """One model, trained without some labels, and the rows to update and to score it with."""

    def __init__(self, folder: Path, data: Path, scratch: Path) -> None:
        self.source = load_saved(folder)
        self.folder = folder
        self.scratch = scratch
        self.files = 0
        self.rehearsals = {}
        if (encoder := encoder_of(self.source.model)) is not None:
            encoder.freeze_below(0)
        self.new = held_out_labels(data)
        spare, seen = spare_and_rest(data)
        self.spare = [row for row in spare if row[1] not in self.new]
        self.seen = [row for row in seen if row[1] not in self.new]
        unseen = as_rows([row for row in spare + seen if row[1] in self.new])
        scored = list(zip(*some_of_each(unseen, SCORED_ROWS, 0), strict=True))
        self.pool = as_rows([row for row in zip(*unseen, strict=True) if row not in scored])
        scored += zip(*read(data, "validation"), strict=True)
        self.truth = np.array([label for _, label in scored])
        self.is_old = ~np.isin(self.truth, self.new)
        self.scored = self.cached(scored)
        self.spare_answers = self.answers(self.source, self.cached(self.spare))
        self.before = self.answers(self.source, self.scored)

    def stored(self, rows: list):
        """Write `(text, label)` rows to a new file, each in a group of its own."""
        self.files += 1
        identities = [text_identity(text) for text, _ in rows]
        stored = store_rows(rows, self.scratch / f"{self.files}.arrow", False, SINGLE_LABEL)
        return with_groups(stored, identities, identities)

    def recipe(self, seed: int):
        """Return the source's recipe with this seed."""
        return own_recipe(self.folder, self.source.model.config, {"seed": seed}, "auto")

    def cached(self, rows: list):
        """Tokenize the rows' texts, and cache the encoder's output for them."""
        source = self.source
        stored = self.stored([(text, source.task.labels[0]) for text, _ in rows])
        tokenized = tokenize_rows(stored, source.tokenizer, source.model.config)
        return with_lower_states(source.model, [tokenized], self.recipe(0), self.scratch)[0]

    def answers(self, scorer: TorchScorer, rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each cached row's predicted label, score and familiarity."""
        found = held_out_answers(scorer.model, held_out_parts(scorer.model, rows))
        labels = np.array(scorer.task.labels)[found.scores.argmax(1)]
        return labels, found.confidence, found.familiarity

    def updated(self, source: TorchScorer, rows: list, seed: int, **options) -> TorchScorer:
        """Return a model that is adjusted to the rows. `options` are those of `update`."""
        changes = label_changes(source.task, UpdateOptions("", "", "", **options))
        task = dataclasses.replace(source.task, labels=(*changes.kept, *changes.descriptions))
        stored = self.stored(rows or self.spare[:1])
        nothing = stored.select([])
        job = UpdateJob(source, changes, Corpus(stored if rows else nothing, nothing, None, task))
        recipe = self.recipe(seed)
        self.files += 1
        key = source, seed, job.task.labels
        if key not in self.rehearsals:
            file = self.scratch / f"{self.files}.arrow"
            self.rehearsals[key] = rehearsal.rehearsal_to_fit(job, recipe, file)
        old = self.rehearsals[key] if source is self.source else self.rehearsals.pop(key)
        model = adjusting.adjusted(job, old, recipe, self.scratch, force=False)
        if job.new_names:
            after = run_model(model, old.rows, ["outlier_score"]).outlier_score
            familiarity.carry_familiarity(model.config, old.outlier_score, after.double().numpy())
        return TorchScorer(model, source.tokenizer)

    def gain(self, labels: np.ndarray) -> float:
        """Return the points of accuracy that the old labels gain with these predictions."""
        was, now = ((side == self.truth)[self.is_old].mean() for side in (self.before[0], labels))
        return 100 * (now - was)

    def corrected(self, rows: list, seed: int) -> dict[str, float]:
        """Update with the rows, and return the gain and the percentage of them learnt."""
        model = self.updated(self.source, rows, seed)
        labels = self.answers(model, self.cached(rows))[0]
        learnt = 100 * as_rows(rows).accuracy(labels)
        return {"gain": self.gain(self.answers(model, self.scored)[0]), "learnt": learnt}

    def mistakes(self, seed: int) -> dict[str, float]:
        """Update with ten rows that the model gets wrong."""
        answered = zip(self.spare, self.spare_answers[0], strict=True)
        wrong = [row for row, label in answered if label != row[1]]
        return self.corrected(random.Random(seed).sample(wrong, 10), seed)

    def relabelled(self, seed: int) -> dict[str, float]:
        """Update with ten training rows under other labels."""
        draw = random.Random(seed)
        labels = self.source.task.labels
        rows = [
            (text, draw.choice([name for name in labels if name != label]))
            for text, label in draw.sample(self.seen, 10)
        ]
        return self.corrected(rows, seed)

    def one_label(self, seed: int) -> dict[str, float]:
        """Update with up to 200 rows of one label."""
        common = Counter(label for _, label in self.spare).most_common()[seed][0]
        rows = [row for row in self.spare + self.seen if row[1] == common][:200]
        model = self.updated(self.source, rows, seed)
        return {"gain": self.gain(self.answers(model, self.scored)[0])}

    def weeks(self, seed: int) -> dict[str, float]:
        """Update three times, with the rows that the model was least sure of."""
        hardest = [self.spare[row] for row in np.argsort(self.spare_answers[1])[:150]]
        random.Random(seed).shuffle(hardest)
        model = self.source
        for week in range(3):
            model = self.updated(model, hardest[50 * week : 50 * week + 50], seed)
        labels, _, familiarity = self.answers(model, self.scored)
        more = 100 * ((familiarity < UNFAMILIAR).astype(int) - (self.before[2] < UNFAMILIAR))
        return {
            "gain": self.gain(labels),
            "ordinary": more[self.is_old].mean(),
            "unseen": more[~self.is_old].mean(),
        }

    def new_labels(self, each: int, seed: int) -> dict[str, float]:
        """Add the held-out labels with `each` rows apiece, and measure old and new labels."""
        rows = list(zip(*some_of_each(self.pool, each, seed), strict=True))
        model = self.updated(self.source, rows, seed, add_label=self.new)
        labels, scores, familiarity = self.answers(model, self.scored)
        is_right = labels == self.truth
        is_new = np.isin(labels, self.new)
        return {
            "gain": self.gain(labels),
            "recall": 100 * is_right[~self.is_old].mean(),
            "unfamiliar": 100 * (familiarity < UNFAMILIAR)[~self.is_old].mean(),
            "ordinary": 100 * (familiarity < UNFAMILIAR)[self.is_old].mean()
            - 100 * (self.before[2] < UNFAMILIAR)[self.is_old].mean(),
            "too sure": 100 * (scores - is_right)[is_new].sum() / max(is_new.sum(), 1),
            "surest mistake": 100 * scores[is_new & ~is_right].max(initial=0),
        }

    def names(self, seed: int) -> dict[str, float]:
        return self.new_labels(0, seed)

    def three_rows(self, seed: int) -> dict[str, float]:
        return self.new_labels(3, seed)

    def thirty_rows(self, seed: int) -> dict[str, float]:
        return self.new_labels(GIVEN_ROWS, seed)

    def merge(self, seed: int) -> dict[str, float]:
        """Merge labels at random. The gain is over the source's answers under the merged names."""
        labels = random.Random(seed).sample(self.source.task.labels, len(self.source.task.labels))
        pairs = max(len(labels) // 8, 1)
        names = dict(zip(labels[:pairs], labels[pairs:], strict=False))
        model = self.updated(self.source, [], seed, rename=names)
        renamed = np.vectorize(lambda label: names.get(label, label))
        was = renamed(self.before[0]) == renamed(self.truth)
        now = self.answers(model, self.scored)[0] == renamed(self.truth)
        return {"gain": 100 * (now[self.is_old].mean() - was[self.is_old].mean())}

"""Parsing `--rename` and `--add-label`, and applying them to a task and its scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hf_agn.data.labels import LabelSet, label_key
from hf_agn.errors import InputError, listing
from hf_agn.inference.predictor import Scorer, TokenCounts
from hf_agn.options import Assignments, UpdateOptions, assigned_pairs
from hf_agn.task import BLANK, Answers, Task, Text, shown
from hf_agn.task.baseline import Baseline
from hf_agn.task.policy import Policy


@dataclass(frozen=True)
class LabelChanges:
    """The labels that an update renames, merges or adds.

    `kept` holds the old labels under their new names, and `columns` each old label's index in it.
    """

    kept: tuple[str, ...]
    columns: np.ndarray
    renamed: dict[str, str]  # by old name
    descriptions: dict[str, str]  # of the added labels

    @property
    def merges(self) -> bool:
        """Whether several old labels become one."""
        return len(self.kept) < len(self.columns)

    @property
    def spellings(self) -> dict[str, str]:
        """A map from renamed labels' old names, normalised, to their new ones, for reading rows.

        An old name that now belongs to another label is left out.
        """
        taken = set(map(label_key, [*self.kept, *self.descriptions]))
        found = {label_key(old): new for old, new in self.renamed.items()}
        return {old: new for old, new in found.items() if old not in taken}

    def combined(self, values: np.ndarray, how: np.ufunc = np.add) -> np.ndarray:
        """Reduce `[..., old labels]` to `[..., kept labels]`, joining merged labels with `how`.

        No value may be negative.
        """
        found = np.zeros((len(self.kept), *values.shape[-2::-1]), values.dtype)
        how.at(found, self.columns, values.T)
        return found.T

    def _by_new_name(self, shares: dict[str, float] | None) -> dict[str, float] | None:
        """Return a share for each of some labels under the new names, the lowest of merged ones."""
        falling = sorted((shares or {}).items(), key=lambda item: -item[1])
        return {self.renamed.get(name, name): share for name, share in falling} or None

    def _policy(self, task: Task) -> Policy | None:
        """Return the policy under the new names. Merged labels get the safest thresholds."""
        if task.policy is None:
            return None
        flag_from = self._by_new_name(task.policy.flag_from)
        policy = replace(
            task.policy, flag_from=flag_from, recall=self._by_new_name(task.policy.recall)
        )
        if policy.per_label is None:
            return policy
        own = np.array([policy.per_label.get(name, np.inf) for name in task.labels])
        strictest = zip(self.kept, self.combined(own, np.maximum).tolist(), strict=True)
        return replace(policy, per_label={name: x for name, x in strictest if x < np.inf})

    def _baseline(self, task: Task) -> Baseline | None:
        """Return the task's drift baseline under the new names, adding up merged labels' rows."""
        if task.baseline is None:
            return None
        answers = Counter[str]()
        for name, rows in task.baseline.answers.items():
            answers[self.renamed.get(name, name)] += rows
        capped = {name: min(rows, task.baseline.rows) for name, rows in answers.items()}
        return replace(task.baseline, answers=capped)

    def applied_to(self, task: Task) -> Task:
        """Return the task with its labels renamed and merged, but none added."""
        thresholds = task.thresholds
        if thresholds:
            thresholds = tuple(self.combined(np.array(thresholds), np.maximum).tolist())
        none_label = task.none_label
        if none_label in self.renamed:
            none_label = self.renamed[none_label]
            if none_label in task.labels and none_label not in self.renamed:
                none_label = None  # It was merged into a real label.
        policy = self._policy(task)
        return replace(
            task,
            labels=self.kept,
            thresholds=thresholds,
            none_label=none_label,
            policy=policy,
            baseline=self._baseline(task),
            label_order=tuple(self.renamed.get(name, name) for name in task.label_order),
        )


class Renamed:
    """A scorer that answers under the new names, with merged labels' scores joined."""

    is_instant = False
    was_mended = False

    def __init__(self, scorer: Scorer, changes: LabelChanges) -> None:
        self.scorer = scorer
        self.changes = changes
        self.task = changes.applied_to(scorer.task)
        self.token_limits = scorer.token_limits
        self.cleaner = scorer.cleaner

    def features(self, texts: list[Text]) -> np.ndarray | None:
        """Return the source's features for each text."""
        return self.scorer.features(texts)

    def token_logits(self, text: Text) -> None:
        """Return `None`, since an update explains nothing."""
        return None

    def token_counts(self) -> TokenCounts:
        """Return how often each token occurred in the source's training rows."""
        return self.scorer.token_counts()

    def combined(self, scores: np.ndarray) -> np.ndarray:
        """Turn `[texts, old labels]` scores into `[texts, kept labels]`, joining merged labels.

        A merged label gets the sum of their scores, or for multi-label the highest.
        """
        return self.changes.combined(scores, self.task.kind.merge_scores)

    def answer(self, texts: list[Text]) -> Answers:
        """Return the source's answers under the new names."""
        found = self.scorer.answer(texts)
        answers = self.task.answers(self.combined(found.scores), found.lengths)
        return answers._replace(familiarity=found.familiarity)


def _renames(labels: Sequence[str], assignments: Assignments) -> dict[str, str]:
    """Check `--rename` against the model's labels, and return the new names by old name."""
    known = LabelSet(labels)
    renamed = dict[str, str]()
    for spelling, new in assigned_pairs(assignments, labels):
        old = known.name_of(spelling)
        if old not in labels and label_key(old) == shown(BLANK):
            old = BLANK
        if old not in labels:
            own = listing(map(shown, labels))
            raise InputError(f'--rename: the model has no label "{spelling}". Its own are: {own}.')
        if not new:
            raise InputError(f'--rename: "{spelling}" needs a new name, as in "{spelling}=NEW".')
        if label_key(new) == shown(BLANK) and BLANK in labels:
            new = BLANK
        if renamed.setdefault(old, new) != new:
            raise InputError(f'--rename: "{spelling}" is given two new names. Give one.')
    # A new name that is another spelling of a label's merges with that label.
    staying = [name for name in labels if name not in renamed]
    final = LabelSet([*staying, *renamed.values()])
    return {old: final.name_of(label_key(new)) for old, new in renamed.items()}


def label_changes(task: Task, options: UpdateOptions) -> LabelChanges:
    """Check `--rename` and `--add-label` against a model's task, and return what they ask for."""
    renamed = _renames(task.labels, options.rename)
    names = [renamed.get(name, name) for name in task.labels]
    staying = set(task.labels).difference(renamed)
    # A label that another is merged into keeps its own place.
    in_order = (
        new
        for old, new in zip(task.labels, names, strict=True)
        if old in staying or new not in staying
    )
    places = {name: place for place, name in enumerate(dict.fromkeys(in_order))}
    if len(places) < 2 <= len(names) and task.kind.is_exclusive:
        raise InputError("--rename would leave only one label, and a model needs two or more.")
    taken = set(map(label_key, places))
    descriptions = {}
    for name, description in assigned_pairs(options.add_label, ()):
        if not name.strip():
            raise InputError('--add-label needs a name, as in "refunds=Asks for money back".')
        if label_key(name) in taken:
            raise InputError(f'--add-label: there is a label "{name.strip()}" already.')
        taken.add(label_key(name))
        descriptions[name.strip()] = description
    columns = np.array([places[name] for name in names])
    return LabelChanges(tuple(places), columns, renamed, descriptions)

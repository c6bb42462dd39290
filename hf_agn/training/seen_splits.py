"""Marking the validation and test rows that an existing model was trained on."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from hf_agn.data.stored_rows import read_rows
from hf_agn.evaluation.overlap.row_sample import RowSample
from hf_agn.evaluation.overlap.seen_rows import UNKNOWN, Finding, has_seen
from hf_agn.explaining.label_counts import label_counts
from hf_agn.inference.backends.cascade import Cascade
from hf_agn.inference.predictor import Scorer
from hf_agn.training.corpus import Corpus

logger = logging.getLogger(__name__)


def _findings(
    corpus: Corpus, scorer: Scorer, renamed: Mapping[str, str] | None = None
) -> dict[str, Finding]:
    """Return whether the scorer's model was trained on the validation rows, and on the test rows.

    Each split's finding is "seen", "unseen" or "unknown". `renamed` gives the new name of each of
    the model's labels that has one.
    """
    found = {}
    for split, rows in corpus.held_out().items():
        cut = corpus.cut if split == "validation" else None
        found[split] = has_seen(scorer, RowSample.of(read_rows(rows)), renamed, cut)
    return found


def with_seen_splits(corpus: Corpus, source: Scorer, renamed: Mapping[str, str]) -> Corpus:
    """Return the corpus, with any held-out split that the source model was trained on marked.

    Such a split gets a warning, since its scores flatter the model, and gives no threshold.

    Args:
        corpus: The update's rows.
        source: The model that is updated.
        renamed: The new name of each label that the update renames.
    """
    overlap = dict(corpus.overlap)
    trained_on = set(corpus.trained_on)
    for split, found in _findings(corpus, source, renamed).items():
        if found.is_seen:
            logger.warning(
                f"The model was trained on the {split} rows, which flatters their scores. Give "
                f"--{split} rows that it has not seen."
            )
            overlap[split] = max(overlap.get(split, 0), found.overlap or 0)
            trained_on.add(split)
    return replace(corpus, overlap=overlap, trained_on=frozenset(trained_on))


def _may_be_own_data(corpus: Corpus, teacher: Scorer) -> bool:
    """Return whether the teacher may have been trained on the corpus's training rows.

    If the teacher has no counts to check them against, the result is `True`, since `distill` is
    usually given the teacher's training data.
    """
    if corpus.cut is not None and teacher.task.data_set(corpus.cut["digest"]) is not None:
        return True
    found = has_seen(teacher, RowSample.of(read_rows(corpus.train)))
    if found == UNKNOWN:
        return not label_counts(teacher.teacher if isinstance(teacher, Cascade) else teacher)
    return found.is_seen


def without_seen_scores(corpus: Corpus, teacher: Scorer) -> Corpus:
    """Return the corpus, with held-out splits that the teacher may have seen marked not to score.

    A teacher passes what it has memorised on to its student, so rows that it was trained on can
    measure neither model. Each such split gets a warning.
    """
    unscored = set()
    for split, found in _findings(corpus, teacher).items():
        is_doubtful = found == UNKNOWN and split == "validation" and corpus.was_split
        if found.is_seen or (is_doubtful and _may_be_own_data(corpus, teacher)):
            logger.warning(
                f"The teacher {'was' if found.is_seen else 'may have been'} trained on the {split} "
                "rows, so they cannot measure it or the student. For figures, give "
                f"--{split} rows that it has not seen."
            )
            unscored.add(split)
    return replace(corpus, unscored=frozenset(unscored))

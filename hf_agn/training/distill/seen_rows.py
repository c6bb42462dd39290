"""Telling that a teacher was trained on some rows: from its record, or else from its counts."""

import logging

from hf_agn.data.stored_rows import read_rows
from hf_agn.evaluation.seen_rows import looks_trained_on
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.predictor import Scorer
from hf_agn.task import BY_TIME
from hf_agn.training.corpus import Corpus

logger = logging.getLogger(__name__)


def _may_have_seen(teacher: Scorer, corpus: Corpus, split: str) -> bool:
    if split in corpus.trained_on:
        return corpus.trained_on[split]
    if isinstance(teacher, TorchScorer) and teacher.model.term_statistics is not None:
        return looks_trained_on(teacher, read_rows(corpus.held_out()[split]))
    # Nothing can be checked. Rows cut from what is probably the teacher's own data are safe only
    # if it has always made the same cut.
    cuts = {(known["seed"], known["validation_share"]) for known in teacher.task.data_sets}
    made_the_same_cut = len(cuts) == 1 and min(cuts)[1] > 0 and min(cuts)[0] != BY_TIME
    return split == "validation" and corpus.was_split and not made_the_same_cut


def splits_seen_by(teacher: Scorer, corpus: Corpus) -> frozenset[str]:
    """The splits that the teacher may have trained on. It passes them on to the student."""
    seen = [split for split in corpus.held_out() if _may_have_seen(teacher, corpus, split)]
    for split in seen:
        logger.warning(
            f"The teacher may have been trained on the {split} rows, so they cannot measure it or "
            f"the student. For figures, give --{split} rows that it has not seen."
        )
    return frozenset(seen)

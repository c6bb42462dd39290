"""Whether an updated model got worse at the labels that it had before."""

import logging
from collections import Counter

from hf_agn.errors import listing
from hf_agn.evaluation.predictions import Predictions

logger = logging.getLogger(__name__)


def _right_by_label(predictions: Predictions, known: int) -> Counter[str]:
    """Rows of the first `known` labels in which the answer, as far as those go, was right."""
    right = Counter[str]()
    for answer, truth in zip(predictions.predicted, predictions.references, strict=True):
        old_answer, old_truth = ([i for i in side if i < known] for side in (answer, truth))
        if old_answer == old_truth:
            right.update(predictions.label_names[label] for label in old_truth)
    return right


def worse_labels(before: Predictions, after: Predictions, known: int) -> list[str]:
    """Warn if the old labels together have fewer right rows, and name those that lost some."""
    if not any(label < known for truth in before.references for label in truth):
        logger.warning(
            "No validation row has one of the old labels, so they were not checked. To check them, "
            "give --validation."
        )
    earlier, now = _right_by_label(before, known), _right_by_label(after, known)
    if now.total() >= earlier.total():
        return []
    worse = [label for label, _ in (earlier - now).most_common()]
    logger.warning(
        f"The old labels got worse: {now.total():,} of their validation rows are right, where "
        f"{earlier.total():,} were. These lost rows: {listing(worse)}. Add rows of them."
    )
    return worse

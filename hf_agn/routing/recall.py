"""Choosing the scores from which a text is flagged, so that few texts of a label are missed."""

import math
from collections.abc import Sequence

import numpy as np

from hf_agn.data.labels import LabelSet
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.bounds import ALPHA, most_errors, rows_needed
from hf_agn.evaluation.predictions import Predictions
from hf_agn.options import Assignments, assigned_pairs
from hf_agn.task import BLANK, shown
from hf_agn.task.numbers import parse_number

# A threshold lies this share below a row's score, so that rounding on another machine keeps that
# row flagged. Set by hand, above the differences between back ends.
MARGIN = 1e-4


def asked_recalls(assignments: Assignments, labels: Sequence[str]) -> dict[str, float]:
    """Check `--recall LABEL=SHARE` against a model's labels, and return the shares by label."""
    recalls: dict[str, float] = {}
    for spelling, written in assigned_pairs(assignments, labels):
        name = LabelSet(labels).name_of(BLANK if spelling == shown(BLANK) else spelling)
        share = parse_number(written)
        if share is None or not 0 < share < 1:
            raise InputError(
                "--recall takes a label and a fraction under 1, such as fraud=0.95, not "
                f'"{spelling}{"=" if written else ""}{written}".'
            )
        if name not in labels:
            raise InputError(
                f'--recall: the model has no label "{spelling}". Its own are: '
                f"{listing(map(shown, labels))}."
            )
        if recalls.setdefault(name, share) != share:
            raise InputError(f'--recall: "{spelling}" is given two shares. Give one.')
    return recalls


def _too_few(name: str, recall: float, rows: int) -> InputError:
    """Return the error for a label with too few `rows` to show a recall, and what they could."""
    best = math.floor(100 * ALPHA ** (1 / rows)) / 100 if rows else 0
    lower = f"Pass --recall {shown(name)}={best:g}, or give" if best else "Give"
    return InputError(
        f'These rows cannot show a recall of {100 * recall:g}% for "{shown(name)}", so nothing was '
        f"written. It takes at least {rows_needed(1 - recall):,} different texts with that label, "
        f"and they have {rows:,}. {lower} more rows."
    )


def lowest_flagged_score(predictions: Predictions, name: str, recall: float) -> float:
    """Return the highest score from which flagging a label is shown to keep its `recall`.

    It misses as many of the label's rows as an exact binomial test allows. Misses only grow with
    the threshold, so testing many needs no correction.

    Args:
        predictions: Answers to rows that the model was not trained on, with that label's scores.
        name: The label.
        recall: The share of its texts that must be flagged.
    """
    distinct = predictions.deduplicated()
    scores = np.sort(np.array(distinct.watched_scores[name])[distinct.has_label(name)])
    misses = most_errors(len(scores), 1 - recall)
    if misses is None:
        raise _too_few(name, recall, len(scores))
    return float(scores[misses] * (1 - MARGIN))

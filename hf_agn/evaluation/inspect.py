"""The verb that looks at data."""

import logging
from typing import Any

from hf_agn.data.columns import ColumnRequest, Columns
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet, names_in
from hf_agn.data.sources import Data, find_splits, pick_split
from hf_agn.data.table import Label, Text, halves

logger = logging.getLogger(__name__)


def _suspects(
    rows: LabelledRows, kept: list[tuple[int, Text, Label]], labels: LabelSet
) -> list[dict[str, Any]]:
    from hf_agn.data.splits import find_units
    from hf_agn.evaluation.suspects import rank_suspects

    named = [list(names_in(labels.named(label))) for _, _, label in kept]
    units = find_units(rows.identities, rows.groups)
    ranked = rank_suspects([text for _, text, _ in kept], named, units, rows.multi_label)
    return [
        {
            "line": kept[row][0],
            **dict(zip(("text", "text_pair"), halves(kept[row][1]), strict=False)),
            "label": named[row] if rows.multi_label else named[row][0],
            "suggested": likelier if rows.multi_label else likelier[0],
            "disagreement": margin,
        }
        for row, likelier, margin in ranked
    ]


def inspect(
    data: Data,
    *,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    group_column: str | None = None,
    multi_label: bool = False,
    keep_label_spellings: bool = False,
    suspects: bool = False,
) -> dict[str, Any]:
    """Show how the training rows were understood: columns, labels, lengths and duplicates.

    `suspects` adds the rows whose label disagrees with the rest of the data, the worst first.

    Example:
        >>> hf_agn.inspect("tickets.csv", suspects=True)["suspects"][:10]
    """
    request = ColumnRequest.from_flags(
        text_column, text_pair_column, label_column, group_column, multi_label
    )
    rows = LabelledRows(pick_split(find_splits(data), "train"), request, keep_empty_texts=False)
    kept = [(rows.number, text, label) for text, label in rows if suspects]
    labels = rows.label_set(keep_label_spellings)
    if obstacle := rows.obstacle_to_training(labels):
        logger.warning(obstacle)
    if not suspects:
        return rows.summary(labels)
    return rows.summary(labels) | {"suspects": [] if obstacle else _suspects(rows, kept, labels)}

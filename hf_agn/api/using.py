"""The verbs that read data or use a finished model."""

import logging
import os
from typing import TYPE_CHECKING, Any

from hf_agn.tables.columns import ColumnRequest, Columns
from hf_agn.tables.labelled import LabelledRows
from hf_agn.tables.labels import LabelSet
from hf_agn.tables.sources import Data, find_splits, pick_split

if TYPE_CHECKING:
    from hf_agn.serving.predictor import Predictor

logger = logging.getLogger(__name__)

Location = str | os.PathLike[str]


def load(model: Location) -> "Predictor":
    """Open a saved folder or a Hub id for prediction.

    Example:
        >>> hf_agn.load("ticket-model").predict(["My card was charged twice"])
    """
    from hf_agn.serving.torch_predictor import load_saved

    return load_saved(model)


def evaluate(
    model: Location,
    data: Data,
    *,
    split: str | None = None,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
) -> dict[str, Any]:
    """Score a saved model on labelled rows: by default the test split, where there are several.

    Example:
        >>> hf_agn.evaluate("ticket-model", "new-tickets.csv")["macro_f1"]
    """
    opener = pick_split(find_splits(data), *([split] if split else ["test", "validation", "train"]))
    predictor = load(model)
    asked = ColumnRequest.from_flags(text_column, text_pair_column, label_column)
    rows = LabelledRows(opener, predictor.column_request(asked=asked), keep_empty_texts=True)

    from hf_agn.evaluation.scoring import score_rows

    metrics = score_rows(predictor, rows)
    predictor.report_cut_texts()
    return metrics


def inspect(
    data: Data,
    *,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    group_column: str | None = None,
    multi_label: bool = False,
    keep_label_spellings: bool = False,
) -> dict[str, Any]:
    """Show how the training rows were understood: columns, labels, lengths and duplicates.

    Example:
        >>> hf_agn.inspect("tickets.csv")["labels"]
    """
    request = ColumnRequest.from_flags(
        text_column, text_pair_column, label_column, group_column, multi_label
    )
    rows = LabelledRows(pick_split(find_splits(data), "train"), request, keep_empty_texts=False)
    for _ in rows:
        pass
    labels = LabelSet.from_spellings(rows.spellings, keep_label_spellings)
    if obstacle := rows.obstacle_to_training(labels):
        logger.warning(obstacle)
    return rows.summary(labels)

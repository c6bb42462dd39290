"""The verbs that use a finished model."""

import os
from typing import TYPE_CHECKING, Any

from hf_agn.data.columns import ColumnRequest, Columns
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.sources import Data, Opener, find_splits, pick_split
from hf_agn.hub.provenance import short_name

if TYPE_CHECKING:
    from hf_agn.inference.predictor import Predictor

Location = str | os.PathLike[str]


def load(model: Location, *, revision: str | None = None) -> "Predictor":
    """Open a saved or exported folder, or a Hub id, for prediction.

    `revision` is a branch, tag or commit of a model on the Hub.

    Example:
        >>> hf_agn.load("ticket-model").predict(["My card was charged twice"])
    """
    from hf_agn.inference.loading import load_any

    return load_any(model, revision)


def labelled_rows(predictor: "Predictor", opener: Opener, asked: ColumnRequest) -> LabelledRows:
    """Rows to score a model on, read as its training rows were unless columns are asked for."""
    return LabelledRows(opener, predictor.column_request(asked=asked), keep_empty_texts=True)


def evaluate(
    model: Location,
    data: Data,
    *,
    split: str | None = None,
    text_column: Columns = None,
    text_pair_column: str | None = None,
    label_column: Columns = None,
    report: Location | None = None,
    revision: str | None = None,
) -> dict[str, Any]:
    """Score a model on labelled rows: by default the test split, where there are several.

    `report` is an HTML file to write, with the metrics, plots and the model's worst mistakes.

    Example:
        >>> hf_agn.evaluate("ticket-model", "new-tickets.csv")["macro_f1"]
    """
    from hf_agn.evaluation.predictions import caveats_of, score_rows
    from hf_agn.evaluation.report import score_and_report
    from hf_agn.explaining.rendering import page_at

    opener = pick_split(find_splits(data), *([split] if split else ["test", "validation", "train"]))
    page = None if report is None else page_at(report)
    predictor = load(model, revision=revision)
    asked = ColumnRequest.from_flags(text_column, text_pair_column, label_column)
    rows = labelled_rows(predictor, opener, asked)
    if page is not None:
        return score_and_report(predictor, rows, page, short_name(model), short_name(data))
    metrics = score_rows(predictor, rows) | caveats_of(predictor, rows)
    predictor.report_cut_texts()
    return metrics

"""The `evaluate` command: scoring a model on a file of labelled rows."""

import logging
from collections import Counter, defaultdict
from dataclasses import replace

from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.dates import as_months
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet, label_key
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.errors import InputError
from hf_agn.evaluation.measures import compute_metrics
from hf_agn.evaluation.measures.accuracy import part_metrics
from hf_agn.evaluation.measures.confidence import without_thresholds
from hf_agn.evaluation.overlap.seen_rows import has_seen, trained_on_message
from hf_agn.evaluation.predictions import Predictions, predict_rows
from hf_agn.evaluation.reporting.distinctive_words import WordTally
from hf_agn.evaluation.reporting.report import write_evaluation_report
from hf_agn.explaining.rendering import page_at
from hf_agn.inference.loading import load_scorer
from hf_agn.options import EvaluateOptions, verb
from hf_agn.results import Metrics, PartMetrics
from hf_agn.task import Task
from hf_agn.utils.local_paths import short_name

logger = logging.getLogger(__name__)

# The most values of a `--by` column that are scored apart. Set by hand, to keep the table readable.
MAX_GROUPS = 200


def open_labelled_rows(options: object, task: Task, opener: Opener) -> LabelledRows:
    """Open rows to score a model on, read as its training rows were unless `options` name columns.

    Args:
        options: A command's options, of which those about columns are used.
        task: The model's task.
        opener: Opens the table.
    """
    request = ColumnRequest.from_options(options).for_task(task)
    return LabelledRows(opener, request, keep_empty_texts=True)


def with_none_label(task: Task, name: str | None) -> Task:
    """Return the task with `name` as its out-of-scope label, whose rows should be turned away.

    The model need not have that label. Without a name, the task is returned as it is.
    """
    if name is None:
        return task
    name = LabelSet(task.labels).name_of(name)
    if task.none_label not in (None, name):
        raise InputError(
            f'The model\'s none label is "{task.none_label}", not "{name}". Leave out --none-label.'
        )
    return replace(task, none_label=name)


def _by_column(
    rows: LabelledRows, predictions: Predictions, date_order: str | None
) -> dict[str, PartMetrics]:
    """Return the metrics for each value of the `--by` column. Dates are grouped by month.

    Args:
        rows: The rows after they have been read, with that column's values.
        predictions: The model's answers to them.
        date_order: The `--date-order` option, for dates that can be read in two ways.
    """
    place = f'The column "{rows.extra_column}" of {rows.table.name}'
    values = as_months(rows.noted, date_order, place)
    spellings = Counter(values)
    names = {label_key(value): value for value, _ in reversed(spellings.most_common())}
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"{place} has {len(names):,} different values, too many to score each. Give --by a "
            f"column with at most {MAX_GROUPS}, or with dates."
        )
    parts = defaultdict(list)
    for row, value in enumerate(values):
        parts[names[label_key(value)] or "(blank)"].append(row)
    return {name: part_metrics(predictions.select(own)) for name, own in sorted(parts.items())}


@verb(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Metrics:
    """Score a model on labelled rows, and return the metrics.

    Example:
        >>> hf_agn.evaluate("ticket-model", "new-tickets.csv")["macro_f1"]
    """
    wanted = [options.split] if options.split else ["test", "validation", "train"]
    opener = pick_split(find_splits(options.data, options.encoding), *wanted)
    page = None if options.report is None else page_at(options.report)
    scorer = load_scorer(options.model, options.revision, device=options.device)
    task = scorer.task.with_thresholds(options.min_confidence, options.min_familiarity)
    task = with_none_label(task, options.none_label)
    rows = open_labelled_rows(options, task, opener)

    words = WordTally(scorer.task.labels)
    predictions = predict_rows(scorer, rows if page is None else words.watch(rows), task)
    scorer.token_limits.report(predictions.lengths)
    metrics = compute_metrics(predictions)
    metrics["left_out"] = rows.left_out.total()
    if rows.extra_column:
        metrics["by"] = _by_column(rows, predictions, options.date_order)
    found = has_seen(scorer, predictions.sample)
    metrics["overlap"] = found.overlap
    if found.is_seen:
        logger.warning(trained_on_message("The model", rows.table.name, found, predictions.sample))
        metrics |= without_thresholds()

    if page is not None:
        title = f"{short_name(options.model)} on {short_name(options.data)}"
        write_evaluation_report(page, title, scorer, predictions, metrics, words, rows)
    return metrics

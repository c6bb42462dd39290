"""Sentences about the metrics, shared by the terminal, the report and the model card."""

import math

from hf_agn.errors import listing
from hf_agn.results import CascadeResult, Metrics, PartMetrics, RecallMetrics
from hf_agn.task import shown


def with_interval(metrics: Metrics | CascadeResult | PartMetrics) -> str:
    """Format the accuracy, with its 95% interval where the metrics have one."""
    accuracy = f"{metrics['accuracy']:.1%}"
    if "accuracy_interval" not in metrics:
        return accuracy
    low, high = metrics["accuracy_interval"]
    return f"{accuracy} (95% interval {low:.1%} to {high:.1%})"


def rows_were(count: int) -> str:
    """Return "1 row was" or "N rows were"."""
    return "1 row was" if count == 1 else f"{count:,} rows were"


def caveats(metrics: Metrics) -> list[str]:
    """Return a sentence for each thing that the metrics leave out, or that inflates them."""
    found = []
    if labels := metrics.get("unmeasured_labels"):
        found.append(
            f"These labels are not measured, since no row has them: {listing(map(shown, labels))}."
        )
    if rows := metrics.get("left_out"):
        found.append(f"{rows_were(rows)} left out.")
    if rows := metrics.get("copies"):
        found.append(
            f"The intervals and thresholds rest on {metrics['rows'] - rows:,} different rows of "
            f"the {metrics['rows']:,}, since copies count once."
        )
    if metrics.get("trained_on"):
        found.append("The model was trained on these rows, so it will do worse on new ones.")
    if rows := metrics.get("overlap"):
        found.append(
            f"{rows:,} of the {metrics['rows']:,} rows overlap with the training rows, which "
            "flatters the figures."
        )
    return found


def format_threshold(confidence: float) -> str:
    """Format a threshold for `--min-confidence`, rounded down so that it keeps the same rows.

    Rounding may let a very few more rows through.
    """
    digits = 4 if confidence < 0.99 else 7
    return f"{math.floor(confidence * 10**digits) / 10**digits:.{digits}f}"


def threshold_advice(metrics: Metrics) -> list[str]:
    """Return a sentence of advice for each target accuracy, such as 95%.

    It names the confidence threshold above which predictions are that accurate, or says why the
    rows show none.
    """
    found = []
    for target, point in metrics["for_accuracy"].items():
        needed = metrics["rows_needed"][target]
        if point is not None:
            threshold = format_threshold(point["min_confidence"])
            way = f"--min-confidence {threshold} answers {point['answered']:.1%} of the rows"
        elif metrics.get("trained_on"):
            way = "rows that the model was trained on can show no threshold"
        elif metrics["rows"] - metrics.get("copies", 0) < needed:
            way = f"it takes at least {needed:,} rows to show it"
        else:
            way = "these rows show no threshold that would hold"
        found.append(f"For {float(target):.0%} accuracy: {way}.")
    return found


def policy_figures(metrics: Metrics) -> list[str]:
    """Return sentences on the share of rows that are not marked `unsure`, and their accuracy.

    Where they apply, others cover the rows given only a parent label, and the out-of-scope rows.
    The list is empty for a model that never abstains.
    """
    found = []
    if (accuracy := metrics.get("answered_accuracy")) is not None:
        found.append(f"{metrics['answered']:.1%} of the rows are answered, {accuracy:.1%} correct.")
    elif "answered" in metrics:
        found.append("No row is answered.")
    if (accuracy := metrics.get("parent_accuracy")) is not None:
        found.append(f"{metrics['parent_answered']:.1%} more get a parent, {accuracy:.1%} correct.")
    if rows := metrics.get("none_rows"):
        found.append(
            f"Of the {rows:,} rows that fit no label, {metrics['none_turned_away']:.1%} are unsure."
        )
    return [*found, *recall_figures(metrics.get("recall", {}))]


def recall_figures(by_label: dict[str, RecallMetrics]) -> list[str]:
    """Return a sentence for each label that must not be missed, on how many rows are flagged."""
    sentences = []
    for name, found in by_label.items():
        sentence = f'{found["flagged"]:.1%} of the rows are flagged for "{shown(name)}"'
        if found["recall"] is not None:
            sentence += f", among them {found['recall']:.1%} of the {found['rows']:,} that have it"
        sentences.append(f"{sentence}.")
    return sentences


def ordinal_figures(metrics: Metrics) -> list[str]:
    """Return a sentence with the metrics of ordered labels, or none if they have no order."""
    if "mean_error" not in metrics:
        return []
    kappa = "" if metrics["kappa"] is None else f", weighted kappa {metrics['kappa']:.3f}"
    return [
        f"Mean error {metrics['mean_error']:.2f}, {metrics['within_one']:.1%} within one "
        f"level{kappa}."
    ]


def level_figures(metrics: Metrics) -> list[str]:
    """Return a sentence on the accuracy at each level of nested labels but the deepest.

    At level 1, `cards > lost` counts as correct for `cards > stolen`.
    """
    levels = enumerate(metrics.get("levels", [])[:-1], start=1)
    return [f"At level {n} of the labels, accuracy is {with_interval(at)}." for n, at in levels]

"""What has to be said beside a figure, in the terminal, the report and the card alike."""

from hf_agn.errors import listing
from hf_agn.results import CascadeResult, Metrics


def with_interval(metrics: Metrics | CascadeResult) -> str:
    """The accuracy, with its 95% interval where the metrics have one."""
    accuracy = f"{metrics['accuracy']:.1%}"
    if "accuracy_interval" not in metrics:
        return accuracy
    low, high = metrics["accuracy_interval"]
    return f"{accuracy} (95% interval {low:.1%} to {high:.1%})"


def rows_were(count: int) -> str:
    return "1 row was" if count == 1 else f"{count:,} rows were"


def caveats(metrics: Metrics) -> list[str]:
    """A sentence for each thing that the figures do not cover, or that flatters them."""
    found = []
    if labels := metrics.get("unmeasured_labels"):
        found.append(f"These labels are not measured, since no row has them: {listing(labels)}.")
    if rows := metrics.get("left_out"):
        found.append(f"{rows_were(rows)} left out.")
    if rows := metrics.get("overlap"):
        found.append(
            f"{rows:,} of the {metrics['rows']:,} rows overlap with the training rows, which "
            "flatters the figures."
        )
    return found

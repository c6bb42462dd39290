"""`hf-agn inspect`: print the columns, labels and sizes that were found in the data."""

import hf_agn
from hf_agn.cli.terminal import print_result, print_table
from hf_agn.options import InspectOptions, as_names
from hf_agn.results import DataSummary, HelpfulColumn, Suspect
from hf_agn.task import names_in
from hf_agn.utils.escaping import printable

# Both set by hand, to fit a screen.
SUSPECTS_SHOWN = 20
CHARACTERS_SHOWN = 200


def _print_suspects(suspects: list[Suspect]) -> None:
    """Print the first rows whose label may be wrong, each with a likelier label."""
    if not suspects:
        print("\nNo row's label disagrees with the other rows.")
        return
    rest = " --json lists them all." if len(suspects) > SUSPECTS_SHOWN else ""
    print(f"\nRows whose label disagrees with the other rows: {len(suspects):,}.{rest}\n")
    for found in suspects[:SUSPECTS_SHOWN]:
        label = " + ".join(names_in(found["label"])) or "nothing"
        likelier = " + ".join(names_in(found["suggested"])) or "nothing"
        text = " | ".join(filter(None, [found["text"], found.get("text_pair")]))
        shown = text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]}..."
        print(printable(f"line {found['line']}: labelled {label}, looks like {likelier}"))
        print(f"    {printable(shown)}")


def _print_helpful(columns: list[HelpfulColumn]) -> None:
    """Print the columns that would help as features, and warn of those that may cheat."""
    print("\nThese columns help a simple classifier. Give one with --feature-column NAME.\n")
    rows = (
        [
            found["column"],
            f"{100 * found['gain']:+.1f}",
            "nearly decides the label: is it filled in later?" if found["decides_label"] else "",
        ]
        for found in columns
    )
    print_table(["column", "points of accuracy", "caution"], rows, prose="caution")


def _show(summary: DataSummary) -> None:
    """Print the chosen columns, the row counts, a table of the labels, and any suspect rows."""
    text = summary["text_column"]
    words = summary["words"]
    total = summary["rows"]
    label_heading = "labels" if summary.get("multi_label") else "label"
    facts = {
        "columns": ", ".join(summary["columns"]),
        "text": text if isinstance(text, str) else " + ".join(text),
        "paired with": summary.get("text_pair_column"),
        "features": ", ".join(summary.get("feature_columns", ())) or None,
        label_heading: ", ".join(as_names(summary["label_column"])) or "none",
        "groups": f"{summary['groups']:,}" if "groups" in summary else None,
        "rows": f"{total:,}",
        "left out": f"{summary['left_out']:,}" if summary["left_out"] else None,
        "words": f"{words['min']:,} to {words['max']:,} in a text, median {words['median']:,}",
        "duplicates": f"{summary['duplicates']:,}",
    }
    for name, fact in facts.items():
        if fact is not None:
            print(f"{name:<12}{printable(fact)}")
    labels = summary["labels"].items()
    rows = ([label, f"{count:,}", f"{count / total:.1%}"] for label, count in labels)
    if labels:
        print()
        print_table(["label", "rows", "share"], rows)
    if "helpful_columns" in summary:
        _print_helpful(summary["helpful_columns"])
    if "suspects" in summary:
        _print_suspects(summary["suspects"])


def run(options: InspectOptions, as_json: bool) -> None:
    """Show how the training data was understood."""
    print_result(hf_agn.inspect(**vars(options)), as_json, _show)

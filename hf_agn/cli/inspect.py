"""`hf-agn inspect`."""

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, print_table, printable


def inspect(
    data: options.Data,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    keep_label_spellings: options.KeepLabelSpellings = False,
    json: options.Json = False,
) -> None:
    """Show how the training data was understood."""
    summary = api.inspect(
        data,
        text_column=text_column,
        label_column=label_column,
        keep_label_spellings=keep_label_spellings,
    )
    if json:
        print_json(summary)
        return
    text, words, total = summary["text_column"], summary["words"], summary["rows"]
    facts = {
        "columns": ", ".join(summary["columns"]),
        "text": text if isinstance(text, str) else " + ".join(text),
        "label": summary["label_column"],
        "rows": f"{total:,}, and {summary['left_out']:,} left out",
        "words": f"{words['min']:,} to {words['max']:,} in a text, median {words['median']:,}",
        "duplicates": f"{summary['duplicates']:,}",
    }
    for name, fact in facts.items():
        print(f"{name:<12}{printable(fact)}")
    print()
    labels = summary["labels"].items()
    rows = ([label, f"{count:,}", f"{count / total:.1%}"] for label, count in labels)
    print_table(["label", "rows", "share"], rows)

"""`hf-agn inspect`."""

from typing import Annotated, Any

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, print_table, printable
from hf_agn.data.labels import names_in

SUSPECTS_SHOWN, CHARACTERS_SHOWN = 20, 200


def _print_suspects(suspects: list[dict[str, Any]]) -> None:
    if not suspects:
        print("\nNo row's label disagrees with the other rows.")
        return
    rest = " --json lists them all." * (len(suspects) > SUSPECTS_SHOWN)
    print(f"\nRows whose label disagrees with the other rows: {len(suspects):,}.{rest}\n")
    for found in suspects[:SUSPECTS_SHOWN]:
        label, likelier = (
            " + ".join(names_in(found[k])) or "nothing" for k in ("label", "suggested")
        )
        text = " | ".join(found[key] for key in ("text", "text_pair") if key in found)
        print(printable(f"line {found['line']}: labelled {label}, looks like {likelier}"))
        print(f"    {printable(text[:CHARACTERS_SHOWN])}{'...' * (len(text) > CHARACTERS_SHOWN)}")


def inspect(
    data: options.Data,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    multi_label: options.MultiLabel = False,
    keep_label_spellings: options.KeepLabelSpellings = False,
    suspects: Annotated[
        bool, typer.Option("--suspects", help="Rank the rows whose label may be wrong.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Show how the training data was understood."""
    summary = api.inspect(
        data,
        text_column=text_column,
        text_pair_column=text_pair_column,
        label_column=label_column,
        group_column=group_column,
        multi_label=multi_label,
        keep_label_spellings=keep_label_spellings,
        suspects=suspects,
    )
    if json:
        print_json(summary)
        return
    text, words, total = summary["text_column"], summary["words"], summary["rows"]
    facts = {
        "columns": ", ".join(summary["columns"]),
        "text": text if isinstance(text, str) else " + ".join(text),
        "paired with": summary.get("text_pair_column"),
        "labels" if summary.get("multi_label") else "label": (
            label if isinstance(label := summary["label_column"], str) else ", ".join(label)
        ),
        "groups": f"{summary['groups']:,}" if "groups" in summary else None,
        "rows": f"{total:,}, and {summary['left_out']:,} left out",
        "words": f"{words['min']:,} to {words['max']:,} in a text, median {words['median']:,}",
        "duplicates": f"{summary['duplicates']:,}",
    }
    for name, fact in facts.items():
        if fact is not None:
            print(f"{name:<12}{printable(fact)}")
    print()
    labels = summary["labels"].items()
    rows = ([label, f"{count:,}", f"{count / total:.1%}"] for label, count in labels)
    print_table(["label", "rows", "share"], rows)
    if suspects:
        _print_suspects(summary["suspects"])

"""`hf-agn explain`."""

from typing import Annotated, Any

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, print_table, printable, report
from hf_agn.escaping import visible

WORDS_LISTED = 15
# From the faintest that is shown to the strongest, in the terminal's 256 colours.
FOR, AGAINST = (153, 117, 75), (223, 216, 209)


def _style(strength: float) -> str:
    shade = min(int(abs(strength) * 3.5 - 0.5), 2)
    colours = FOR if strength > 0 else AGAINST
    return f"black on color({colours[shade]})" if abs(strength) > 0.1 else ""


def _print(explanation: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.text import Text

    from hf_agn.explaining.rendering import commonest_counts, pieces, strongest

    print(f"{printable(explanation['label'])}\t{explanation['score']:.4f}\n")
    scale, line = strongest(explanation), Text()
    for text, word in pieces(explanation):
        line.append(visible(text), _style(word["contribution"] / scale) if word else "")
    Console().print(line, end="\n\n")
    words = sorted(explanation["words"], key=lambda word: -abs(word["contribution"]))
    rows = []
    for word in words[:WORDS_LISTED]:
        rows.append({"word": word["word"], "contribution": f"{word['contribution']:+.2f}"})
        if "counts" in word:
            rows[-1]["valve open"] = "" if word["valve"] is None else f"{word['valve']:.0%}"
            rows[-1]["counts"] = commonest_counts(word)
    if rows:
        print_table(list(rows[0]), (list(row.values()) for row in rows), prose="counts")
    if "pyramid" in explanation:
        beliefs = (f"{belief:.0%}" for belief in explanation["pyramid"]["level_beliefs"])
        print(f"\nBelief in each level, from single tokens up: {', '.join(beliefs)}")


def explain(
    model: options.Model,
    text: Annotated[list[str], typer.Option(help="A text to explain. May be repeated.")],
    text_pair: options.TextPairs = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="Explain this label, not the answer.")
    ] = None,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write a page, with the figures.")
    ] = None,
    revision: options.Revision = None,
    json: options.Json = False,
) -> None:
    """Show which words drove an answer."""
    from hf_agn.explaining.rendering import page_at, write_page

    options.check_pairs(text, text_pair)
    page = None if html is None else page_at(html)
    texts = list(zip(text, text_pair, strict=True)) if text_pair else text
    explanations = api.load(model, revision=revision).explain(texts, label)
    for index, explanation in enumerate(explanations):
        if index and not json:
            print()
        print_json(explanation) if json else _print(explanation)
    if page is not None:
        write_page("explanations.html", page, explanations=explanations)
        report(f"Wrote {html}.")

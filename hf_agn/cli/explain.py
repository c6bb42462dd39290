"""`hf-agn explain`: print a text with its words coloured by their contribution."""

from rich.console import Console
from rich.text import Text

import hf_agn
from hf_agn.cli.terminal import print_result, print_table, report
from hf_agn.explaining.rendering import commonest_counts, pieces, strongest
from hf_agn.options import ExplainOptions
from hf_agn.results import Explanation
from hf_agn.task import shown
from hf_agn.utils.escaping import printable, visible

WORDS_LISTED = 15  # Set by hand, to fit a screen.
# From the faintest that is shown to the strongest, in the terminal's 256 colours.
SUPPORTING_COLOURS = (153, 117, 75)
OPPOSING_COLOURS = (223, 216, 209)


def _style(strength: float) -> str:
    """Return the rich style of a word: blue if it supports the label, orange if it opposes it.

    Args:
        strength: The word's contribution divided by the text's largest, from -1 to 1.
    """
    # Set by hand: no colour up to 0.1, and then three bands of about equal width.
    shade = min(int(abs(strength) * 3.5 - 0.5), 2)
    colours = SUPPORTING_COLOURS if strength > 0 else OPPOSING_COLOURS
    return f"black on color({colours[shade]})" if abs(strength) > 0.1 else ""


def _show(explanation: Explanation) -> None:
    """Print the label, the coloured text, and a table of the words that contributed most."""
    print(f"{printable(shown(explanation['label']))}\t{explanation['score']:.4f}\n")
    if answer := explanation.get("answer"):
        name = printable(shown(answer["label"]))
        print(f"The likeliest label is {name}, at {answer['score']:.4f}.\n")
    scale = strongest(explanation)
    line = Text()
    for text, word in pieces(explanation):
        line.append(visible(text), _style(word["contribution"] / scale) if word else "")
    Console().print(line, end="\n\n")
    words = sorted(explanation["words"], key=lambda word: -abs(word["contribution"]))
    rows = []
    for word in words[:WORDS_LISTED]:
        about = "about " if "is_estimate" in word else ""
        rows.append({"word": word["word"], "contribution": f"{about}{word['contribution']:+.2f}"})
        if "counts" in word:
            rows[-1]["valve open"] = "" if word["valve"] is None else f"{word['valve']:.0%}"
            rows[-1]["counts by label"] = commonest_counts(word)
    if rows:
        print_table(list(rows[0]), (list(row.values()) for row in rows), prose="counts by label")
    if "pyramid" in explanation:
        beliefs = (f"{belief:.0%}" for belief in explanation["pyramid"]["level_beliefs"])
        print(f"\nWeight of each pyramid level, from single tokens up: {', '.join(beliefs)}")


def run(options: ExplainOptions, as_json: bool) -> None:
    """Show which words drove an answer."""
    for index, explanation in enumerate(hf_agn.explain(**vars(options))):
        if index and not as_json:
            print()
        print_result(explanation, as_json, _show)
    if options.html is not None:
        report(f"Wrote {options.html}.")

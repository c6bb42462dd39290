"""`hf-agn explain`."""

from rich.console import Console
from rich.text import Text

import hf_agn
from hf_agn.cli.terminal import print_result, print_table, report
from hf_agn.explaining.rendering import commonest_counts, pieces, strongest
from hf_agn.options import ExplainOptions
from hf_agn.results import Explanation
from hf_agn.utils.escaping import printable, visible

WORDS_LISTED = 15
# From the faintest that is shown to the strongest, in the terminal's 256 colours.
FOR, AGAINST = (153, 117, 75), (223, 216, 209)


def _style(strength: float) -> str:
    shade = min(int(abs(strength) * 3.5 - 0.5), 2)
    colours = FOR if strength > 0 else AGAINST
    return f"black on color({colours[shade]})" if abs(strength) > 0.1 else ""


def _print(explanation: Explanation) -> None:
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


def run(options: ExplainOptions, as_json: bool) -> None:
    """Show which words drove an answer."""
    for index, explanation in enumerate(hf_agn.explain(**vars(options))):
        if index and not as_json:
            print()
        print_result(explanation, as_json, _print)
    if options.html is not None:
        report(f"Wrote {options.html}.")

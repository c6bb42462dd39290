"""`hf-agn drift`: print how new texts differ from a model's validation rows."""

import hf_agn
from hf_agn.cli.terminal import print_result, print_table
from hf_agn.inference.language import unreadable_message
from hf_agn.options import DriftOptions
from hf_agn.results import DriftResult
from hf_agn.task import shown

SIGNS = {
    "familiarity": "they are less familiar to it",
    "labels": "its predicted labels have different shares",
    "terms": "many contain new words",
    "language": "some are in another language",
}


def _show(result: DriftResult) -> None:
    """Print the changed label shares, the new words, and whether the texts have drifted."""
    if changed := result["changed_labels"]:
        rows = (
            [shown(name), f"{c['usual']:.1%}", f"{c['now']:.1%}"] for name, c in changed.items()
        )
        print_table(["predicted label", "usual share", "now"], rows)
        print()
    if result["new_terms"]:
        terms = zip(result["new_terms"], result["new_term_rows"], strict=True)
        print_table(["new word", "texts"], ([word, f"{count:,}"] for word, count in terms))
        print()
    if (share := result["unfamiliar_share"]) is not None:
        usual = result["usual_unfamiliar_share"]
        print(f"{share:.1%} of the texts are unfamiliar, where {usual:.1%} is usual.")
    if result["drifted"]:
        signs = ", and ".join(SIGNS[sign] for sign in result["signs"])
        print(f"These {result['rows']:,} texts differ from what the model knows: {signs}.")
        advice = "`hf-agn review --unlabelled` chooses the ones that are most worth labelling."
        print(unreadable_message(result["foreign_share"]) if result["foreign_share"] else advice)
    else:
        print(f"These {result['rows']:,} texts show no clear change.")


def run(options: DriftOptions, as_json: bool) -> None:
    """Tell whether new texts differ from what a model knows."""
    print_result(hf_agn.drift(**vars(options)), as_json, _show)

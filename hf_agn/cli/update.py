"""`hf-agn update`: teach a copy of a model, and print what changed."""

import hf_agn
from hf_agn.cli.terminal import figures, print_result, print_scores
from hf_agn.options import UpdateOptions
from hf_agn.results import UpdateResult
from hf_agn.task import shown
from hf_agn.utils.escaping import printable

METHODS = {
    "adjusted": "Its counts and last layers were adjusted. The rest of the network is unchanged.",
    "fine-tuned": "Its network was fine-tuned.",
    "counted": "Only its counts changed.",
    "copied": "Its scores are the same as the original model's.",
}


def _print_old_labels(result: UpdateResult) -> None:
    """Print the accuracy, before and after an update, on the labels that the model already had.

    Nothing is printed if it would repeat the figures for all the validation rows.
    """
    found = result["old_labels"]
    if found is None:
        print("The old labels were not measured. To check them, give --validation.")
        return
    are_made_up = found["measured_on"] == "made-up rows"
    if not are_made_up and result["before"] and result["before"]["rows"] == found["rows"]:
        return
    print(
        f"Accuracy on the old labels, on {found['rows']:,} {found['measured_on']}: "
        f"{found['before']:.1%} before, {found['after']:.1%} after."
    )
    if are_made_up:
        print("  Those rows are generated from the counts. For real figures, give --validation.")


def _show(result: UpdateResult) -> None:
    """Print the metrics before and after, the changes to the labels, and the method used."""
    print_scores(result)
    if result["before"]:
        print(f"Validation before the update: {figures(result['before'])}")
    if result["method"] != "copied":
        _print_old_labels(result)
    if result["learnt"] is not None:
        print(f"Of the rows that you gave, {result['learnt']:.0%} are now classified correctly.")
    for old, new in result["renamed"].items():
        print(f"Renamed: {printable(shown(old))} is now {printable(new)}")
    if result["new_labels"]:
        print(f"New labels: {printable(', '.join(map(shown, result['new_labels'])))}")
    more = ""
    if rows := result["training"]["rows"]:
        more = f", with {rows:,} more {'row' if rows == 1 else 'rows'}"
    print(f"Wrote {printable(result['output'])}{more}. {METHODS[result['method']]}")


def run(options: UpdateOptions, as_json: bool) -> None:
    """Teach a copy of a model new rows or labels, without harm to the old ones."""
    print_result(hf_agn.update(**vars(options)), as_json, _show)

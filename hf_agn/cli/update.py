"""`hf-agn update`: teach a copy of a model, and print what changed."""

import hf_agn
from hf_agn.cli.terminal import figures, print_result, print_scores
from hf_agn.options import UpdateOptions
from hf_agn.results import UpdateResult
from hf_agn.task import shown
from hf_agn.utils.escaping import printable

METHODS = {
    "adjusted": "Its counts and last layers were adjusted, and its network is as it was.",
    "fine-tuned": "Its network was trained further.",
    "counted": "Only its counts changed.",
    "copied": "It scores as the source does.",
}


def _old_labels(result: UpdateResult) -> str:
    """Return a sentence on the old labels' accuracy before and after the update."""
    found = result["old_labels"]
    if found is None:
        return "The old labels were not measured. To check them, give --validation."
    line = (
        f"The old labels, on {found['rows']:,} {found['measured_on']}: {found['before']:.1%} right "
        f"before, and {found['after']:.1%} after."
    )
    if found["measured_on"] == "made-up rows":
        line += "\n  Those are drawn from the counts. For real figures, give --validation."
    return line


def _show(result: UpdateResult) -> None:
    """Print the metrics before and after, the changes to the labels, and the method used."""
    print_scores(result)
    if result["before"]:
        print(f"Validation before the update: {figures(result['before'])}")
    if result["method"] != "copied":
        print(_old_labels(result))
    if result["learnt"] is not None:
        print(f"Of the given rows themselves, {result['learnt']:.0%} now get their label.")
    for old, new in result["renamed"].items():
        print(f"Renamed: {printable(shown(old))} is now {printable(new)}")
    if result["new_labels"]:
        print(f"New labels: {printable(', '.join(map(shown, result['new_labels'])))}")
    rows = result["training"]["rows"]
    more = f", with {rows:,} more {'row' if rows == 1 else 'rows'}" if rows else ""
    print(f"Wrote {printable(result['output'])}{more}. {METHODS[result['method']]}")


def run(options: UpdateOptions, as_json: bool) -> None:
    """Teach a copy of a model new rows or labels, without harm to the old ones."""
    print_result(hf_agn.update(**vars(options)), as_json, _show)

"""`hf-agn update`."""

import hf_agn
from hf_agn.cli.terminal import figures, print_result, print_scores
from hf_agn.escaping import printable
from hf_agn.options import UpdateOptions
from hf_agn.results import UpdateResult


def _show(result: UpdateResult) -> None:
    print_scores(result)
    if result["before"]:
        print(f"Validation before the update: {figures(result['before'])}")
    if result["new_labels"]:
        print(f"New labels: {printable(', '.join(result['new_labels']))}")
    print(f"Wrote {printable(result['output'])}, with {result['training']['rows']:,} more rows.")


def run(options: UpdateOptions, as_json: bool) -> None:
    """Teach a copy of a model new rows, or new labels."""
    print_result(hf_agn.update(**vars(options)), as_json, _show)

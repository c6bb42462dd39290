"""`hf-agn distill`: train a student, and print its metrics beside the teacher's."""

import hf_agn
from hf_agn.cli.early_checks import check_paths
from hf_agn.cli.terminal import figures, print_result, print_scores
from hf_agn.options import DistillOptions
from hf_agn.results import DistillResult
from hf_agn.utils.escaping import printable


def _show(result: DistillResult) -> None:
    """Print the student's metrics, the teacher's, and the command that exports the student."""
    print_scores(result)
    teacher = result["teacher"]
    if metrics := teacher["test"] or teacher["validation"]:
        split = "test" if teacher["test"] else "validation"
        print(f"The teacher, on the {split} rows: {figures(metrics)}")
    print(f"\nTo serve it fastest: hf-agn export {printable(result['output'])} --int8 --output DIR")


def run(options: DistillOptions, as_json: bool) -> None:
    """Train a small, fast model on a large one's scores."""
    check_paths(options)
    print_result(hf_agn.distill(**vars(options)), as_json, _show)

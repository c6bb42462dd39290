"""`hf-agn upgrade`: save an older model in the current format."""

import hf_agn
from hf_agn.cli.terminal import print_result
from hf_agn.options import UpgradeOptions
from hf_agn.results import UpgradeResult
from hf_agn.utils.escaping import printable


def _show(result: UpgradeResult) -> None:
    """Print where the model was written, and whether its cleaning patterns were fixed."""
    fixed = ", with its e-mail cleaning fixed" if result["mended_cleaning"] else ""
    print(f"Wrote {printable(result['output'])}{fixed}.")


def run(options: UpgradeOptions, as_json: bool) -> None:
    """Write an older model again, so that the stock pipeline reads it as hf-agn does."""
    print_result(hf_agn.upgrade(**vars(options)), as_json, _show)

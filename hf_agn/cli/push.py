"""`hf-agn push`: upload a model, and print its address."""

import hf_agn
from hf_agn.cli.terminal import print_result
from hf_agn.options import PushOptions
from hf_agn.utils.escaping import printable


def run(options: PushOptions, as_json: bool) -> None:
    """Upload a model to the Hugging Face Hub, privately unless asked."""
    print_result(hf_agn.push(**vars(options)), as_json, lambda done: print(printable(done["url"])))

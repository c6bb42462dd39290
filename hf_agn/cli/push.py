"""`hf-agn push`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, printable


def push(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved model's folder.")],
    repo_id: Annotated[str, typer.Argument(metavar="REPO_ID", help="owner/name on the Hub.")],
    public: options.Public = False,
    private: options.Private = False,
    json: options.Json = False,
) -> None:
    """Upload a model to the Hugging Face Hub, privately unless asked."""
    result = api.push(model, repo_id, public=public, private=private)
    print_json(result) if json else print(printable(result["url"]))

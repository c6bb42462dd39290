"""The arguments and options that several commands share."""

from typing import Annotated, Any

import typer
import yaml

from hf_agn.errors import InputError

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A file, a folder of train.*, validation.* and test.*, or a Hub dataset id.",
    ),
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A saved model's folder or Hub id.")]
TextColumn = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The column of the text. Repeat it to join several."),
]
TextPairColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of the second text of a pair.")
]
LabelColumn = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The column of the label. Repeat it for 0/1 columns."),
]
GroupColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Rows that share its value stay together in every split."),
]
MultiLabel = Annotated[
    bool, typer.Option("--multi-label", help="A row may have several labels, or none.")
]
KeepLabelSpellings = Annotated[
    bool,
    typer.Option("--keep-label-spellings", help="Keep labels apart that differ in case or spaces."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
Private = Annotated[bool, typer.Option("--private", help="Keep the repository private.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def parse_assignment(assignment: str, flag: str) -> tuple[str, Any]:
    """Read `KEY=VALUE`, with the value as it would be written in a recipe."""
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f'{flag} takes KEY=VALUE, such as epsilon=0.1, not "{assignment}".')
    try:
        return key.strip(), yaml.safe_load(value)
    except yaml.YAMLError:
        return key.strip(), value

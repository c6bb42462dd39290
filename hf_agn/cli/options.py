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
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder or Hub id.")]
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
Output = Annotated[str, typer.Option(metavar="DIR", help="The folder to save the model in.")]
Recipe = Annotated[
    str,
    typer.Option(metavar="NAME|FILE", help="default, fast, accurate, paper, student, or YAML."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated."),
]
Seed = Annotated[int | None, typer.Option(help="Decides every random choice.")]
Epochs = Annotated[int | None, typer.Option(help="The most passes over the rows.")]
Validation = Annotated[
    str | None,
    typer.Option(metavar="DATA", help="Rows that choose the epoch. By default, split off."),
]
Test = Annotated[
    str | None, typer.Option(metavar="DATA", help="Rows to score the finished model on.")
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on with an interrupted run, and never give it up.")
]
TextPairs = Annotated[
    list[str] | None, typer.Option(help="The second text of a pair, one for each --text.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")]
Public = Annotated[bool, typer.Option("--public", help="Let anyone download the model.")]
Private = Annotated[bool, typer.Option("--private", help="Keep it private, which is the default.")]
Revision = Annotated[
    str | None, typer.Option(metavar="REF", help="A branch, tag or commit of a model on the Hub.")
]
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


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    return dict(parse_assignment(text, "--set") for text in assignments or ())


def check_pairs(texts: list[str] | None, seconds: list[str] | None) -> None:
    if seconds and len(seconds) != len(texts or ()):
        raise InputError("Give one --text-pair for each --text.")

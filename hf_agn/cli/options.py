"""The arguments and options that several commands share."""

from typing import Annotated

import typer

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
LabelColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of the label.")]
KeepLabelSpellings = Annotated[
    bool,
    typer.Option("--keep-label-spellings", help="Keep labels apart that differ in case or spaces."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

"""`hf-agn predict`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from hf_agn import api
from hf_agn.atomic.outputs import OutputFile
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, printable, report
from hf_agn.data.columns import ColumnRequest, TextColumns, choose_texts
from hf_agn.data.readers.files import open_file
from hf_agn.data.table import Record, Table
from hf_agn.data.writers.files import check_format, write_rows
from hf_agn.errors import InputError


def _line(result: dict[str, Any]) -> str:
    given: Iterable[Any] = zip(result.get("labels", ()), result.get("scores", ()), strict=True)
    if "top" in result or "label" in result:
        given = ((entry["label"], entry["score"]) for entry in result.get("top", [result]))
    cells = [f"{printable(label)}\t{score:.4f}" for label, score in given]
    return "\t".join([*cells, "unsure"] if result.get("unsure") else cells)


def _added_columns(keys: list[str], taken: list[str]) -> dict[str, str]:
    """Name the new columns so that none hides one of the input's own."""
    prefix = "predicted_"
    while any(prefix + key in taken for key in keys):
        prefix = f"new_{prefix}"
    return {key: prefix + key for key in keys}


def _check_source(file: Path | None, text: list[str] | None) -> None:
    if text and file is not None:
        raise InputError("Give either a FILE or --text, not both.")
    if not text and file is None and sys.stdin.isatty():
        raise InputError("There is nothing to classify. Give a FILE, --text, or - to type texts.")
    if file is not None and str(file) != "-" and not file.exists():
        raise InputError(f"There is no file at {file}. To classify a text itself, use --text.")


def _typed_table(text: list[str], text_pair: list[str] | None) -> tuple[Table, TextColumns]:
    columns = {"text": text} | ({"text_pair": text_pair} if text_pair else {})
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    records = (Record(number, cells) for number, cells in enumerate(rows, start=1))
    table = Table.from_records("--text", records, unit="text")
    return table, TextColumns(["text"], "text_pair" if text_pair else None)


def predict(
    model: options.Model,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE|-]", help="A table, or a text on each line. - is a pipe."),
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="A text to classify. May be repeated.")
    ] = None,
    text_pair: options.TextPairs = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the rows and results as CSV, Parquet, xlsx..."),
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Also give the K likeliest labels.")
    ] = None,
    min_confidence: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="SCORE", help="Mark lower scores as unsure."),
    ] = None,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    revision: options.Revision = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Classify texts: one result for each row, in order."""
    from hf_agn.inference.predict_file import predict_table

    _check_source(file, text)
    options.check_pairs(text, text_pair)
    target = None
    if output is not None:
        check_format(output)
        target = OutputFile(output, overwrite, None if text else file or Path("-"))
    predictor = api.load(model, revision=revision)
    if text:
        table, columns = _typed_table(text, text_pair)
    else:
        named = ColumnRequest.from_flags(text_column, text_pair_column)
        request = predictor.column_request(asked=named)
        table = open_file(file or Path("-"), request, plain_lines=True)
        columns = choose_texts(table, request)
        if len(table.columns) > 1:
            report(f"{table.name}: the text is in {str(columns).rstrip(',')}.")
    asked = {"top_k": top_k, "min_confidence": min_confidence}
    chunks = predict_table(predictor, table, columns, **asked)

    if target is None:
        for chunk in chunks:
            for _, result in chunk:
                print_json(result) if json else print(_line(result))
            sys.stdout.flush()
        return
    keys = ["labels", "scores"] if predictor.multi_label else ["label", "score"]
    keys += ["top"] * (top_k is not None)
    added = _added_columns([*keys, *["unsure"] * (min_confidence is not None)], table.columns)
    pairs = (pair for chunk in chunks for pair in chunk)
    with target.staged() as path:
        if json:
            write_rows(path, list(added), (result for _, result in pairs))
        else:
            rows = (row.cells | {added[k]: result[k] for k in added} for row, result in pairs)
            write_rows(path, [*table.columns, *added.values()], rows, table.types)
    report(f"Wrote {output}.")

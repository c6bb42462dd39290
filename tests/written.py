"""Writing small tables in each format, and reading them back as training would."""

import csv
import io
from types import SimpleNamespace

import openpyxl
import pyarrow
import pyarrow.parquet

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.sources import find_splits


def write_csv(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return name


def delimited(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([("text", "label"), *rows])
    return buffer.getvalue()


def parquet(objects):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), buffer)
    return buffer.getvalue()


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    for number, rows in enumerate(sheets, start=1):
        sheet = book.create_sheet(f"sheet {number}")
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def read_rows(data, **flags):
    names = {"text": "text_column", "pair": "text_pair_column", "label": "label_column"}
    names["group"] = "group_column"
    options = SimpleNamespace(**{names.get(key, key): value for key, value in flags.items()})
    return list(
        LabelledRows(find_splits(data)["train"], ColumnRequest.from_options(options), False)
    )


def read_content(folder, content, name="rows.csv", **flags):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_rows(folder / name, **flags)

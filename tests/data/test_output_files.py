"""`predict --output` keeps the input's columns, values and order in every format."""

import csv
import datetime
import io
import os
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from written import workbook

import hf_agn
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.files import open_file
from hf_agn.data.writers import parquet
from hf_agn.data.writers.files import write_rows

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WHEN = datetime.datetime(2024, 3, 1, 12, 30)
TEXTS = ["=SUM(A1)", "where is\r\nmy parcel \x1b[31m", "#N/A", "a_x000D_b"]


def read_back(name):
    records = open_file(Path(name), ColumnRequest()).records
    return [{k: getattr(v, "value", v) for k, v in record.cells.items()} for record in records]


def test_a_workbook_keeps_its_values_and_holds_no_formula(cli, trained):
    rows = [{"id": "007", "sent": WHEN, "text": text, "amount": 1.5} for text in TEXTS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "in.parquet")

    assert cli("predict", trained(), "in.parquet", "--output", "out.xlsx").status == 0

    results = hf_agn.load(trained()).predict(TEXTS)
    assert read_back("out.xlsx") == [
        row | {f"predicted_{key}": pytest.approx(value) for key, value in found.items()}
        for row, found in zip(rows, results, strict=True)
    ]
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n", "d"}


def test_parquet_keeps_its_types(cli, trained):
    columns = {"n": pyarrow.array([1, None, 3, 4], "int8"), "text": TEXTS, "sent": [WHEN] * 4}
    source = pyarrow.table(columns | {"none": pyarrow.nulls(4, "float32")})
    pyarrow.parquet.write_table(source, "in.parquet")

    cli("predict", trained(), "in.parquet", "--output", "out.parquet", "--top-k", 2)

    written = pyarrow.parquet.read_table("out.parquet")
    assert written.select(source.column_names).equals(source)
    results = hf_agn.load(trained()).predict(TEXTS, top_k=2)
    assert written["predicted_top"].to_pylist() == [result["top"] for result in results]


def test_a_workbook_and_a_folder_of_texts_can_be_predicted(cli, trained):
    Path("in.xlsx").write_bytes(workbook([["sent", "text"], [WHEN, "refund"], [WHEN, None]]))
    Path("inbox").mkdir()
    for name, text in {"a.txt": "refund\n", "b.txt": ""}.items():
        Path("inbox", name).write_text(text)
    expected = cli("predict", trained(), "--text", "refund", "--text", "").out
    assert (
        cli("predict", trained(), "in.xlsx").out
        == cli("predict", trained(), "inbox").out
        == expected
    )


def test_parquet_takes_a_column_that_appears_or_changes_late(monkeypatch):
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 1)
    rows = [{"a": 1, "b": None, "c": 1}, {"a": 1.5, "b": ["x"], "c": "one", "d": True}]
    write_rows(Path("out.parquet"), ["a", "b", "c"], rows)
    assert read_back("out.parquet") == [{"a": 1, "b": None, "c": "1", "d": None}, rows[1]]


def test_a_text_too_long_for_a_cell_is_refused_and_not_cut(cli, trained):
    outcome = cli("predict", trained(), "--text", "a", "--text", "a" * 40_000, "--output=out.xlsx")
    assert "Row 2 has a text of 40,000 characters" in outcome.err
    assert os.listdir() == []


def test_a_cell_is_measured_in_utf_16_units():
    fitting = "🙂" * 16_383 + "a"
    write_rows(Path("fits.xlsx"), ["text"], [{"text": fitting}])
    assert read_back("fits.xlsx") == [{"text": fitting}]
    with pytest.raises(hf_agn.InputError, match="32,768 characters"):
        write_rows(Path("out.xlsx"), ["text"], [{"text": "🙂" * 16_384}])


CELL = st.text(" ,;|\"'\n\r\\aé中🙂=\x1b", max_size=8).map("x{}".format)


@given(st.lists(st.fixed_dictionaries({"text": CELL, "note": CELL}), min_size=1, max_size=5))
def test_random_rows_read_back_from_every_format(rows):
    for suffix in (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"):
        write_rows(Path(f"out{suffix}"), ["text", "note"], rows)
        assert read_back(f"out{suffix}") == rows


cells = st.text(' ,\t"\r\naé', max_size=4) | st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.tuples(cells, cells), max_size=4), st.integers(1, 2), st.sampled_from(",\t"))
def test_delimited_files_are_those_of_the_csv_module(tmp_path_factory, rows, width, delimiter):
    path = tmp_path_factory.getbasetemp() / ("rows.csv" if delimiter == "," else "rows.tsv")
    columns = ["a", "b"][:width]
    rows = [row[:width] for row in rows]
    expected = io.StringIO()
    write_rows(path, columns, (dict(zip(columns, row, strict=True)) for row in rows))
    csv.writer(expected, delimiter=delimiter).writerows([columns, *rows])
    assert path.read_bytes().decode() == expected.getvalue()

import gzip
import json
from collections import Counter
from datetime import datetime
from functools import partial

import pytest
from datasets import ClassLabel, Dataset
from hypothesis import given
from hypothesis import strategies as st
from written import delimited, parquet, read_content, read_rows, workbook

from hf_agn import InputError
from hf_agn.data.labels import LabelSet
from hf_agn.data.readers import decoding
from hf_agn.data.sources import find_splits

ROWS = [("Café was good, really", "01"), ("NA", "null"), ('say "hi" now', "1"), ("a;b|c", "01")]
CSV = 'text,label\n"Café was good, really",01\nNA,null\n"say ""hi"" now",1\na;b|c,01\n'
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
JSON_LINES = "\n".join(map(json.dumps, OBJECTS))


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


COLUMNS = {"text": [text for text, _ in ROWS], "label": [label for _, label in ROWS]}
SHEET = [("text", "label"), *ROWS]
SAME_ROWS = {
    "plain.csv": CSV,
    "crlf.csv": CSV.replace("\n", "\r\n").rstrip(),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-unmarked.csv": CSV.encode("utf-16-le"),
    "windows.csv": CSV.encode("cp1252"),
    "rows.CSV.gz": gzip.compress(CSV.encode()),
    "semicolons.csv": delimited(ROWS, delimiter=";"),
    "declared.csv": "sep=|\n" + delimited(ROWS, delimiter="|"),
    "quoted.tsv": delimited(ROWS, delimiter="\t"),
    "raw.tsv": "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS),
    "table.txt": CSV,
    "spaced.csv": CSV.replace("text,label", " Text , LABEL "),
    "synonyms.csv": CSV.replace("text,label", "review,sentiment"),
    "titled.csv": "Tickets\nExported on,Monday\n\n" + CSV,
    "gaps.csv": "\n" + CSV.replace("NA,", "\n,\nNA,") + ",,\n",
    "trailing.csv": CSV.replace("\n", ",\n"),
    "joined.csv": CSV.replace("NA,", "text,label\nNA,"),
    "rows.jsonl": JSON_LINES,
    "gaps.jsonl": ("\n" + JSON_LINES.replace("\n", "\r\n\r\n")).encode("utf-8-sig"),
    "lines.json": JSON_LINES,
    "list.json": json.dumps(OBJECTS, indent=2),
    "list.jsonl": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS, "count": 4}),
    "columns.json": json.dumps(COLUMNS),
    "indexed.json": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "keyed.json": json.dumps(dict(enumerate(OBJECTS))),
    "split.json": json.dumps({"columns": list(COLUMNS), "index": [0, 1, 2, 3], "data": ROWS}),
    "rows.parquet": parquet(OBJECTS),
    "rows.parquet.gz": gzip.compress(parquet(OBJECTS)),
    "rows.xlsx": workbook(SHEET),
    "titled.xlsx": workbook([["Tickets"], [], *([None, *row] for row in SHEET), [None] * 3]),
    "second-sheet.xlsx": workbook([["Notes"], ["for March"]], SHEET),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "fasttext.csv": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "labels-last.train": "\n" + "".join(f"{text}\t__label__{label}\r\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", SAME_ROWS)
def test_every_form_gives_the_same_rows(read, name):
    assert read(SAME_ROWS[name], name) == ROWS


def write_folders(folder, rows):
    for number, (text, label) in enumerate(rows):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{number}.txt").write_bytes(f"{text}\n".encode())


def test_a_folder_for_each_label_gives_the_same_rows(tmp_path, caplog):
    for split in ("train", "test"):
        write_folders(tmp_path / split, ROWS)
    (tmp_path / "train" / "01" / ".DS_Store").write_bytes(b"\0\1")
    (tmp_path / "train" / "01" / "scan.pdf").write_bytes(b"%PDF-")
    assert sorted(read_rows(tmp_path)) == sorted(read_rows(tmp_path / "test")) == sorted(ROWS)
    assert set(find_splits(tmp_path)) == {"train", "test"}
    assert "left out 1 of its files" in caplog.text


def test_a_workbooks_numbers_and_dates_become_texts_and_other_sheets_are_named(read, caplog):
    rows = [("text", "label"), (12345, 1.0), (datetime(2024, 1, 2, 3, 4), True), ("a_x000D_b", 0.5)]
    found = read(workbook(rows, [["old"]]), "rows.xlsx")
    assert found == [("12345", "1"), ("2024-01-02 03:04:00", "true"), ("a\rb", "0.5")]
    assert 'reading the sheet "sheet 1", and not sheet 2' in caplog.text


def test_a_parquet_file_from_datasets_gives_its_class_names(tmp_path):
    rows = Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, -1, 0]})
    rows.cast_column("label", ClassLabel(names=["no", "yes"])).to_parquet(tmp_path / "a.parquet")
    assert read_rows(tmp_path / "a.parquet") == [("a", "yes"), ("c", "no")]


CELL = st.text(" ,;|\t\"'\n\\aé中🙂#=", min_size=1, max_size=12).map(lambda text: f"x{text}")
TABLE = st.lists(st.tuples(CELL, st.sampled_from(["a", "NA", "01", "b c"])), min_size=1, max_size=8)


@given(TABLE, st.sampled_from(",;|\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_random_tables_read_back(read, rows, delimiter, encoding):
    if delimiter == "\t":  # A cell with both a tab and a line break could also be two rows.
        rows = [(text.replace("\t", " ") if "\n" in text else text, label) for text, label in rows]
    assert read(delimited(rows, delimiter=delimiter).encode(encoding)) == rows
    lines = (json.dumps({"text": text, "label": label}, ensure_ascii=False) for text, label in rows)
    assert read("\n".join(lines).encode(encoding), "rows.jsonl") == rows


@given(TABLE, st.sampled_from([None, 0, 2]), st.integers(1, 40))
def test_random_json_reads_back_wherever_its_pieces_end(read, monkeypatch, rows, indent, piece):
    monkeypatch.setattr(decoding, "PIECE_SIZE", piece)
    objects = [{"n": -12.5e3, "text": text, "ok": None, "label": label} for text, label in rows]
    for document in (objects, {"version": 12345.5, "tags": [1, 234], "rows": objects}):
        assert read(json.dumps(document, indent=indent, ensure_ascii=False), "rows.json") == rows
    assert read("\n".join(map(json.dumps, objects)), "rows.jsonl") == rows


@given(TABLE)
def test_random_tables_read_back_from_the_other_formats(read, tmp_path_factory, rows):
    assert read(parquet([{"text": t, "label": name} for t, name in rows]), "rows.parquet") == rows
    assert read(workbook([("text", "label"), *rows]), "rows.xlsx") == rows
    write_folders(folder := tmp_path_factory.mktemp("labels"), rows)
    assert sorted(read_rows(folder)) == sorted(rows)
    lines = [(text.replace("\n", " ").strip(), label.replace(" ", "_")) for text, label in rows]
    assert read("\n".join(f"__label__{label} {text}" for text, label in lines), "a.txt") == lines


def test_lone_quotes_in_a_tsv_swallow_no_rows(read, caplog):
    rows = [('"an opening', "a"), ("between", "b"), ('a closing"', "a"), ('"half" quoted', "b")]
    content = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows)
    assert read(content, "rows.tsv") == rows
    assert "lines 2 to 4" in caplog.text


def test_a_guessed_encoding_is_named_even_for_an_accent_on_the_last_line(read, caplog):
    content = "text,label\n" + "plain,a\n" * 5000 + "café,b\n"
    assert read(content.encode("cp1252"))[-1] == ("café", "b")
    assert "is not UTF-8. Reading it as cp125" in caplog.text


def test_a_stray_nul_does_not_make_a_file_binary(read):
    assert read("text,label\npadded\0,a\nplain,b\n") == [("padded\0", "a"), ("plain", "b")]


def test_columns_with_unusual_names_are_found_by_their_content(read):
    lines = (f"{n},queue {n % 2},this is complaint number {n}\n" for n in range(8))
    assert read("id,team,note\n" + "".join(lines))[1] == ("this is complaint number 1", "queue 1")


def test_named_columns_are_joined(read):
    content = "id,Subject,body,queue\n1,Help,It broke,bug\n2,,Pay me,billing\n"
    rows = read(content, text=["subject", "body"], label="queue")
    assert rows == [("Help\nIt broke", "bug"), ("Pay me", "billing")]


def test_rows_without_a_text_or_a_label_are_counted(read, caplog):
    assert read('text,label\n"two\nlines",a\nthree,\n ,b\nfive\n') == [("two\nlines", "a")]
    assert "2 rows with no label, the first at line 4" in caplog.text
    assert "1 row with no text, the first at line 5" in caplog.text


def test_json_values_become_labels_as_typed(read):
    lines = (
        f'{{"text": 7, "label": {value}}}' for value in ("1", "1.0", '"1"', "true", "-1", "0.5")
    )
    assert read("\n".join(lines), "rows.jsonl") == [
        ("7", label) for label in ("1", "1", "1", "true", "-1", "0.5")
    ]


BROKEN = [
    ("rows.csv", "", "is empty"),
    ("rows.jsonl", "\n", "is empty"),
    ("rows.csv", ",,\n,,\n", "is empty"),
    ("rows.csv", "\xa0\n", "is empty"),
    ("rows.csv", "text,label\n", "header but no rows"),
    ("rows.csv", "%PDF-1.7\n", "is a PDF"),
    ("rows.xlsx", workbook(SHEET)[:-200], "not a whole Excel workbook"),
    ("rows.csv", workbook(SHEET), "should end in .xlsx"),
    ("rows.xlsx", workbook([]), "is empty"),
    ("rows.xlsx", workbook(SHEET[:1]), "header but no rows"),
    ("rows.xlsx", workbook([*SHEET, ("a", "b", "c")]), "row 6, has 3 cells"),
    ("rows.json", json.dumps(OBJECTS, indent=1)[:-30], "line 15, is not valid JSON"),
    ("rows.json", json.dumps(OBJECTS) + "[]", "trailing garbage"),
    ("rows.json", json.dumps({"a": OBJECTS, "b": OBJECTS}), "two lists of rows"),
    ("rows.csv", "fine,spam\nbad,ham\nugly,spam\n", "no header"),
    ("rows.csv", "it is late again,a\nwhere is my parcel,b\n", "a header or a row of data"),
    ("rows.csv", "text,label\na,b\nc,d,e\n", "line 3, has 3 cells"),
    ("rows.csv", 'text,label\na,b\n"open,d\ne,f\n', "line 3: a quote is not closed"),
    ("rows.csv", ("text,label\n" + "é,a\n" * 50_000).encode() + b"\xe9,b\n", "not valid utf-8"),
    ("rows.csv.gz", gzip.compress(CSV.encode())[:-12], "cannot be read"),
    ("rows.parquet", "text,label\n", "not a whole Parquet file"),
    ("rows.jsonl", JSON_LINES + '\n{"text": ', "line 5, is not valid JSON"),
    ("rows.jsonl", JSON_LINES + "\n[1, 2]", "line 5, is not a JSON object"),
    ("rows.jsonl", JSON_LINES + "\n" + "[" * 100_000, "nested too deeply"),
    ("rows.jsonl", '{"text": {"a": 1}, "label": "b"}', "not a text"),
    ("rows.jsonl", '{"text": "a", "label": {"b": "c"}}', "not a label or a list"),
    (
        "rows.jsonl",
        '{"text": "a", "label": [0, 1, 0]}\n{"text": "a", "label": [1]}',
        "as many 0s and 1s",
    ),
    ("rows.csv", "subject,body,label\na,b,c\n", r"(?s)subject, body.*text_column="),
    ("rows.csv", "text,text,label\na,b,c\n", r"(?s)text, text \(2\).*text_column="),
    ("rows.csv", "text,topic,intent\na,b,c\n", r"(?s)topic, intent.*label_column="),
    ("rows.csv", "text\nhello, there\n", 'no column named "label"'),
    ("rows.csv", "id,label\n1,a\n2,b\n", 'no column named "text"'),
    ("rows.csv", bytes(range(256)), "binary file"),
    ("rows.csv", "text,label\na,\n", "No row"),
]


@pytest.mark.parametrize(("name", "content", "message"), BROKEN, ids=[b[2] for b in BROKEN])
def test_a_broken_file_is_named_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content, name)
    assert name in str(caught.value)


def test_spellings_merge_under_the_commonest(caplog):
    spellings = Counter({"spam ": 1, "Spam": 5, "spam": 2, "1": 3, "1.0": 1, "01": 1})
    labels = LabelSet.from_spellings(spellings)
    assert labels.names == ["01", "1", "Spam"]
    assert [labels.name_of(name) for name in ("SPAM", "1.00", "01")] == ["Spam", "1", "01"]
    assert "--keep-label-spellings" in caplog.text
    apart = LabelSet.from_spellings(spellings, keep_apart=True)
    assert sorted(map(apart.name_of, spellings)) == apart.names == sorted(spellings)


def test_numbers_as_labels_are_in_numeric_order():
    assert LabelSet.from_spellings(Counter(["10", "-1", "2"])).names == ["-1", "2", "10"]


def test_a_folders_splits_may_differ_in_format_but_not_repeat(tmp_path):
    for name in ("train.csv", "dev.jsonl", "Test.tsv.gz", "notes.csv", "train.py"):
        (tmp_path / name).touch()
    assert set(find_splits(tmp_path)) == {"train", "validation", "test"}
    (tmp_path / "train.jsonl").touch()
    with pytest.raises(InputError, match=r"both train\.csv and train\.jsonl"):
        find_splits(tmp_path)

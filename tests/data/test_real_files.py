"""Files as people really have them. Those in `cases/` are made up, one for each kind."""

import gzip
import json
import shutil
import tracemalloc
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from written import delimited, parquet, read_content, read_rows, workbook

import hf_agn
from hf_agn import InputError
from hf_agn.data.labels import LabelSet
from hf_agn.data.sources import find_splits

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CASES = Path(__file__).with_name("cases")
EXPORT = tiny.ROOT / "tests" / "formats" / "export-v2" / "int8"
THREE_EACH = {"billing": 3, "delivery": 3}
ROWS = [(row["text"], row["label"]) for row in tiny.made_up(12, 0)]
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
CSV = delimited(ROWS)
HEADERLESS = CSV.partition("\n")[2]


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


def json_lines(objects):
    return "\n".join(map(json.dumps, objects))


@pytest.mark.parametrize(
    ("name", "labels", "left_out", "said"),
    [
        ("russian_cp1251.csv", {"жалоба": 2, "отзыв": 2}, 0, "cp1251"),
        ("turkish_cp1254.csv", {"şikâyet": 2, "teşekkür": 2}, 0, "cp1254"),
        ("japanese_shift_jis.csv", {"請求": 4, "ログイン": 4, "配送": 4}, 0, "cp932"),
        ("label_studio_choices.csv", {"billing": 6, "delivery": 6, "urgent": 4}, 0, ""),
        ("multi_hot_two.jsonl", {"0": 3, "1": 3}, 0, ""),
        ("multi_hot_three.jsonl", {"0": 3, "1": 3, "2": 3}, 0, ""),
        ("prodigy_two_labels.jsonl", {"billing": 2, "delivery": 2}, 2, "rejected"),
        ("lookup_errors.xlsx", THREE_EACH, 2, "a spreadsheet's error, the first at row 8"),
        ("stray_quotes.csv", {"pos": 3, "neg": 3}, 0, "lines 2 to 4"),
        ("no_header.tsv", THREE_EACH, 0, "has no header"),
        ("label_then_space.label", {"BILLING:other": 3, "DELIVERY:other": 3}, 0, "no header"),
        ("blank_trailing_headers.csv", {"billing": 4, "delivery": 3}, 0, "line 8, spills"),
        ("spacy_cats.jsonl", THREE_EACH, 0, ""),
        ("label_studio_full.json", THREE_EACH, 0, ""),
        ("chat.jsonl", THREE_EACH, 0, ""),
        ("rasa_nlu.yml", THREE_EACH, 0, ""),
        ("one_csv.zip", THREE_EACH, 0, ""),
        ("shards", THREE_EACH, 0, ""),
        ("saved_to_disk", THREE_EACH, 0, ""),
        ("no_extension", THREE_EACH, 0, ""),
    ],
)
def test_each_case_is_read(cli, name, labels, left_out, said):
    outcome = cli("inspect", CASES / name, "--json")
    [summary] = outcome.json_lines()
    assert (summary["labels"], summary["left_out"]) == (labels, left_out)
    assert summary.get("multi_label", False) == ("multi_hot" in name or "choices" in name)
    assert said in outcome.err


@pytest.mark.parametrize(
    ("name", "listed", "column", "rows"),
    [
        ("sparse_tags.csv", "Tags, Product", "Product", 24),
        ("header_ends_in_question_mark.csv", "Queue, Answered in time?", "Queue", 6),
    ],
)
def test_a_doubtful_label_column_gets_a_question_whose_answer_works(
    cli, name, listed, column, rows
):
    assert f"could be the label: {listed}" in cli("inspect", CASES / name).err
    assert hf_agn.inspect(CASES / name, label_column=column)["rows"] == rows


def test_texts_keep_what_spilled_and_chinese_has_a_length():
    assert (
        read_rows(CASES / "blank_trailing_headers.csv")[-1][0] == "Two charges, one order, no reply"
    )
    assert hf_agn.inspect(CASES / "chinese_utf8.csv")["words"] == {
        "min": 10,
        "median": 10,
        "max": 11,
    }


def test_a_first_line_that_only_mentions_text_is_a_text():
    lines = (CASES / "first_line_is_a_text.txt").read_text().splitlines()
    found = hf_agn.predict_file(EXPORT, CASES / "first_line_is_a_text.txt")
    assert found == hf_agn.load(EXPORT).predict(lines)


POLISH = ["Moja paczka jeszcze nie dotarła", "Proszę o zwrot opłaty", "Faktura ma błędną kwotę"]
CHINESE = ["房间很干净服务也很周到", "等了两个小时才办好入住", "早餐种类很多味道不错"]


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (POLISH, "cp1250"),
        (CHINESE, "gbk"),
        (['<meta charset="koi8-r"> Café', "a +AGE- b ~{ c"], "utf-8"),
        ([*tiny.TEXTS * 50, "It’s £5 too much"], "cp1252"),
    ],
)
def test_other_encodings_are_detected(read, texts, encoding):
    rows = [(text, "a") for text in texts]
    assert read(delimited(rows).encode(encoding)) == rows


def test_an_encoding_can_be_named(cli):
    Path("rows.csv").write_bytes("text,label\nЯ,Ж\n".encode("koi8-r"))
    assert hf_agn.inspect("rows.csv", encoding="koi8-r")["labels"] == {"Ж": 1}
    assert "is no encoding" in cli("inspect", "rows.csv", "--encoding=base64").err
    assert "not valid ascii" in cli("inspect", "rows.csv", "--encoding=ascii").err


WORDS = st.lists(st.sampled_from(tiny.COMMON_WORDS), min_size=4, max_size=9).map(" ".join)
NAMES = st.sampled_from(
    ["Narrative", "v1", "What went wrong today?", "2024", "Queue", "Done?", "x"]
)


@given(
    st.lists(WORDS, min_size=8, max_size=20, unique=True),
    st.sampled_from([["spam", "ham"], ["0", "1", "2"], ["Card lost", "Late parcel"]]),
    st.none() | st.lists(NAMES, min_size=2, max_size=2, unique=True),
    st.booleans(),
)
def test_no_header_becomes_a_row_and_no_row_a_header(read, texts, labels, header, label_first):
    rows = [(text, labels[index % len(labels)]) for index, text in enumerate(texts)]
    lines = [",".join(row[::-1] if label_first else row) for row in rows]
    if header is None:
        assert read("\n".join(lines)) == rows
    elif "2024" not in header:  # Above numbers, that is a row like any other.
        content = "\n".join([",".join(header), *lines])
        try:
            found = read(content)
        except InputError:
            found = read(content, text=header[label_first])
        assert found == rows


def test_columns_that_are_not_evident_go_by_position(cli):
    Path("rows.csv").write_text("".join(f"web,{text},{label}\n" for text, label in ROWS))
    assert "--no-header, and give its position" in cli("inspect", "rows.csv").err
    assert read_rows("rows.csv", no_header=True, label=3, text="2") == ROWS
    Path("rows.txt").write_text("".join(f"{label} {text}\n" for text, label in ROWS))
    assert "--no-header --label-column 1" in cli("inspect", "rows.txt").err
    assert read_rows("rows.txt", no_header=True, label="1") == ROWS


def test_two_text_columns_can_be_used_as_the_message_says(cli):
    Path("rows.csv").write_text("subject,body,label\na,b,c\n")
    assert '--text-column "subject" --text-column "body"' in cli("inspect", "rows.csv").err
    with pytest.raises(InputError, match=r'text_column=\["subject", "body"\]'):
        hf_agn.inspect("rows.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,text\n1,one two\n2,three\n"),
        ("a.csv", "text,label\none two,\nthree,\n"),
        ("a.txt", "one, two\nthree\n"),
    ],
)
def test_a_file_without_labels_is_inspected(cli, name, content):
    Path(name).write_text(content)
    summary = hf_agn.inspect(name)
    assert (summary["rows"], summary["labels"], summary["label_column"]) == (2, {}, None)
    assert cli("inspect", name).status == 0


def test_an_email_with_a_comma_on_each_line_stays_one_row(read):
    rows = [*ROWS, ("Hi Ann,\nit is late, sorry", "delivery")]
    assert read(delimited(rows)) == rows


def studio(text, *answers, **more):
    results = ([{"from_name": "queue", "value": {"choices": answer}}] for answer in answers)
    return {
        "data": {"text": text, "label": "old"},
        "annotations": [{"result": r, **more} for r in results],
    }


def chat(*turns):
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


TOOLS = {
    "studio.json": json.dumps(
        [
            studio("one", ["a"], ["b"], ["a"]),
            studio("tie", ["a"], ["b"]),
            studio("cancelled", ["a"], was_cancelled=True),
            studio("untouched"),
            studio("two", ["b"]),
        ]
    ),
    "studio.csv": "annotation_id,annotator,id,lead_time,queue,text\n1,1,1,2.5,a,one\n"
    '2,1,2,1,"{""choices"": [""b""]}",two\n3,1,3,1,,skipped\n',
    "prodigy.jsonl": json_lines(
        [
            {"text": "one", "accept": [1], "options": [{"id": 1, "text": "a"}], "answer": "accept"},
            {"text": "ignored", "accept": ["a"], "answer": "ignore"},
            {"text": "two", "accept": ["b"], "answer": "accept"},
        ]
    ),
    "spacy.json": json.dumps(
        {"train": [{"text": "one", "cats": {"a": True, "b": 0}}, {"text": "two", "cats": {"b": 1}}]}
    ),
    "chat.jsonl": json_lines(
        [
            chat(("system", "Classify"), ("user", [{"text": "one"}]), ("assistant", " a\n")),
            chat(("user", "shot"), ("assistant", "a"), ("user", "two"), ("assistant", "b")),
            chat(("user", "unanswered")),
        ]
    ),
    "rasa.yaml": "nlu:\n- intent: a\n  examples: |\n    - [one](number)\n- synonym: x\n"
    '  examples: |\n    - y\n- intent: b\n  examples:\n  - text: |\n      [two]{"entity": "n"}\n',
    "roles.jsonl": json_lines(
        [chat(("USER", "one"), ("Assistant", "a")), chat((" user ", "two"), ("MODEL", "b"))]
    ),
    "fenced.yml": "```yaml\nnlu:\n- intent: a\n  examples: [one]\n"
    "- intent: b\n  examples: [two]\n```",
    "nan.json": '[{"text": "one", "label": "a", "n": NaN}, {"text": NaN, "label": "a"},'
    '{"text": "two", "label": "b"}]',
    "binary.parquet": parquet([{"text": b"one", "label": b"a"}, {"text": b"two", "label": b"b"}]),
    "formula.xlsx": workbook([("text", "label"), ("one", "a"), ("x", "=A1"), ("two", "b")]),
    "errors.csv": "text,label\none,a\nx,#N/A\ntwo,b\n",
    "fenced.csv": "```csv\ntext,label\none,a\ntwo,b\n```\n",
    "one-hot.csv": 'text,label\none,"{""a"": 1, ""b"": 0}"\ntwo,"{\'a\': 0, \'b\': 1}"\n',
}


@pytest.mark.parametrize("name", TOOLS)
def test_other_forms_give_only_the_settled_rows(read, name, caplog):
    assert read(TOOLS[name], name) == [("one", "a"), ("two", "b")]
    assert ("no saved result" in caplog.text) == (name == "formula.xlsx")


def test_a_json_text_keeps_the_word_nan(read):
    assert read('[{"text": "a: NaN, b", "label": "NaN"}]', "a.json") == [("a: NaN, b", "NaN")]


def test_a_rejected_row_is_still_predicted_and_written_as_it_was():
    hf_agn.predict_file(EXPORT, CASES / "prodigy_two_labels.jsonl", output="out.jsonl")
    source = (CASES / "prodigy_two_labels.jsonl").read_text().splitlines()
    for before, after in zip(source, Path("out.jsonl").read_text().splitlines(), strict=True):
        assert after.startswith(before[:-1])


LAYOUTS = {
    "hub": {
        "README.md": "",
        "data/train-00000-of-00002.parquet": parquet(OBJECTS[:5]),
        "data/train-00001-of-00002.parquet": parquet(OBJECTS[5:]),
        "data/test-00000-of-00001.parquet": parquet(OBJECTS[:1]),
    },
    "spark": {
        "_SUCCESS": "",
        ".part-00000.crc": b"\0",
        "part-00000-ab.csv": "",
        "part-00001-ab.csv": "".join(HEADERLESS.splitlines(True)[:11]),
        "part-00002-ab.csv.gz": gzip.compress(HEADERLESS.splitlines(True)[11].encode()),
    },
    "partitions": {
        f"label={label}/part-{n:05}.snappy.parquet": parquet([{"text": text}])
        for n, (text, label) in enumerate(ROWS)
    },
    "wrapped": {"tickets/rows.xlsx": workbook([("text", "label"), *ROWS]), "__MACOSX/._rows": ""},
    "splits": {"tickets/train.csv": CSV, "tickets/dev.jsonl": json_lines(OBJECTS[:1])},
    "json": {"all.json": json.dumps({"version": 1, "val": ROWS[:4], "train": ROWS})},
    "texts": {f"{label}/{n}": text for n, (text, label) in enumerate(ROWS)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_container_gives_the_same_rows_zipped_or_not(layout):
    for name, content in LAYOUTS[layout].items():
        (path := Path("folder", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    shutil.make_archive("packed", "zip", "folder")
    for data in ("folder", "packed.zip"):
        assert sorted(read_rows(data)) == sorted(ROWS)
        assert len(find_splits(data)) == 1 + (layout in ("hub", "splits", "json"))


def test_a_zip_streams_under_the_limits_and_a_broken_one_is_named(monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", "text,label\n" + "a" * 60_000_000)
    monkeypatch.setenv("HF_AGN_MAX_TEXT_MB", "1")
    read_rows(CASES / "russian_cp1251.csv")  # What is loaded once does not count.
    tracemalloc.start()
    with pytest.raises(InputError, match="past the limit of 1 MB"):
        read_rows("a.zip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000
    Path("a.zip").write_bytes(Path("a.zip").read_bytes()[:-30])
    with pytest.raises(InputError, match="not a whole zip"):
        read_rows("a.zip")


def test_spacing_and_final_punctuation_make_no_new_label():
    same = Counter({"cards > arrival": 2, "cards>arrival": 1, "delivery": 2, "delivery.": 1})
    assert LabelSet.from_spellings(same).names == ["cards > arrival", "delivery"]
    apart = ["C", "C#", "C++", "!", "?", "1 2", "12", "A", "A-"]
    assert sorted(LabelSet.from_spellings(Counter(apart)).names) == sorted(apart)


@pytest.mark.parametrize("early", ["a", "a|b"])
def test_a_comma_that_first_appears_late_still_separates(read, early):
    rows = [("x", early)] * 300 + [("y", "b"), ("z", "a,b")]
    assert read(delimited(rows), multi_label=True)[-1] == ("z", ["a", "b"])


def test_vectors_in_a_csv_are_read_and_lists_of_ids_are_no_vectors(read):
    rows = [("x", "[0 1 1]"), ("y", "[1.0, 0.0, 0.0]")]
    assert read(delimited(rows)) == [("x", ["1", "2"]), ("y", ["0"])]
    ids = [{"text": "x", "label": [0, 1]}, {"text": "y", "label": [0]}]
    assert read(json_lines(ids), "a.jsonl") == [("x", ["0", "1"]), ("y", ["0"])]


def test_a_csv_keeps_every_cell_that_cannot_run(cli):
    outcome = cli("predict", EXPORT, CASES / "keep_my_cells.csv", "--output", "out.csv")
    expected = (
        (CASES / "keep_my_cells.csv").read_text().replace("@", "'@").replace("- ref", "'- ref")
    )
    for before, after in zip(
        expected.splitlines(), Path("out.csv").read_text().splitlines(), strict=True
    ):
        assert after.startswith(before)
    assert "3 of the cells got a leading apostrophe" in outcome.err


def test_json_lines_keep_their_digits_and_hold_no_nan():
    source = (CASES / "keep_my_cells.jsonl").read_text() + '{"text": "a", "f": [NaN, Infinity]}'
    Path("in.jsonl").write_text(source)
    hf_agn.predict_file(EXPORT, "in.jsonl", output="out.jsonl")
    expected = source.replace("NaN, Infinity", "null, null").splitlines()
    for before, after in zip(expected, Path("out.jsonl").read_text().splitlines(), strict=True):
        assert (
            json.loads(after, parse_float=str).items() > json.loads(before, parse_float=str).items()
        )


def test_a_workbook_keeps_its_formats():
    import openpyxl

    for suffix in ("xlsx", "csv"):
        hf_agn.predict_file(EXPORT, CASES / "keep_my_cells.xlsx", output=f"out.{suffix}")
    before, after = (
        openpyxl.load_workbook(f).active[2] for f in (CASES / "keep_my_cells.xlsx", "out.xlsx")
    )
    assert [(c.value, c.number_format) for c in after[:6]] == [
        (c.value, c.number_format) for c in before
    ]
    assert "f" not in {cell.data_type for cell in after}
    assert Path("out.csv").read_text().splitlines()[1].startswith("00501,")

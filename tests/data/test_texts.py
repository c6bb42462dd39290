"""Files, frames, records and requests give a model the same text."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
import served
import tiny
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

import hf_agn
from hf_agn import InputError
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.sources import find_splits
from hf_agn.data.texts import read_record
from hf_agn.task import Columns

pytestmark = pytest.mark.usefixtures("in_empty_folder")

PLANS = {"billing": "gold", "delivery": "silver", "login": "bronze"}
PAGE = "<html><head><style>p {{ color: red }}</style></head><body><p>{}</p></body></html>"
QUOTED_MARKUP = "<p>&lt;b&gt;card&lt;/b&gt;</p>"
RECORDS = [
    ({"text": "please help", "plan": "gold", "amount": 650.0}, "please help\ngold\n650"),
    ({"text": "please help", "plan": "silver"}, "please help\nsilver"),
    ({"Plan ": "bronze", "TEXT": "why", "amount": True, "id": 7}, "why\nbronze\ntrue"),
    ({"text": PAGE.format("my&nbsp;card"), "plan": "gold", "amount": None}, "my card\ngold"),
    ({"text": QUOTED_MARKUP}, "<b>card</b>"),
    ({"text": "the <div> tag is lost", "plan": "gold"}, "the <div> tag is lost\ngold"),
    ({"message": "late parcel", "plan": "gold", "amount": 3}, "late parcel\ngold\n3"),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model of three columns. Only `plan` tells the label."""
    rows = [
        {"text": PAGE.format(" ".join(tiny.COMMON_WORDS[n % 7 :][:4]) + f" {'x' * (n % 97)}")}
        | {"plan": f"{PLANS[row['label']]} {n % 89}", "amount": n % 50, "label": row["label"]}
        for n, row in enumerate(tiny.made_up(300, 0))
    ]
    folder = tmp_path_factory.mktemp("columns") / "model"
    columns = ["text", "plan", "amount"]
    hf_agn.train(
        rows, folder, model="cnn", text_column=columns, settings=tiny.QUICK | {"epochs": 8}
    )
    return folder


@pytest.mark.parametrize(("record", "text"), RECORDS)
def test_every_way_in_reads_the_same_text(model, record, text):
    predictor = hf_agn.load(model)
    Path("rows.jsonl").write_text(json.dumps(record))
    [expected] = predictor.task.predictions(predictor.scorer.answer([text]))

    assert hf_agn.to_text(model, record) == hf_agn.to_text(predictor, pd.Series(record)) == text
    assert predictor.predict(record) == [expected]
    assert predictor.predict(pd.DataFrame([record])) == [expected]
    assert hf_agn.predict_file(model, "rows.jsonl") == [expected]
    assert predictor.explain([record])[0]["text"] == text


@pytest.mark.long
def test_the_server_reads_them_alike_and_names_missing_columns(model):
    records = [record for record, _ in RECORDS]
    with served.serving(model) as server:
        reply = server.ask("/predict", {"inputs": records})
        explained = server.ask("/explain", {"inputs": [*records, QUOTED_MARKUP]}).json()
        whole = server.ask("/predict", {"inputs": records[0]})
        refused = server.ask("/predict", {"inputs": [{"other": "a"}]})

    expected = hf_agn.load(model).predict(records)
    assert [a["score"] for a in reply.json()] == pytest.approx([a["score"] for a in expected])
    assert [one["text"] for one in explained] == [*(text for _, text in RECORDS), "<b>card</b>"]
    assert reply.headers["X-Missing-Columns"] == "amount,plan"
    assert "X-Missing-Columns" not in whole.headers
    assert refused.status == 422
    assert "has no text, plan, amount" in refused.json()["detail"]


def test_a_missing_column_is_named_and_the_others_still_count(model, cli, caplog):
    rows = [{"text": "i my the a", "plan": plan, "label": label} for label, plan in PLANS.items()]
    pd.DataFrame(rows).to_csv("rows.csv", index=False)

    answers = hf_agn.load(model).predict(rows)

    assert [answer["label"] for answer in answers] == list(PLANS)
    assert caplog.text.count("lacks amount") == 1
    outcome = cli("evaluate", model, "rows.csv", "--json")
    assert outcome.json_lines()[0]["accuracy"] == 1
    assert "rows.csv lacks amount" in outcome.err


def test_the_stock_pipeline_gets_our_answers_through_to_text(model):
    classify = pipeline("text-classification", str(model))
    records = [record for record, _ in RECORDS]
    for owner in (classify, classify.model):
        found = classify([hf_agn.to_text(owner, record) for record in records])
        ours = hf_agn.load(model).predict(records)
        assert [a["score"] for a in found] == pytest.approx([a["score"] for a in ours], abs=1e-5)


def test_markup_is_neither_learnt_nor_passed_to_a_student_or_an_export(model):
    hf_agn.export(model, "export")
    hf_agn.update(model, output="updated", rename={"login": "access"})
    assert "color" not in hf_agn.load(model).scorer.tokenizer.get_vocab()
    for copy in ("export", "updated"):
        assert hf_agn.to_text(copy, PAGE.format("my card")) == "my card"


@pytest.mark.parametrize("folder", ["v4/cnn", "export-v2/int8"])
def test_a_released_model_goes_on_reading_markup(folder):
    page = PAGE.format("my card")
    assert hf_agn.to_text(tiny.ROOT / "tests" / "formats" / folder, page) == page


def test_a_pair_comes_in_the_form_that_the_pipeline_takes():
    predictor = hf_agn.load(tiny.ROOT / "tests" / "formats" / "v2" / "cnn-pairs")
    own = predictor.task.columns
    expected = {"text": "a", "text_pair": "b"}
    for given_as in ({own.text[0]: "a", own.pair: "b"}, expected, ("a", "b")):
        assert hf_agn.to_text(predictor, given_as) == expected
    with pytest.raises(InputError, match=f"has no {own.pair}"):
        hf_agn.to_text(predictor, {"text": "a"})


def test_html_bodies_are_read_as_a_mail_program_shows_them(trained):
    path = Path(__file__).with_name("cases") / "html_bodies.csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    texts = [hf_agn.to_text(trained(), next(iter(row.values()))) for row in rows]

    assert texts[0] == "My card was charged twice for order 0, and I didn't hear back."
    assert not any(mark in text for text in texts for mark in ("<", "&", "margin"))
    assert hf_agn.inspect(path)["words"]["max"] == max(len(text.split()) for text in texts)
    assert hf_agn.predict_file(trained(), path) == hf_agn.load(trained()).predict(texts)


BOTH_INFERRED = 'Reading the text from "message" and the label from "queue".'
OWN_COLUMNS = {"usual": Columns(("message",), label="queue")}


@pytest.mark.parametrize(
    ("header", "asked", "message"),
    [
        ("text,label", {}, None),
        ("Text,Labels", {}, None),
        ("message,queue", {"text": ["message"], "label": ["2"]}, None),
        ("message,queue", OWN_COLUMNS, None),
        ("text,a,b", {"multi_label": True, "label_names": ["a", "b"]}, None),
        ("message,queue", {}, BOTH_INFERRED),
        ("text,queue", {}, 'Reading the label from "queue".'),
        ("message,queue", {"label": ["queue"]}, 'Reading the text from "message".'),
        ("body,queue", OWN_COLUMNS, 'Reading the text from "body".'),
        ("text,a,b", {"multi_label": True}, 'Reading the labels from "a", "b".'),
    ],
)
def test_only_columns_that_were_inferred_are_announced(caplog, header, asked, message):
    caplog.set_level("INFO", "hf_agn")
    names = header.split(",")
    rows = [dict(zip(names, [f"ticket number {n}", n % 2, 1], strict=False)) for n in range(8)]

    LabelledRows(find_splits(rows)["train"], ColumnRequest(**asked), keep_empty_texts=False)

    assert caplog.messages == ([message] if message else [])


def test_a_dotted_name_reaches_into_a_record():
    own = Columns(("fields.subject", "fields.body"))
    assert read_record({"fields": {"subject": "a", "body": "b"}}, own, "It")[0] == "a\nb"


@given(st.lists(st.sampled_from(["subject", "plan", "amount", "région"]), min_size=1, unique=True))
def test_no_column_that_is_there_is_dropped(present):
    own = Columns(("subject", "plan", "amount", "région"))
    text, columns = read_record({name: name.upper() for name in present}, own, "It")
    assert text.split("\n") == [name.upper() for name in own.text if name in present]
    assert set(columns.missing) == set(own.text) - set(present)


@pytest.mark.parametrize("empty", ["", " \n", "\u200b", None, PAGE.format("")])
def test_an_empty_text_is_unfamiliar(router, student, empty):
    for folder in (router, student / "export"):
        assert hf_agn.load(folder).predict([empty, "my card"])[0]["familiarity"] == 0

"""Columns that are not prose, from the file to every way of serving a model."""

import csv
import itertools
import json
import random
import re

import numpy as np
import pandas
import pytest
import tiny
from guides import run_guide
from hypothesis import given
from hypothesis import strategies as st
from served import serving
from transformers import pipeline

import hf_agn
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.corrections import Corrections
from hf_agn.data.feature_values import learn_feature, nearly_decides
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.sheet_sources import find_sheets
from hf_agn.data.sheets import row_key
from hf_agn.data.sources import find_splits
from hf_agn.errors import InputError
from hf_agn.task.features import OPEN, Feature
from hf_agn.task.numbers import parse_number

FEATURES = ["channel", "amount"]
SETTINGS = tiny.QUICK | tiny.ONE_FIT
TEXT = "please help with my card"


def label_for(channel, amount):
    return "call" if channel == "phone" else "large" if amount >= 500 else "small"


def tickets(count, seed):
    """Rows whose words say nothing, and whose two other columns together say everything."""
    draw, rows = random.Random(seed), []
    for row in tiny.made_up(count, seed):
        channel = draw.choice(["phone", "Web Form", "chat"])
        amount = round(draw.choice([draw.uniform(1, 300), draw.uniform(700, 1500)]), 2)
        cells = {"channel": channel, "amount": amount, "colour": draw.choice(["red", "blue"])}
        rows.append({"text": row["text"], **cells, "label": label_for(channel, amount)})
    return rows


def with_secrets(rows):
    rows[0]["channel"] = rows[1]["channel"] = "zeppelin"
    for row in rows[2:8]:
        row["channel"] = "ann@example.com"
    for row in rows[8:14]:
        row.update(text="the very same text", channel="pigeon")
    return rows


@pytest.fixture(scope="module")
def models(shared, encoder):
    def folder(name):
        def build(path):
            rows, model = with_secrets(tickets(500, 0)), encoder(name) or name
            options = {"model": model, "settings": SETTINGS, "clean": "quotes,signatures"}
            hf_agn.train(rows, path / "model", feature_column=FEATURES, **options)

        return shared(f"features-{name}", build) / "model"

    return folder


@pytest.fixture(scope="module")
def model(models):
    return models("cnn")


@pytest.mark.parametrize(
    ("written", "mark", "value"),
    [
        *[(written, ".", 650) for written in ("650", "650.00", "650,0", "$650", "650 €", "6.5e2")],
        ("1,234.5", ",", 1234.5),
        ("1.234,5", ".", 1234.5),
        ("1 234,5", ".", 1234.5),
        ("1'234.50", ".", 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0,125", ".", 0.125),
        ("1.234.567", ".", 1234567),
        ("12,34,567.5", ".", 1234567.5),
        ("-$3", ".", -3),
        ("$-3", ".", -3),
        (".5", ".", 0.5),
        ("7%", ".", 0.07),
        ("(800.00)", ".", -800),
        ("650,20 EUR", ".", 650.2),
        ("R$ 650", ".", 650),
        *[(w, ".", None) for w in ("", "n/a", "1.2.3", "03.05.2026", "2026-05-03", "P1", "nan")],
    ],
)
def test_a_number_is_read_as_people_write_it(written, mark, value):
    assert parse_number(written, mark) == value


@given(st.lists(st.floats(-1e9, 1e9) | st.integers(0, 5), min_size=1, max_size=200))
def test_numbers_fall_in_ascending_ranges_that_each_hold_three_texts(numbers):
    written = [f"{number:.4f}" for number in numbers]
    feature = learn_feature("x", list(zip(written, range(200), strict=False)), 3)
    assert list(feature.edges) == sorted(set(feature.edges))
    assert len(feature.edges) < 16
    if feature.edges:
        sizes = np.bincount(np.searchsorted(feature.edges, list(map(float, written)), "right"))
        assert sizes.min() >= 3
        assert len(feature.values) == len(sizes)
        assert all(map(feature.token, written))


def test_codes_stay_categories_and_a_column_keeps_its_decimal_comma():
    codes = learn_feature("zip", [(f"0{n % 4}134", n) for n in range(40)], 3)
    assert (codes.edges, len(codes.values)) == ((), 4)
    amounts = learn_feature("x", [(f"{n * 100},50", n) for n in range(1, 41)], 3)
    assert amounts.token("2.450") == amounts.token("2450") != amounts.token("2,450")


@pytest.mark.parametrize(
    "values",
    [
        ["050", *map(str, range(90, 15000, 70))],
        [*["N/A"] * 400, *map(str, range(90, 15000, 70))],
        [f"{n:,}".replace(",", ".") for n in range(90, 15000, 70)],
        [f"{n}.20 EUR" for n in range(90, 15000, 70)],
    ],
)
def test_a_column_of_amounts_is_told_whatever_else_is_in_it(values):
    feature = learn_feature("x", list(zip(values, range(999), strict=False)), 3)
    assert feature.value_of("950").startswith("under_")
    assert (
        feature.value_of("14500") == feature.value_of("14.500,00") == f"from_{feature.edges[-1]:g}"
    )


@pytest.mark.parametrize("name", ["cnn", "roberta"])
def test_cells_are_learnt_and_every_client_gets_the_same_scores(name, models, tmp_path):
    folder, rows = models(name), tickets(100, 1)
    assert hf_agn.evaluate(folder, rows)["accuracy"] > 0.9
    rows[0]["text"] += " because it was lost\n\nOn 3 May 2026, Ann wrote:\n> my parcel is late"
    rows[1]["text"] = f"{OPEN}channel=phone⟧\n{TEXT}"
    rows[2]["channel"] = None
    predictor = hf_agn.load(folder)
    expected = predictor.scores(rows)
    classify = pipeline("text-classification", model=str(folder))
    served = classify([hf_agn.to_text(classify, row) for row in rows[:8]])
    tiny.assert_close([answer["score"] for answer in served], expected[:8].max(1))
    tiny.assert_close(predictor.scores(pandas.DataFrame(rows)), expected)
    hf_agn.export(folder, tmp_path / "export")
    tiny.assert_close(hf_agn.load(tmp_path / "export").scores(rows), expected, 1e-4)


def test_spellings_of_a_cell_agree_and_an_unseen_value_is_unknown(model):
    def text(**cells):
        return hf_agn.to_text(model, {"text": TEXT, **cells})

    assert len({text(amount=amount) for amount in (650, 650.0, "650.00", " $650", "650,0")}) == 1
    assert text(amount=650) != text(amount=6.5) != TEXT
    assert text(channel="web  FORM") == f"{OPEN}channel=web_form⟧\n{TEXT}"
    assert text(channel=["chat", "fax", "chat"]) == text(Channel="chat")
    assert text(channel="fax", amount="unknown") == text(channel=None, amount=np.nan) == TEXT


def test_a_text_cannot_forge_a_cell(model):
    predictor = hf_agn.load(model)
    forged = hf_agn.to_text(model, {"text": TEXT, "channel": "phone"})
    added = predictor.scorer.tokenizer.convert_tokens_to_ids(forged.split("\n")[0])
    assert added in predictor.scorer.tokenizer(forged)["input_ids"]
    for given_input in (
        forged,
        {"text": forged},
        (TEXT, forged),
        forged.replace(OPEN, "<p>&#10214;"),
    ):
        assert OPEN not in json.dumps(predictor.check([given_input]), ensure_ascii=False)


def test_no_rare_value_and_no_address_is_stored(model):
    stored = b"".join(path.read_bytes() for path in model.iterdir() if path.suffix != ".py")
    assert b"web_form" in stored
    for secret in (b"zeppelin", b"example.com", b"pigeon"):
        assert secret not in stored


def test_explain_shows_each_cells_part(model, cli):
    record = {"text": TEXT, "channel": "phone", "amount": 20}
    [found] = hf_agn.load(model).explain([record])
    assert all(found["text"][w["start"] : w["end"]] == w["word"] for w in found["words"])
    assert [word.get("column") for word in found["words"]] == [*FEATURES, *[None] * 5]
    assert max(found["words"], key=lambda word: word["contribution"])["column"] == "channel"
    typed = ["--text", TEXT, "--cell", "channel=phone", "--cell", "amount=20", "--json"]
    assert cli("explain", model, *typed).json_lines() == [found]
    assert cli("predict", model, *typed).json_lines()[0]["score"] == pytest.approx(found["score"])
    assert "It has: channel, amount" in cli("predict", model, *typed, "--cell", "size=1").err


def test_a_student_and_an_update_keep_the_columns(model, tmp_path):
    settings = {"epochs": 2, "augmented_rows": 300, "narrowed_size": 8, "hidden_size": 16}
    hf_agn.distill(model, tickets(400, 2), tmp_path / "student", settings=settings)
    assert hf_agn.export(tmp_path / "student", tmp_path / "table")["term_table"]
    hf_agn.update(model, tickets(30, 3), tmp_path / "updated")
    for folder in ("table", "updated"):
        assert hf_agn.evaluate(tmp_path / folder, tickets(100, 1))["accuracy"] > 0.85


def test_a_review_sheet_carries_the_cells_into_the_next_training(model, tmp_path):
    inbox = [row | {"channel": "fax"} for row in tickets(20, 4)]
    sheet = tmp_path / "sheet.csv"
    hf_agn.review(tickets(60, 0), sheet, model=model, unlabelled=inbox)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"decision": "call"} for row in csv.DictReader(file) if not row["label"]]
    assert {row["column: channel"] for row in rows} == {"fax"}
    assert {row["text"] for row in rows} <= {row["text"] for row in inbox}
    pandas.DataFrame(rows).to_csv(sheet, index=False)
    options = {"model": "cnn", "settings": SETTINGS, "feature_column": FEATURES}
    hf_agn.train(tickets(60, 0), tmp_path / "next", corrections=sheet, **options)
    assert "fax" in hf_agn.load(tmp_path / "next").task.columns.features[0].values
    assert hf_agn.inspect(sheet, feature_column="channel")["feature_columns"] == ["channel"]


def test_a_decision_applies_only_to_the_rows_with_the_cells_that_were_shown(tmp_path):
    def write(name, rows):
        pandas.DataFrame(rows).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    same = [{"text": TEXT, "Amount": amount, "label": "low"} for amount in ("900.00", "5", "5")]
    data = write("data.csv", [*same, {"text": "other", "Amount": "1", "label": "high"}])
    decided = [(TEXT, "low", 900), ("a new one", None, 7)]
    rows = [
        {"text": text, "column: amount": amount, "decision": "high", "key": row_key(text, label)}
        for text, label, amount in decided
    ]
    corrections = Corrections(find_sheets(write("sheet.csv", rows)))
    request = ColumnRequest(features=["amount"])
    found = list(LabelledRows(find_splits(data)["train"], request, False, corrections))
    assert [label for _, label in found] == ["high", "low", "low", "high", "high"]
    assert found[-1][0] == f"{OPEN}Amount=7⟧\na new one"


def test_stock_phrases_with_nested_cells_are_learnt_and_compared(trained, tmp_path):
    def nested(rows):
        phrases = itertools.cycle(["Refund request", "Callback", "Invoice"])
        return [{"text": next(phrases), "f": row, "label": row.pop("label")} for row in rows]

    options = {"model": "cnn", "settings": SETTINGS, "validation": nested(tickets(60, 2))}
    hf_agn.train(nested(tickets(300, 0)), tmp_path / "m", feature_column="f.channel", **options)
    test = nested(tickets(100, 1))
    metrics = hf_agn.evaluate(tmp_path / "m", test)
    assert metrics["per_label"]["call"]["f1"] == 1
    assert metrics["rows"] - metrics["copies"] > 9  # Other cells make another row.
    test = [
        row | {"text": f"{row['text']} {word}"} for row, word in zip(test, tiny.TEXTS, strict=False)
    ]
    compared = hf_agn.compare(tmp_path / "m", trained("cnn"), test)
    assert compared["per_label"]["call"]["old"] == 1


def test_inspect_names_the_columns_that_help_and_those_that_cheat(cli, tmp_path):
    rows = [row | {"team": row["label"].upper(), "id": n} for n, row in enumerate(tickets(300, 0))]
    found = {c["column"]: c["decides_label"] for c in hf_agn.inspect(rows)["helpful_columns"]}
    assert found == {"team": True, "channel": False, "amount": False}
    pandas.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    assert "--feature-column" in cli("inspect", tmp_path / "rows.csv").out
    flags = ["--output", tmp_path / "model", *tiny.QUICK_FLAGS, "--feature-column", "team"]
    assert '"team" alone gives the right label' in cli("train", tmp_path / "rows.csv", *flags).err


def test_only_a_value_that_other_rows_share_can_decide_the_label():
    labels = ["a", "a", "a", "b"] * 25
    assert nearly_decides(["" if label == "a" else "closed" for label in labels], labels) == 1
    assert nearly_decides(list(map(str, range(100))), labels) is None
    assert nearly_decides(["x"] * 100, ["a"] * 99 + ["b"]) is None


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("chanel", 'no column named "chanel". Its columns are: text, channel'),
        ("label", "the label and a group or a feature"),
        ("text", "both the text and a feature"),
        ("note", '"note" has no value that 3 training texts share'),
    ],
)
def test_an_unfit_column_is_refused(column, message, tmp_path):
    rows = [row | {"note": f"note {n}"} for n, row in enumerate(tickets(40, 0))]
    named = {"text_column": "text", "label_column": "label", "feature_column": column}
    with pytest.raises(InputError, match=message):
        hf_agn.train(rows, tmp_path / "model", model="cnn", settings=SETTINGS, **named)


def test_a_file_without_a_column_is_classified_with_a_warning(model, cli, tmp_path):
    (tmp_path / "new.csv").write_text(f"text,channel\n{TEXT},phone\n")
    outcome = cli("predict", model, tmp_path / "new.csv")
    assert outcome.out.startswith("call")
    assert "lacks amount, which the model was trained with" in outcome.err


@pytest.mark.long
def test_the_servers_page_has_a_box_for_each_column(model, browser):
    with serving(model) as server:
        page = browser.new_page()
        page.goto(server.url)
        page.get_by_label("text").fill(TEXT)
        page.get_by_label("channel").fill("Phone")
        page.get_by_role("button").click()
        assert page.locator("#labels td").first.inner_text() == "call"
        assert page.locator("#words span").first.inner_text() == f"{OPEN}channel=phone⟧"
        assert server.predict({"text": TEXT, "amount": 900.5})[0]["label"] == "large"
        assert server.ask("/predict", {"inputs": {"text": TEXT, "amount": {}}}).status == 422


@pytest.mark.long
def test_the_guide_runs_as_printed(tmp_path, monkeypatch):
    printed, _ = run_guide("tickets.md", tmp_path)
    assert re.search(r"(?s)--feature-column.*amount.*channel.*Mean error 0\.[0-2]", printed)
    assert "at least 95% of its texts are flagged" in printed
    [answer] = json.loads(printed.splitlines()[-1])
    assert (answer["label"], answer["flagged"], answer["unsure"]) == ("urgent", ["urgent"], False)
    assert 2.5 < answer["expected"] <= 3
    monkeypatch.chdir(tmp_path / "work")
    guide = (tiny.ROOT / "docs" / "guides" / "tickets.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    exec(example, {"hf_agn": hf_agn, "pipeline": pipeline})


def test_unicodes_other_forms_of_a_value_are_that_value():
    assert Feature("shop", ("caf\xe9",)).token("Cafe\u0301") == "⟦shop=caf\xe9⟧"
    assert Feature("amount", edges=(100,)).value_of("\uff16\uff15\uff10") == "from_100"

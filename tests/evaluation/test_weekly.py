"""`review`, `compare` and `drift`, and the guide that joins them."""

import csv
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import tiny
from guides import run_guide
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from written import write_csv

import hf_agn
from hf_agn import InputError
from hf_agn.evaluation.paired import paired_difference

pytestmark = pytest.mark.usefixtures("in_empty_folder")

MARKUP = '=1+1 "><img src=x><script>document.title=1</script>'
FLIPPED = {7: "login", 40: "billing", 81: "billing"}


@pytest.fixture(scope="module")
def export(router, tmp_path_factory):
    hf_agn.export(router, folder := tmp_path_factory.mktemp("weekly") / "export")
    return folder


@pytest.fixture
def tickets(in_empty_folder):
    """Write rows of which three have a wrong label, and an inbox full of near copies."""
    rows = tiny.made_up(150, 3, ["delivery"])[:100] + tiny.made_up(100, 4, ["billing", "login"])
    rows[7]["text"] = " ".join([MARKUP, *tiny.TOPICS["delivery"]])
    lines = ([f"{n:05}", row["text"], FLIPPED.get(n, row["label"])] for n, row in enumerate(rows))
    write_csv("tickets.csv", [["id", "text", "label"], *lines])
    inbox = [row["text"] for row in tiny.made_up(40, 6, noise=1.0)]
    Path("inbox.txt").write_text(
        "\n".join([*inbox, *(f"{text} please" for text in inbox), rows[0]["text"]])
    )


def read_sheet(name):
    if name.endswith(".csv"):
        with open(name, encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    header, *rows = openpyxl.load_workbook(name).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def saved_by_a_spreadsheet(rows):
    """Sorted, with its ids turned into numbers and its headings capitalised, in a German CSV."""
    random.Random(0).shuffle(rows)
    with open("filled.csv", "w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "notes"], delimiter=";")
        writer.writerow({name: name.title() for name in writer.fieldnames})
        writer.writerows(row | {"id": row["id"].lstrip("0")} for row in rows)
    return "filled.csv"


@pytest.mark.usefixtures("tickets")
@pytest.mark.parametrize(("name", "with_model"), [("s.xlsx", True), ("s.csv", False)])
@pytest.mark.usefixtures("short_rehearsal")
def test_a_sheet_lists_wrong_labels_and_new_texts_and_its_decisions_apply(
    cli, export, router, name, with_model
):
    flags = ["--unlabelled=inbox.txt", "--rows=40", *(["--model", export] if with_model else [])]
    [result] = cli("review", "tickets.csv", "--output", name, "--json", *flags).json_lines()
    rows = read_sheet(name)
    assert result["rows"] == len(rows) == 40
    assert {int(row["id"]) for row in rows[:3]} == FLIPPED.keys()
    assert {row["suggestion"] for row in rows[:3]} == {"delivery"}
    new = [row for row in rows if not row["label"]]
    assert len({row["text"].removesuffix(" please") for row in new}) == len(new) > 30

    for row in rows[:3]:
        row["decision"] = "(remove)" if row["id"] == "00040" else "Delivery"
    for row in new[:4]:
        row["decision"] = "returns"
    sheet = saved_by_a_spreadsheet(rows)
    before = Path("tickets.csv").read_bytes()
    trained = hf_agn.train(
        "tickets.csv",
        "m",
        corrections=sheet,
        model="cnn",
        settings=tiny.QUICK,
        validation=tiny.made_up(9, 9),
    )

    table = hf_agn.load("m").scorer.model.config
    assert (trained["training"]["rows"], trained["training"]["left_out"]) == (203, 1)
    assert table.label_names == ["billing", "delivery", "login", "returns"]
    assert Path("tickets.csv").read_bytes() == before
    assert hf_agn.inspect(sheet)["labels"] == {"returns": 4, "Delivery": 2}
    updated = hf_agn.update(router, output="u", corrections=sheet, force=True)
    assert (updated["training"]["rows"], updated["new_labels"]) == (6, ["returns"])


@pytest.mark.usefixtures("tickets")
def test_corrections_change_just_the_decided_rows():
    from hf_agn.data.columns import ColumnRequest
    from hf_agn.data.corrections import Corrections
    from hf_agn.data.labelled import LabelledRows
    from hf_agn.data.sheet_sources import find_sheets
    from hf_agn.data.sources import find_splits

    hf_agn.review("tickets.csv", "s.csv", rows=3)
    sheet = saved_by_a_spreadsheet([row | {"decision": "delivery"} for row in read_sheet("s.csv")])
    corrections = Corrections(find_sheets(sheet))
    opener = find_splits("tickets.csv")["train"]
    before, after = (
        list(LabelledRows(opener, ColumnRequest(), False, c)) for c in (None, corrections)
    )
    assert after == [
        (text, "delivery" if n in FLIPPED else label) for n, (text, label) in enumerate(before)
    ]


@pytest.mark.usefixtures("tickets")
def test_a_workbook_has_a_drop_down_and_no_formula():
    hf_agn.review("tickets.csv", "s.xlsx")
    workbook = openpyxl.load_workbook("s.xlsx")
    [rule] = workbook.active.data_validations.dataValidation
    assert workbook.active[str(rule.sqref)[0] + "1"].value == "decision"
    assert rule.formula1 == "labels!$A$1:$A$4"
    assert [row[0] for row in workbook["labels"].values] == [
        "billing",
        "delivery",
        "login",
        "(remove)",
    ]
    cells = [cell for row in workbook.active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    assert any(cell.value.startswith(MARKUP) for cell in cells)


@pytest.mark.usefixtures("tickets")
@pytest.mark.parametrize(
    ("decisions", "data", "message"),
    [
        (["", "", ""], "tickets.csv", "no decisions yet"),
        (["ok", "ok", "ok"], "tickets.csv", "which is not a label"),
        (["delivery", "delivry", ""], "tickets.csv", 'Is it "delivery"'),
        (["billing | login", "", ""], "tickets.csv", "several labels"),
        (["delivery"] * 3, tiny.EXAMPLE, "3 of the 3 corrected rows"),
    ],
)
def test_a_sheet_that_does_not_fit_is_refused(decisions, data, message):
    hf_agn.review("tickets.csv", "s.csv", rows=3)
    rows = [row | {"decision": d} for row, d in zip(read_sheet("s.csv"), decisions, strict=True)]
    with pytest.raises(InputError, match=message):
        hf_agn.train(
            data, "m", corrections=saved_by_a_spreadsheet(rows), model="cnn", settings=tiny.QUICK
        )


@pytest.mark.usefixtures("tickets")
def test_other_mistakes_get_their_cause(cli, export):
    write_csv("few.csv", [["text", "label"], ["card", "billing"], ["late", "delivery"]])
    calls = {
        "is never changed": ["review", "tickets.csv", "--output=tickets.csv", "--overwrite"],
        "Choose one with --id-column": [
            "review",
            "tickets.csv",
            "--output=s.csv",
            "--id-column=no",
        ],
        "too few rows": ["review", "few.csv", "--output=s.csv"],
        "too few rows to judge by: 2": ["compare", export, export, "few.csv"],
        "too few texts": ["drift", export, "few.csv"],
        "not a sheet": [
            "train",
            "tickets.csv",
            "--output=m",
            "--corrections=few.csv",
            *tiny.QUICK_FLAGS,
        ],
    }
    for message, call in calls.items():
        outcome = cli(*call)
        assert outcome.status == 2
        assert message in outcome.err


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 500))
def test_the_verdict_is_mcnemars(fixed, broken, same):
    old, new = (np.array([a] * fixed + [not a] * broken + [True] * same) for a in (False, True))
    found = paired_difference(old, new)
    is_clear = fixed + broken > 0 and binomtest(fixed, fixed + broken).pvalue < 0.05
    assert found["verdict"] == (
        "unclear" if not is_clear else "better" if fixed > broken else "worse"
    )
    assert found["interval"][0] <= found["difference"] == pytest.approx(new.mean() - old.mean())
    assert found["difference"] <= found["interval"][1]


@pytest.mark.usefixtures("short_rehearsal")
def test_a_worse_model_with_other_labels_fails_the_gate(cli, router, export, visit):
    hf_agn.update(router, output="new", rename={"login": MARKUP, "billing": "delivery"}, force=True)
    rows = [
        row | {"text": f"{MARKUP} ann@shop.example {row['text']}"} for row in tiny.made_up(60, 7)
    ]
    tiny.dataset(rows).to_csv("rows.csv")
    call = ["compare", export, "new", "rows.csv", f"--rename=login={MARKUP}"]

    outcome = cli(*call, "--fail-if-worse", "--json", "--report=c.html")

    found = json.loads(outcome.out)
    billing = sum(row["label"] == "billing" for row in rows)
    assert (outcome.status, found["verdict"], found["removed_labels"]) == (3, "worse", ["billing"])
    assert found["old"] == hf_agn.evaluate(export, "rows.csv")["accuracy"]
    assert found["per_label"]["billing"]["new"] == 0
    assert (found["shared"]["rows"], found["shared"]["verdict"]) == (60 - billing, "unclear")
    page = visit(Path("c.html").resolve())
    assert "The new model is worse" in page.inner_text("#verdict")
    assert page.locator("#broken tbody tr").count() == found["broken"]
    assert MARKUP in page.inner_text("#broken")
    assert "shop.example" not in page.content() + outcome.out
    shown = cli(*call)
    assert (shown.status, "The new model is worse" in shown.out) == (0, True)
    assert hf_agn.compare(router, export, tiny.made_up(60, 7))["verdict"] == "unclear"


def test_drift_is_quiet_on_usual_texts_and_names_a_new_topic(cli, router, export):
    usual = [row["text"] for row in tiny.made_up(300, 8, noise=0.3)]
    weather = [
        f"{row['text']} ann@shop.example 0123456789" for row in tiny.made_up(60, 9, ["weather"])
    ]
    for model in (router, export):
        quiet, changed = (hf_agn.drift(model, texts) for texts in (usual, usual + weather))
        assert (quiet["drifted"], quiet["new_terms"]) == (False, [])
        assert changed["drifted"]
        assert changed["unfamiliar_share"] > quiet["unfamiliar_share"]
        assert len(changed["new_terms"]) > 5
        assert set(changed["new_terms"]) <= set(tiny.TOPICS["weather"])
    Path("inbox.txt").write_text("\n".join(row["text"] for row in tiny.made_up(90, 9, ["login"])))
    assert hf_agn.drift(export, "inbox.txt")["changed_labels"]["login"]["now"] > 0.9
    assert "different shares" in cli("drift", export, "inbox.txt").out


def test_an_older_model_is_compared_by_its_words_alone():
    texts = [row["text"] for row in tiny.made_up(100, 0, ["weather"])]
    found = hf_agn.drift(tiny.ROOT / "tests" / "formats" / "v1" / "cnn", texts)
    assert (found["signs"], found["unfamiliar_share"]) == (["terms"], None)


def test_a_report_opens_with_plain_words(router, visit):
    rows = tiny.made_up(300, 5, noise=0.6)
    accuracy = hf_agn.evaluate(router, rows, report="r.html")["accuracy"]
    first = visit(Path("r.html").resolve()).locator("section").first.inner_text()
    assert f"the right label to {round(100 * accuracy)} of every 100 texts" in first
    assert not re.search("F1|interval|precision|recall|calibrat", first)


@pytest.mark.skipif(shutil.which("curl") is None, reason="curl is not on the PATH")
@pytest.mark.long
def test_the_guide_runs_as_printed(tmp_path):
    printed, logged = run_guide("weekly.md", tmp_path)
    assert "removes quoted replies and signatures" in logged
    first, last = (json.loads(answer) for answer in re.findall(r'\[(\{".*?\})\]', printed))
    assert (first["id"], first["unsure"], last["label"]) == ("T9", True, "vouchers")
    assert re.search(r"(?s)voucher .*differ from what the model knows", printed)
    assert "The new model is better" in printed

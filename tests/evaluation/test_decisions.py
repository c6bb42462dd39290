"""Decisions in review sheets last: across sheets, across reviews, and across releases."""

import csv
from pathlib import Path

import pytest
import tiny

import hf_agn
from hf_agn import InputError
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.corrections import Corrections
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.sheet_sources import find_sheets
from hf_agn.data.sheets import as_cell, row_key
from hf_agn.data.sources import find_splits

pytestmark = pytest.mark.usefixtures("in_empty_folder")

RELEASED = tiny.ROOT / "tests" / "formats" / "sheet-v1"
ROWS = tiny.made_up(90, 3)
QUICK = {"model": "cnn", "settings": tiny.QUICK}


def write_rows(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def sheet(path, *decisions):
    """Write a sheet from each row's text, its label at the time or `None`, and its decision."""
    rows = [
        {"text": text, "label": as_cell(label or ""), "decision": new, "key": row_key(text, label)}
        for text, label, new in decisions
    ]
    return write_rows(path, rows)


def corrected(data, sheets, **request):
    corrections = Corrections(find_sheets(sheets))
    opener = find_splits(data)["train"]
    return dict(LabelledRows(opener, ColumnRequest(**request), False, corrections))


def row(number):
    return ROWS[number]["text"], ROWS[number]["label"]


def test_every_sheet_applies_and_the_later_one_wins():
    first = sheet("weeks/week-9.csv", (*row(0), "returns"), (*row(1), "returns"), ("hi", None, "a"))
    later = sheet(
        "weeks/week-10.csv",
        (row(1)[0], "returns", "weather"),  # This review saw the first one's decision.
        (*row(2), "(remove)"),
        ("hi", None, "login"),
    )
    Path("weeks/~$week-10.xlsx").write_bytes(b"a lock")
    expected = dict(map(row, range(90))) | {row(0)[0]: "returns", row(1)[0]: "weather"}
    expected["hi"] = "login"
    del expected[row(2)[0]]

    assert corrected(ROWS, [first, later]) == corrected(ROWS, "weeks") == expected
    assert corrected(ROWS, [later, first])["hi"] == "a"


def test_the_flag_may_be_repeated_for_train_and_update(cli, router):
    for week in (1, 2, 3):
        new = tiny.made_up(4, week, ["returns"])
        sheet(f"weeks/{week}.csv", *((one["text"], None, "returns") for one in new))
    flags = [f"--corrections=weeks/{week}.csv" for week in (1, 2, 3)]
    write_rows("rows.csv", ROWS)

    trained = cli("train", "rows.csv", "--output=m", *flags, *tiny.QUICK_FLAGS, "--json")
    updated = cli("update", router, "--output=u", "--corrections=weeks", "--force", "--json")

    assert trained.status == 0, trained.err
    assert "added 12" in trained.err
    assert Path("m/README.md").read_text().count("--corrections") == 3
    assert updated.json_lines()[0]["training"]["rows"] == 12


def test_review_leaves_out_what_was_decided_or_confirmed():
    rows = [one | {"label": "login"} if n % 7 == 0 else one for n, one in enumerate(ROWS)]
    inbox = [one["text"] for one in tiny.made_up(12, 6, ["returns", "weather"])]
    Path("weeks").mkdir()
    hf_agn.review(rows, "weeks/1.csv", unlabelled=inbox, corrections="weeks")
    first = read_rows("weeks/1.csv")
    suspects = [one for one in first if one["label"]]
    new = [one for one in first if not one["label"]]
    suspects[0]["decision"] = suspects[0]["label"]
    suspects[1]["decision"] = suspects[1]["suggestion"]
    new[0]["decision"] = "(remove)"
    new[1]["decision"] = "billing"
    write_rows("weeks/1.csv", first)

    hf_agn.review(rows, "weeks/2.csv", unlabelled=inbox, corrections="weeks")

    asked_again = {one["text"] for one in read_rows("weeks/2.csv")}
    assert asked_again.isdisjoint(one["text"] for one in first if one["decision"])
    assert {suspects[2]["text"], new[2]["text"]} <= asked_again
    with pytest.raises(InputError, match="earlier decisions"):
        hf_agn.review(rows, "weeks/1.csv", corrections="weeks", overwrite=True)


def test_a_decision_reaches_copies_but_no_text_with_other_numbers():
    texts = ["Error 4012 at the door", "error 4012 at the door!", "Error 5003 at the door"]
    rows = [*ROWS, *({"text": text, "label": "login"} for text in texts)]
    found = corrected(rows, sheet("s.csv", (texts[0], "login", "delivery")))
    assert [found[text] for text in texts] == ["delivery", "delivery", "login"]


@pytest.mark.parametrize("html_to_text", [True, False])
def test_a_released_sheet_still_applies(html_to_text):
    before = dict(
        LabelledRows(
            find_splits(RELEASED / "rows.csv")["train"],
            ColumnRequest(html_to_text=html_to_text),
            False,
        )
    )
    after = corrected(RELEASED / "rows.csv", RELEASED / "sheet.csv", html_to_text=html_to_text)

    [page] = (text for text in before if "card charged twice" in text)
    assert dict(after.items() - before.items()) == {
        "error 4012 when the parcel courier tracking is late": "delivery",
        page: "billing",
        "refund 2 damaged items back": "returns",
    }
    assert before.keys() - after.keys() == {"password reset locked account username"}


def test_the_decision_none_makes_a_label_that_is_always_unsure(router):
    texts = [one["text"] for one in tiny.made_up(40, 1, ["returns"])]
    filled = sheet("s.csv", *((text, None, "(none)") for text in texts))

    hf_agn.train(ROWS, "trained", corrections=filled, **QUICK)
    hf_agn.update(router, output="updated", corrections=filled, force=True)

    for folder in ("trained", "updated"):
        answers = [a for a in hf_agn.load(folder).predict(texts) if a["label"] == ""]
        assert len(answers) > 20
        assert all(answer["unsure"] for answer in answers)


def test_the_decision_none_means_a_models_own_none_label():
    found = corrected(ROWS, sheet("s.csv", (*row(0), "(none)")), none_label="login")
    assert found[row(0)[0]] == "login"


@pytest.mark.parametrize("several", [False, True])
def test_a_label_may_have_a_bar_in_its_name(several):
    def named(label):
        name = "a | b" if label == "login" else label
        return [name] if several else name

    rows = [one | {"label": named(one["label"])} for one in ROWS]
    text, label = next((one["text"], one["label"]) for one in rows if "a | b" not in one["label"])
    filled = sheet("s.csv", (text, label, "a | b | billing" if several else "a | b"))
    assert corrected(rows, filled)[text] == (["a | b", "billing"] if several else "a | b")

"""`compare`, `threshold`, the report and the splits do not flatter a model."""

import re
from pathlib import Path

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import hf_agn
from hf_agn import InputError
from hf_agn.data.splits import latest_rows
from hf_agn.evaluation.measures import compute_metrics
from hf_agn.evaluation.reporting.verdict import verdict
from hf_agn.exporting.cascade import choose_fallback

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ROWS = tiny.made_up(300, 2, noise=0.3)
STUDENT = {"augmented_rows": 300, "epochs": 5, "vnet_steps": 20}


def train(rows, output, **options):
    hf_agn.train(rows, output, model="cnn", settings=tiny.QUICK | {"epochs": 5}, **options)
    return output


def relabelled(rows, label):
    return [row | {"label": label} for row in rows]


def test_copies_make_no_promise(router):
    rows = tiny.made_up(30, 5)
    disguised = [row | {"text": row["text"] + "!" * n} for row in rows for n in range(12)]
    for options in ({"accuracy": 0.99}, {"accuracy": 0.95, "per_label": True}):
        with pytest.raises(InputError, match="copies of a row count once"):
            hf_agn.threshold(router, disguised, "safe", **options)


def test_copies_narrow_no_interval(router):
    hf_agn.update(router, output="m", rename={"billing": "shop > billing"})
    rows = [row | {"via": "chat"} for row in ROWS if row["label"] != "billing"]

    def intervals(rows):
        found = hf_agn.evaluate("m", rows, by="via", report="r.html")
        parts = [found, found["by"]["chat"], *found["levels"]]
        cards = re.findall(r'<span class="note">[\d.]+% to [\d.]+%', Path("r.html").read_text())
        assert len(cards) == 2
        cuts = [point and point["min_confidence"] for point in found["for_accuracy"].values()]
        return [part["accuracy_interval"] for part in parts], cards, cuts

    assert intervals([*rows, *rows[:20] * 30])[:2] == intervals(rows)[:2]
    assert intervals(rows * 3)[2] == pytest.approx(intervals(rows)[2])
    assert hf_agn.evaluate("m", rows * 3)["copies"] == 2 * len(rows)


def test_copies_give_no_verdict(router):
    hf_agn.update(router, output="m", rename={"billing": "delivery"}, force=True)
    rows = [row for row in ROWS if row["label"] != "billing"][:30] + relabelled(
        tiny.made_up(2, 6, ["billing"]), "billing"
    )
    once, often = (hf_agn.compare(router, "m", rows * times) for times in (1, 12))
    assert (often["verdict"], often["interval"]) == ("unclear", once["interval"])
    with pytest.raises(InputError, match="too few rows to judge by: 5 without their copies"):
        hf_agn.compare(router, "m", rows[:5] * 12)


def test_copies_do_not_let_a_student_answer_in_a_cascade():
    flawless = tiny.predictions("ab", [1] * 600, [1] * 600, np.linspace(0.5, 1, 600))
    assert choose_fallback(flawless, flawless, 0.005)["student_share"] == 1
    flawless.identities = list(range(50)) * 12
    chosen = choose_fallback(flawless, flawless, 0.005)
    assert chosen["student_share"] == 0
    wilson = binomtest(50, 50).proportion_ci(method="wilson")
    assert chosen["accuracy_interval"] == pytest.approx(list(wilson))


@pytest.mark.parametrize("per_label", [False, True])
def test_a_refusal_names_the_highest_accuracy_that_it_could_promise(router, per_label):
    with pytest.raises(InputError) as refusal:
        hf_agn.threshold(router, ROWS, "safe", accuracy=0.999, per_label=per_label)
    best = float(re.search(r"pass \D+(0\.\d+)", str(refusal.value))[1])
    with pytest.raises(InputError):
        hf_agn.threshold(router, ROWS, "safe", accuracy=best + 0.001, per_label=per_label)
    result = hf_agn.threshold(router, ROWS, "safe", accuracy=best, per_label=per_label)
    assert result["promised"] == best > 0.9


@pytest.mark.parametrize(("old_name", "new_name"), [("", None), ("", "other"), ("other", "")])
def test_compare_reads_the_none_label_of_either_model(router, old_name, new_name):
    def with_none_label(name, output):
        rows = ROWS + relabelled(tiny.made_up(100, 4, ["weather"]), name)
        return train(rows, output, none_label=name)

    old = with_none_label(old_name, "old")
    new = router if new_name is None else with_none_label(new_name, "new")
    rows = tiny.made_up(100, 7) + relabelled(tiny.made_up(80, 8, ["weather"]), old_name)

    found = hf_agn.compare(old, new, rows, fail_if_worse=True)

    assert found["rows"] == 180
    assert found["old"] == hf_agn.evaluate(old, rows)["accuracy"] > 0.9
    assert found["failed"] == (new_name is None)
    assert found["new"] < 0.6 if new_name is None else found["new"] > 0.9


def test_compare_renames_the_blank_label_as_it_is_shown():
    strangers = tiny.made_up(100, 4, ["weather"])
    train(ROWS + relabelled(strangers, ""), "blank", none_label="")
    train(ROWS + strangers, "named")
    rows = tiny.made_up(60, 7) + tiny.made_up(60, 8, ["weather"])
    for models in [("blank", "named", "(none)=weather"), ("named", "blank", "weather=(none)")]:
        found = hf_agn.compare(*models[:2], rows, rename=[models[2]])
        assert (found["rows"], found["added_labels"], found["removed_labels"]) == (120, [], [])
        assert min(found["old"], found["new"]) > 0.9


@pytest.mark.parametrize("harm", ["confused", "dropped", None])
def test_a_new_label_hides_no_harm_to_the_old_ones(router, cli, harm):
    rows = tiny.made_up(400, 10, ["billing", "delivery", "login", "returns"])
    if harm == "dropped":
        rows = [row for row in rows if row["label"] != "login"]
    elif harm == "confused":
        rows += relabelled(tiny.made_up(400, 11, ["login"]), "returns")
    train(rows, "new")
    tiny.dataset(tiny.made_up(90, 12) + tiny.made_up(200, 13, ["returns"])).to_csv("rows.csv")

    outcome = cli("compare", router, "new", "rows.csv", "--fail-if-worse")

    assert hf_agn.compare(router, "new", "rows.csv")["verdict"] == "better"
    assert outcome.status == (0 if harm is None else 3)
    assert ("worse on the old labels" in outcome.out) == (harm is not None)


def headline(right, rows):
    truth = [row % 4 for row in range(rows)]
    answers = truth[:right] + [(label + 1) % 4 for label in truth[right:]]
    predictions = tiny.predictions("abcd", answers, truth)
    return verdict(predictions, compute_metrics(predictions))[0]


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_headline_never_contradicts_the_figures(rows, share):
    said = headline(round(share * rows), rows)
    assert ("too few" in said) == ("too few" in headline(rows, rows)) == (rows < 100)
    assert "not rare" not in said or share < 0.95


def test_labels_that_cannot_be_measured_are_not_the_weakest(router):
    rows = [row for row in ROWS if row["label"] != "login"]
    rows += relabelled(tiny.made_up(9, 4, ["login"]), "unheard of")
    hf_agn.evaluate(router, rows, report="r.html")
    page = Path("r.html").read_text()
    table = page.partition('<section id="labels">')[2].partition("</section>")[0]
    names = re.findall(r'<tr><td dir="auto">([^<]+)', table)
    assert set(names[2:]) == {"login", "unheard of"}
    assert ">0.0%" not in table
    assert "weakest on" not in page
    assert "It lacks these labels, so their texts count as wrong: unheard of" in page


def test_a_report_masks_each_sender_and_keeps_them_apart(router):
    senders = ["ann@shop.example", "bob@shop.example", "Eve <eve@mail.example>", "+31 20 5550123"]
    rows = [row | {"sender": senders[n % 4]} for n, row in enumerate(ROWS[:42])]
    hf_agn.evaluate(router, rows, by="sender", report="r.html")
    page = Path("r.html").read_text()
    assert not re.search("shop.example|mail.example|5550123", page)
    table = page.partition('<section id="by">')[2].partition("</section>")[0]
    cells = re.findall(r'<td dir="auto">([^<]+)</td><td class="number">(\d+)', table)
    assert len(dict(cells)) == 4
    assert sorted(int(count) for _, count in cells) == [10, 10, 11, 11]


@given(st.integers(0, 1000), st.integers(5, 300), st.floats(0, 1))
def test_a_split_by_time_takes_only_late_rows_and_whole_groups_or_refuses(seed, groups, regulars):
    random = np.random.default_rng(seed)
    times = np.arange(300.0) // 4
    is_regular = random.random(300) < regulars
    units = np.where(is_regular, random.integers(groups, size=300), 1000 + np.arange(300))
    late = times >= np.quantile(times, 0.8)
    try:
        aside = latest_rows(units, ["a"] * 300, times, share=0.1)
    except InputError:
        assert (~np.isin(units[late], units[~late])).sum() < 10
    else:
        assert times[aside].min() >= np.quantile(times, 0.8) - 1
        assert not set(units[aside]) & set(units[~aside])


def test_regular_customers_cannot_be_split_by_time_as_well():
    rows = [
        row | {"customer": f"c{n % 20}", "sent": f"2025-{1 + n // 28:02}-{1 + n % 28:02}"}
        for n, row in enumerate(ROWS)
    ]
    with pytest.raises(InputError, match="cannot both be the latest and be new"):
        train(rows, "m", time_column="sent", group_column="customer")


@pytest.mark.usefixtures("short_rehearsal")
def test_a_student_keeps_a_label_that_an_update_added_or_is_not_made(router):
    returns = tiny.made_up(60, 20, ["returns"])
    hf_agn.update(router, returns, "teacher")
    inbox = [row["text"] for row in tiny.made_up(500, 21, noise=0.3)]
    for unlabelled in (None, inbox):
        with pytest.raises(InputError, match="would lose them: returns"):
            hf_agn.distill("teacher", ROWS, "student", settings=STUDENT, unlabelled=unlabelled)

    texts = [row["text"] for row in returns]
    hf_agn.distill("teacher", ROWS + returns, "by rows", settings=STUDENT)
    hf_agn.distill("teacher", ROWS, "by texts", settings=STUDENT, unlabelled=inbox + texts)

    for student in ("by rows", "by texts"):
        assert hf_agn.evaluate(student, tiny.made_up(100, 22, ["returns"]))["accuracy"] > 0.8

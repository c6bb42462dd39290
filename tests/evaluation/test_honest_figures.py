"""No figure flatters, and what a figure does not cover stands beside it."""

import random
from pathlib import Path

import pytest
import tiny
from datasets import ClassLabel
from evaluate import evaluator
from scipy.stats import binomtest
from written import write_csv

import hf_agn
from hf_agn.evaluation.measures import accuracy

pytestmark = pytest.mark.usefixtures("in_empty_folder")

STUDENT = {"augmented_rows": 100, "epochs": 1, "vnet_steps": 20, "narrowed_size": 8}


def train(rows, output="m", **options):
    return hf_agn.train(tiny.dataset(rows), output, model="cnn", settings=tiny.QUICK, **options)


def test_a_rare_label_is_measured_if_it_can_be_and_otherwise_named(cli):
    labels = ["common"] * 236 + ["rare"] * 3 + ["single"]
    write_csv("rows.csv", [["text", "label"], *zip(tiny.TEXTS, labels, strict=True)])

    printed = cli("train", "rows.csv", "--output=m", *tiny.QUICK_FLAGS).out
    [result] = cli("train", "rows.csv", "--output=n", "--json", *tiny.QUICK_FLAGS).json_lines()

    validation = result["validation"]
    assert validation["per_label"]["rare"]["rows"] == 1
    assert validation["macro_f1"] < 0.6
    assert validation["unmeasured_labels"] == ["single"]
    for shown in (printed, Path("m/README.md").read_text()):
        assert "not measured, since no row has them: single" in shown


def test_copies_in_disguise_do_not_make_random_labels_look_learnt():
    chance = random.Random(0)
    rows = []
    for text in tiny.TEXTS[:80]:
        label = chance.choice("abcd")
        spellings = [text, f"{text}!!", text.upper(), text.replace(" ", "  "), f"[{text}]"]
        spellings += [f"{text} #{chance.randrange(1000, 99999)}" for _ in range(3)]
        rows += [{"text": spelling, "label": label} for spelling in spellings]
    validation = train(rows, epochs=6)["validation"]
    assert validation["rows"] % 8 == 0
    assert validation["accuracy"] < 0.7


def test_rows_left_out_overlap_and_the_interval_reach_the_json_the_card_and_the_report(cli):
    rows = [(row["text"], row["label"]) for row in tiny.ROWS]
    write_csv("train.csv", [["text", "label"], *rows[:200], ("", "bug"), ("unlabelled", "")])
    write_csv("test.csv", [["text", "label"], *rows[195:], ("unlabelled", "")])
    call = ["train", "train.csv", "--test=test.csv", "--output=m", "--json", *tiny.QUICK_FLAGS]

    [result] = cli(*call).json_lines()
    [again] = cli("evaluate", "m", "train.csv", "--report=report.html", "--json").json_lines()

    test = result["test"]
    card = Path("m/README.md").read_text()
    assert (result["training"]["left_out"], test["left_out"], test["overlap"]) == (2, 1, 5)
    wilson = binomtest(round(test["accuracy"] * 45), 45).proportion_ci(method="wilson")
    assert test["accuracy_interval"] == pytest.approx(list(wilson), abs=1e-6)
    for said in ("2 rows were left out", "1 row was left out", "5 of the 45 rows overlap"):
        assert said in card
    assert f"{wilson.low:.1%} to {wilson.high:.1%}" in card
    assert (again["left_out"], again["overlap"]) == (1, result["training"]["rows"])
    for shown in (Path("report.html").read_text(), cli("evaluate", "m", "train.csv").out):
        assert f"{again['overlap']} of the 201 rows overlap" in shown
    assert "1 row was left out" in Path("report.html").read_text()
    assert hf_agn.evaluate("m", "test.csv")["overlap"] is None


@pytest.mark.parametrize("other", ["priority", "category", "predicted_label"])
def test_evaluate_does_not_score_against_some_other_column(cli, trained, other):
    values = tiny.LABELS if other == "predicted_label" else ["high", "low"]
    rows = ((text, values[n % len(values)]) for n, text in enumerate(tiny.TEXTS))
    write_csv("rows.csv", [["text", other], *rows])
    outcome = cli("evaluate", trained(), "rows.csv")
    assert outcome.status == 2
    assert "--label-column" in outcome.err


def test_a_class_label_keeps_its_ids_so_that_the_evaluator_agrees():
    names = tiny.LABELS[::-1]
    rows = tiny.dataset().cast_column("label", ClassLabel(names=names))
    hf_agn.train(rows, "m", model="cnn", settings=tiny.QUICK)
    predictor = hf_agn.load("m")

    found = evaluator("text-classification").compute(
        predictor.scorer.model,
        rows,
        tokenizer=predictor.scorer.tokenizer,
        metric=hf_agn.ClassificationMetrics(),
        label_mapping=predictor.scorer.model.config.label2id,
    )

    assert list(predictor.task.labels) == names
    assert found["accuracy"] == pytest.approx(hf_agn.evaluate("m", rows)["accuracy"])


def test_distill_refuses_rows_of_one_label(trained):
    rows = tiny.dataset([row for row in tiny.ROWS if row["label"] == "bug"])
    with pytest.raises(hf_agn.InputError, match='one label, "bug"'):
        hf_agn.distill(trained(), rows, "student", settings=STUDENT)


def test_distill_sets_aside_the_rows_that_its_teacher_did():
    taught = train(tiny.ROWS, seed=7)
    shuffled = tiny.dataset(random.Random(0).sample(tiny.ROWS, len(tiny.ROWS)))
    result = hf_agn.distill("m", shuffled, "student", settings=STUDENT, seed=1)
    assert result["teacher"]["validation"]["per_label"] == taught["validation"]["per_label"]
    assert result["validation"]["overlap"] == 0


@pytest.mark.parametrize(
    ("rows", "options"),
    [(tiny.ROWS[:200], {}), (tiny.ROWS[:60], {"validation": tiny.dataset(tiny.ROWS[60:190])})],
    ids=["the whole set", "a part, which only the counts can tell"],
)
def test_distill_gives_no_figures_for_rows_that_the_teacher_trained_on(caplog, rows, options):
    unseen = tiny.dataset(tiny.ROWS[200:])
    train(tiny.ROWS[:200], validation=unseen)

    result = hf_agn.distill("m", tiny.dataset(rows), "s", settings=STUDENT, test=unseen, **options)

    assert (result["validation"], result["teacher"]["validation"]) == (None, None)
    assert result["test"]["rows"] == 40
    assert "give --validation rows that it has not seen" in caplog.text
    assert "| validation |" not in Path("s/README.md").read_text()


@pytest.mark.parametrize("teacher", ["updated", "exported"])
@pytest.mark.usefixtures("short_rehearsal")
def test_a_teacher_whose_record_does_not_clear_the_rows_gets_no_figures_either(teacher):
    grown = tiny.dataset([*tiny.ROWS[:200], {"text": "one more row", "label": "bug"}])
    if teacher == "updated":
        train(tiny.ROWS[:200])
        hf_agn.update("m", grown, "teacher", counts_only=True)
        rows = tiny.dataset(tiny.ROWS[:200])
    else:
        train(tiny.ROWS[:200], validation=tiny.dataset(tiny.ROWS[200:]))
        hf_agn.export("m", "teacher")
        rows = grown
    settings = STUDENT | {"word_vectors": "random"}
    assert hf_agn.distill("teacher", rows, "s", settings=settings)["validation"] is None


def test_an_interval_reaches_a_perfect_score_exactly():
    for rows in range(1, 300):
        assert accuracy.wilson(rows, rows)[1] == 1
        assert accuracy.wilson(0, rows)[0] == 0

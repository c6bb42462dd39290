"""Familiarity, the none label and policies: which texts go to a person."""

import json
import shutil

import child
import numpy as np
import pytest
import tiny
import torch
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import hf_agn

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FORMATS = tiny.ROOT / "tests" / "formats"
APRIL, MAY = (tiny.made_up(1000, seed, noise=0.3) for seed in (2, 3))
STRANGERS = tiny.made_up(200, 4, ("weather",))


def answers(model, rows, key, **options):
    found = hf_agn.load(model).predict([row["text"] for row in rows], **options)
    return np.array([answer[key] for answer in found])


def test_a_familiarity_of_five_percent_turns_away_about_that_many_and_most_strangers(router):
    ordinary, strange = (answers(router, rows, "familiarity") for rows in (MAY, STRANGERS))
    assert (ordinary < 0.05).mean() == pytest.approx(0.05, abs=0.03)
    assert ordinary.mean() == pytest.approx(0.5, abs=0.05)
    assert (strange < 0.05).mean() > 0.9
    is_ordinary = [True] * len(MAY) + [False] * len(STRANGERS)
    by_score = roc_auc_score(is_ordinary, answers(router, MAY + STRANGERS, "score"))
    assert roc_auc_score(is_ordinary, np.append(ordinary, strange)) > by_score


@pytest.mark.parametrize("name", ["cnn", "adasent", "bert"])
def test_an_export_has_its_models_familiarity_whatever_the_batch(trained, name):
    hf_agn.export(trained(name), "export")
    texts = [{"text": text} for text in [*tiny.TEXTS[:20], *tiny.AWKWARD_TEXTS]]
    expected = answers(trained(name), texts, "familiarity")
    assert expected.std() > 0.1
    assert answers("export", texts, "familiarity") == pytest.approx(expected, abs=2e-3)
    alone = [answers(trained(name), [text], "familiarity")[0] for text in texts[:3]]
    assert alone == pytest.approx(expected[:3], abs=2e-3)


def test_a_student_and_its_cascade_know_strangers(router):
    quick = {"augmented_rows": 0, "epochs": 3, "vnet_steps": 20}
    april = tiny.dataset(APRIL)
    may = tiny.dataset(MAY)
    hf_agn.distill(router, april, "student", settings=quick)
    hf_agn.export("student", "table", int8=True)
    hf_agn.export("student", "both", fallback=router, validation=may, max_loss=0.02)
    for model in ("student", "table", "both"):
        assert (answers(model, MAY, "familiarity") < 0.05).mean() < 0.12
        assert (answers(model, STRANGERS, "familiarity") < 0.1).mean() > 0.8


def test_several_labels_to_a_row_have_a_familiarity_and_a_policy():
    def with_sets(seed):
        pairs = zip(tiny.made_up(500, seed), tiny.made_up(500, seed + 10), strict=True)
        return [
            {"text": f"{a['text']} {b['text']}", "label": sorted({a["label"], b["label"]})}
            for a, b in pairs
        ]

    hf_agn.train(tiny.dataset(with_sets(0)), "m", model="cnn", settings=tiny.QUICK | {"epochs": 20})
    assert np.median(answers("m", with_sets(1), "familiarity")) > 0.3
    assert np.median(answers("m", STRANGERS, "familiarity")) < 0.05
    result = hf_agn.threshold("m", tiny.dataset(with_sets(1)), "safe", accuracy=0.9)
    assert result["answered"] > 0.5
    assert hf_agn.evaluate("safe", tiny.dataset(with_sets(2)))["answered_accuracy"] >= 0.9
    hf_agn.threshold("m", tiny.dataset(with_sets(1)), "blank", accuracy=0.9, none_label="")
    assert hf_agn.load("blank").task.none_label == ""
    with pytest.raises(hf_agn.InputError, match="Leave out per_label"):
        hf_agn.threshold("m", tiny.dataset(with_sets(1)), "each", per_label=True)


@pytest.mark.parametrize("name", ["v3/student", "export-v1/cascade"])
def test_an_older_model_gives_no_familiarity(cli, name):
    [answer] = cli("predict", FORMATS / name, "--text", "my card", "--json").json_lines()
    assert answer["familiarity"] is None
    outcome = cli("predict", FORMATS / name, "--text", "my card", "--min-familiarity", 0.05)
    assert outcome.status == 2
    assert "gives no familiarity" in outcome.err


def test_a_model_that_was_trained_further_has_no_familiarity_until_it_is_calibrated(router, caplog):
    model = AutoModelForSequenceClassification.from_pretrained(router)
    tokenizer = AutoTokenizer.from_pretrained(router)
    tokenizer.save_pretrained("m")
    model.to(torch.bfloat16).float().save_pretrained("m")
    assert answers("m", MAY[:1], "familiarity")[0] is not None

    model.get_input_embeddings().weight.data.neg_()
    model.save_pretrained("m")
    assert answers("m", MAY[:1], "familiarity")[0] is None
    assert "trained further" in caplog.text

    ids = [model.config.label2id[row["label"]] for row in APRIL]
    rows = tiny.dataset(APRIL).map(lambda row: tokenizer(row["text"])).remove_columns("label")
    hf_agn.fit_label_means(model, rows.add_column("label", ids).select(range(500)), tokenizer)
    hf_agn.calibrate(model, rows.add_column("label", ids).select(range(500, 1000)))
    model.save_pretrained("m")
    assert answers("m", MAY, "familiarity").mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", ["Other", ""])
@pytest.mark.usefixtures("short_rehearsal")
def test_an_answer_of_the_none_label_is_always_unsure(cli, tmp_path, name):
    others = [row | {"label": name} for row in STRANGERS]
    lines = [f"{row['text']},{row['label']}" for row in [*APRIL[:300], *others]]
    (tmp_path / "rows.csv").write_text("\n".join(["text,label", *lines]))
    outcome = cli(
        "train", "rows.csv", "--output=m", "--none-label", name.lower(), *tiny.QUICK_FLAGS
    )
    assert outcome.status == 0, outcome.err
    hf_agn.export("m", "export")

    for model in ("m", "export"):
        found = hf_agn.load(model).predict(["rain and fog and snow", "my card payment invoice"])
        assert [(answer["label"], answer["unsure"]) for answer in found] == [
            (name, True),
            ("billing", False),
        ]
    metrics = hf_agn.evaluate("m", "rows.csv")
    assert (metrics["rows"], metrics["left_out"], metrics["none_rows"]) == (500, 0, 200)
    assert metrics["none_turned_away"] > 0.95
    assert metrics["answered"] == pytest.approx(0.6, abs=0.02)
    assert (name or "(none)") in cli("evaluate", "m", "rows.csv", "--report=r.html").out

    assert hf_agn.update("m", tiny.dataset(others[:5]), "more")["learnt"] == 1
    hf_agn.update("m", output="merged", rename={name: "login"}, force=True)
    merged = hf_agn.load("merged").task
    assert (merged.labels, merged.none_label) == (("billing", "delivery", "login"), None)


def test_a_none_label_that_no_row_has_is_refused(cli):
    outcome = cli("train", tiny.EXAMPLE, "--output=m", "--none-label=other", *tiny.QUICK_FLAGS)
    assert outcome.status == 2
    assert 'has no label "other"' in outcome.err


def test_blank_rows_measure_a_model_that_has_no_none_label(router):
    rows = tiny.dataset([*MAY[:100], *(row | {"label": ""} for row in STRANGERS)])
    assert hf_agn.evaluate(router, rows)["left_out"] == 200
    assert hf_agn.evaluate(router, rows, none_label="")["none_turned_away"] == 0
    assert (
        hf_agn.evaluate(router, rows, none_label="", min_familiarity=0.05)["none_turned_away"] > 0.9
    )


@pytest.mark.parametrize("exported", [False, True])
def test_a_policy_is_saved_in_a_copy_and_holds_on_new_rows(cli, router, tmp_path, exported):
    source = hf_agn.export(router, "export")["output"] if exported else router
    before = child.contents(tmp_path / source)
    (tmp_path / "april.jsonl").write_text("\n".join(map(json.dumps, APRIL)))

    call = "threshold", source, "april.jsonl", "--accuracy=0.97", "--output=safe", "--json"
    [result] = cli(*call).json_lines()

    assert child.contents(tmp_path / source) == before
    assert result["min_familiarity"] == 0.05
    assert 0.6 < result["answered"] < 0.95
    assert hf_agn.evaluate("safe", "april.jsonl")["answered"] == result["answered"]
    unsure = answers("safe", MAY, "unsure")
    expected = answers(source, MAY, "score") < result["min_confidence"]
    assert (unsure == expected | (answers(source, MAY, "familiarity") < 0.05)).all()
    right = answers("safe", MAY, "label") == [row["label"] for row in MAY]
    assert right.mean() < 0.95
    assert right[~unsure].mean() >= 0.97
    assert hf_agn.evaluate("safe", tiny.dataset(MAY))["answered_accuracy"] == right[~unsure].mean()
    assert answers("safe", STRANGERS, "unsure").mean() > 0.9
    assert not answers("safe", MAY, "unsure", min_confidence=0, min_familiarity=0).any()
    assert "accuracy of 97%" in (tmp_path / "safe" / "README.md").read_text()
    if not exported:
        assert (
            pipeline("text-classification", model="safe")("card invoice")[0]["label"] == "billing"
        )


def test_each_label_keeps_the_accuracy_or_is_never_answered(cli, router, tmp_path):
    def with_few_logins(rows):
        return [row for row in rows if row["label"] != "login"] + rows[:30]

    few_logins = with_few_logins(APRIL + MAY)
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, few_logins)))
    outcome = cli("threshold", router, "rows.jsonl", "--per-label", "--output=safe")
    assert "always be unsure" in outcome.err
    assert "at least 59" in outcome.err

    june = with_few_logins(tiny.made_up(2000, 5, noise=0.3))
    labels = answers("safe", june, "label")
    unsure = answers("safe", june, "unsure")
    right = labels == [row["label"] for row in june]
    assert unsure[labels == "login"].all()
    for label in ("billing", "delivery"):
        answered = (labels == label) & ~unsure
        assert answered.sum() > 300
        assert right[answered].mean() >= 0.94


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (APRIL[:40], [], "at least 59 answered rows"),
        (APRIL[:200], ["--accuracy=0.999"], "at least 2,995 answered rows"),
        (APRIL[:100], ["--per-label"], "at least 59 answered rows of each label"),
        ([row | {"label": "login"} for row in APRIL], [], "too often wrong"),
        (APRIL, ["--accuracy=95"], "such as 0.95"),
    ],
)
def test_what_the_rows_cannot_show_is_never_promised(cli, router, tmp_path, rows, flags, message):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    outcome = cli("threshold", router, "rows.jsonl", "--output=safe", *flags)
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "safe").exists()


@pytest.mark.usefixtures("short_rehearsal")
def test_the_promise_goes_where_the_scores_do_and_no_further(router, tmp_path, caplog):
    def policy(file):
        return json.loads((tmp_path / file).read_text())["policy"]

    hf_agn.threshold(router, tiny.dataset(APRIL), "safe", per_label=True)
    hf_agn.export("safe", "float")
    hf_agn.update("safe", output="renamed", rename="login=access")
    assert policy("float/export.json") == policy("safe/config.json")
    assert policy("renamed/config.json")["accuracy"] == 0.95
    assert (answers("renamed", MAY, "unsure") == answers("safe", MAY, "unsure")).all()
    assert "hf-agn threshold" not in caplog.text

    hf_agn.export("safe", "int8", int8=True)
    hf_agn.update("safe", tiny.dataset(MAY[:20]), "updated")
    for file in ("int8/export.json", "updated/config.json"):
        assert policy(file) == policy("safe/config.json") | {"accuracy": None}
    assert caplog.text.count("hf-agn threshold") == 2


@pytest.mark.parametrize(
    "damage", [{"policy": {"min_confidence": 0.5}}, {"strangeness_weights": {}}, {"probe": []}]
)
def test_a_damaged_record_is_named(router, tmp_path, damage):
    config = shutil.copytree(router, tmp_path / "m") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | damage))
    with pytest.raises(hf_agn.InputError, match=f"is damaged: its {next(iter(damage))}"):
        hf_agn.load("m")

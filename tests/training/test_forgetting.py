"""An update does no harm, whatever rows it is given."""

import json
import random

import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import load_file

import hf_agn

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TEST, NEW_ROWS = tiny.made_up(1500, 7, noise=0.3), tiny.made_up(600, 8, noise=0.3)
RETURNS = tiny.made_up(300, 6, ("returns",))


def accuracy(model, rows=TEST):
    return hf_agn.evaluate(model, tiny.dataset(rows))["accuracy"]


def of_label(rows, label):
    return [row for row in rows if row["label"] == label]


def relabelled(rows, label):
    return [row | {"label": label} for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        NEW_ROWS[:1],
        of_label(NEW_ROWS, "login"),
        tiny.made_up(900, 11, ("login",)),
        tiny.made_up(1500, 0, noise=0.3)[100:300],
        NEW_ROWS[:3] * 100,
        RETURNS[:1],
        RETURNS[:200],
    ],
    ids=["one row", "one label", "a flood", "seen", "repeated", "a new row", "a new label"],
)
def test_the_old_labels_keep_their_accuracy(router, rows):
    result = hf_agn.update(router, tiny.dataset(rows), "m")
    assert accuracy("m") >= accuracy(router) - 0.01
    assert result["method"] == "adjusted"
    assert result["old_labels"]["measured_on"] == "made-up rows"
    familiarity = hf_agn.load("m").answers([row["text"] for row in TEST]).familiarity
    assert (familiarity < 0.05).mean() < 0.1


def test_corrections_are_learnt_without_harm_to_other_rows_unless_by_force(trained):
    corrected = relabelled(of_label(tiny.ROWS, "login")[:4], "bug")
    rest = [row for row in tiny.ROWS if row["text"] not in {row["text"] for row in corrected}]
    result = hf_agn.update(trained(), tiny.dataset(corrected), "m")
    hf_agn.update(trained(), tiny.dataset(corrected), "forced", force=True)
    assert accuracy(trained(), corrected) == 0
    assert accuracy("m", corrected) == result["learnt"] >= 0.75
    assert accuracy("forced", corrected) == 1
    assert accuracy("forced", rest) < accuracy(trained(), rest) - 0.02 < accuracy("m", rest)


def test_three_rows_teach_a_label_that_later_rows_improve(router):
    hf_agn.update(router, tiny.dataset(RETURNS[:3]), "first")
    hf_agn.update("first", tiny.dataset(RETURNS[3:60]), "second")
    hf_agn.export("second", "export")
    first, second = (accuracy(model, RETURNS[100:]) for model in ("first", "export"))
    assert 0.5 < first < second
    assert second > 0.9
    assert accuracy("second") >= accuracy(router) - 0.015


def test_a_label_needs_only_a_description(cli, router):
    description = " ".join(tiny.TOPICS["returns"])
    outcome = cli("update", router, "--add-label", f"q7={description}", "--output=m")
    assert "New labels: q7" in outcome.out, outcome.err
    assert accuracy("m", relabelled(RETURNS, "q7")) > 0.8
    assert accuracy("m") >= accuracy(router) - 0.01


@pytest.mark.usefixtures("short_rehearsal")
def test_under_three_rows_a_label_stores_nothing_of_them(router):
    for name, rows in (("a", RETURNS[:2] * 5), ("b", RETURNS[2:4])):
        hf_agn.update(router, tiny.dataset(rows), name)
    old, first, second = (load_file(f"{model}/model.safetensors") for model in (router, "a", "b"))
    tiny.assert_close(first["label_means.means"][-1], second["label_means.means"][-1], 0.05)
    assert torch.equal(first["label_means.covariance"], old["label_means.covariance"])
    assert torch.equal(first["linear_path.keys"], second["linear_path.keys"])
    assert first["agn.term_statistics.table.label_totals"][-1] == 0


def test_a_trained_model_has_no_mean_of_fewer_than_three_texts():
    rare = relabelled(tiny.ROWS[:2], "my card") * 3
    hf_agn.train(tiny.dataset([*tiny.ROWS[2:], *rare]), "m", model="cnn", settings=tiny.QUICK)
    scorer = hf_agn.load("m").scorer
    label = scorer.task.labels.index("my card")
    name = scorer.model.agn(**scorer.tokenizer("my card", return_tensors="pt")).pooler_output
    assert scorer.model.label_means.rows[label] == 0
    tiny.assert_close(scorer.model.label_means.means[label], name[0].detach())


@pytest.mark.usefixtures("short_rehearsal")
def test_the_label_means_add_up(router):
    hf_agn.update(router, tiny.dataset(NEW_ROWS[:90]), "m", settings={"seed": 1})
    old, new = (hf_agn.load(model).scorer for model in (router, "m"))
    texts = [row["text"] for row in of_label(NEW_ROWS[:90], "billing")]
    features = new.model.agn(
        **new.tokenizer(texts, padding=True, return_tensors="pt")
    ).pooler_output
    before, after = old.model.label_means, new.model.label_means
    assert after.rows[0] == before.rows[0] + len(texts)
    expected = (before.means[0] * before.rows[0] + features.detach().sum(0)) / after.rows[0]
    tiny.assert_close(after.means[0], expected, 1e-4)


@pytest.mark.usefixtures("short_rehearsal")
def test_the_same_file_is_skipped_and_a_corrected_one_is_not(router):
    rows = NEW_ROWS[:40]
    first = hf_agn.update(router, tiny.dataset(rows), "first")
    second = hf_agn.update("first", tiny.dataset(reversed(rows)), "second")
    assert (first["skipped"], second["skipped"]) == (False, True)
    assert second["training"]["rows"] == 0
    old, new = (load_file(f"{model}/model.safetensors") for model in ("first", "second"))
    assert all(torch.equal(old[name], new[name]) for name in old)

    other = next(label for label in ("login", "billing") if label != rows[0]["label"])
    third = hf_agn.update("second", tiny.dataset(relabelled(rows[:1], other) + rows[1:]), "third")
    assert third["training"]["rows"] == 40


@pytest.mark.usefixtures("short_rehearsal")
def test_no_digest_is_stored_of_a_few_rows(router):
    hf_agn.update(router, tiny.dataset(NEW_ROWS[:9]), "m")
    assert hf_agn.load("m").task.data_sets == hf_agn.load(router).task.data_sets


@pytest.mark.parametrize("validated", [False, True])
def test_a_clearly_worse_model_is_saved_only_by_force(cli, router, tmp_path, validated):
    wrong = relabelled(tiny.made_up(450, 12, ("login",)), "billing")
    wrong += relabelled(tiny.made_up(450, 13, ("billing",)), "login")
    for name, rows in (("wrong", wrong), ("april", TEST)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    call = ["update", router, "wrong.jsonl", "--output=m", "--json"]
    call += ["--validation=april.jsonl"] if validated else []

    outcome = cli(*call)

    assert outcome.status == 2
    assert "clearly worse" in outcome.err
    assert ("validation rows" if validated else "made-up rows") in outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["april.jsonl", "wrong.jsonl"]
    [result] = cli(*call, "--force").json_lines()
    assert {"billing", "login"} <= set(result["worse_labels"])
    assert accuracy("m") < accuracy(router) - 0.05


@pytest.mark.usefixtures("short_rehearsal")
def test_many_mixed_rows_train_the_network(capsys):
    settings = tiny.QUICK | {"epochs": 3}
    hf_agn.train(
        tiny.dataset(tiny.made_up(40, 1, noise=0.3)), "few", model="cnn", settings=settings
    )
    result = hf_agn.update("few", tiny.dataset(NEW_ROWS), "m")
    assert result["method"] == "fine-tuned"
    assert "examples/s" not in capsys.readouterr().err  # No bar of `datasets` is left in a log.
    assert result["old_labels"]["measured_on"] == "validation rows"
    assert result["old_labels"]["before"] == result["before"]["accuracy"]
    assert accuracy("m") > accuracy("few") + 0.02
    assert hf_agn.load("m").scorer.model.label_means.rows.sum() == pytest.approx(0.9 * 640, abs=5)


@pytest.mark.usefixtures("short_rehearsal")
def test_renaming_changes_no_score_and_rows_may_have_either_name(router):
    swap = {"login": "billing", "billing": "Login", "delivery": "post=mail"}
    result = hf_agn.update(router, output="m", rename=swap)
    old, new = hf_agn.load(router), hf_agn.load("m")
    assert result["method"] == "copied"
    assert new.task.labels == ("Login", "post=mail", "billing")
    texts = [row["text"] for row in TEST[:50]]
    assert np.array_equal(old.scores(texts), new.scores(texts))

    rows = relabelled(NEW_ROWS[:1], "post=mail") + relabelled(NEW_ROWS[1:2], "Post")
    result = hf_agn.update("m", tiny.dataset(rows), "n", rename="post=mail=post")
    assert result["new_labels"] == []
    assert hf_agn.load("n").task.labels == ("Login", "post", "billing")


@pytest.mark.parametrize("name", ["router", "bert", "adasent"])
@pytest.mark.usefixtures("short_rehearsal")
def test_merged_labels_answer_for_both_their_parts(router, trained, name):
    source, rows = (router, TEST) if name == "router" else (trained(name), tiny.ROWS)
    hf_agn.update(source, output="m", rename="login=Billing")
    old, new = hf_agn.load(source), hf_agn.load("m")
    assert new.task.labels == tuple(label for label in old.task.labels if label != "login")
    merged = [row | {"label": row["label"].replace("login", "billing")} for row in rows]
    assert accuracy("m", merged) >= accuracy(source, rows) - 0.03
    totals = [model.scorer.model.term_statistics.table.label_totals for model in (old, new)]
    assert totals[1][0] == totals[0][0] + totals[0][old.task.labels.index("login")]


def test_a_model_without_counts_is_updated_by_its_label_means():
    settings = tiny.QUICK | {"epochs": 6}
    hf_agn.train(tiny.dataset(NEW_ROWS), "plain", model="cnn", fusion="none", settings=settings)
    result = hf_agn.update("plain", tiny.dataset(of_label(TEST, "login")[:100]), "m")
    assert (result["method"], result["old_labels"]) == ("adjusted", None)
    assert accuracy("m", TEST[400:]) >= accuracy("plain", TEST[400:]) - 0.01


@pytest.mark.long
def test_a_fast_model_of_trec_survives_one_label_and_a_new_one(benchmark_data):
    def read(name, split):
        lines = (benchmark_data / name / f"{split}.jsonl").read_text().splitlines()
        return list(map(json.loads, lines))

    rows, test = read("trec", "train"), read("trec", "test")
    quick = {"word_vectors": "random", "epochs": 2}
    hf_agn.train(tiny.dataset(rows[:2000]), "m", recipe="fast", settings=quick)
    before = accuracy("m", test)
    answers = hf_agn.load("m").predict([row["text"] for row in rows[2000:2200]])
    wrong = [r for r, a in zip(rows[2000:], answers, strict=False) if a["label"] != r["label"]]
    updates = {
        "one label": of_label(rows[2000:], "HUM")[:200],
        "corrections": wrong[:10],
        "new label": relabelled(read("banking77", "train")[::45], "bank"),
    }
    for name, new in updates.items():
        hf_agn.update("m", tiny.dataset(new), name)
        assert accuracy(name, test) >= before - 0.015, name
    assert accuracy("corrections", wrong[:10]) >= 0.8
    assert accuracy("new label", relabelled(read("banking77", "test")[::10], "bank")) > 0.6


@pytest.mark.parametrize("name", ["v1/cnn", "v2/cnn-pairs", "v3/student"])
def test_an_older_model_takes_a_row_that_it_agrees_with(name):
    old = hf_agn.load(folder := tiny.ROOT / "tests" / "formats" / name)
    row = tiny.rows_for(old)[0]
    text = (row["text"], row[old.task.columns.pair]) if old.task.has_pairs else row["text"]
    [answer] = old.predict([text])
    rows = tiny.dataset([row | {"label": answer.get("labels", answer.get("label"))}])
    assert hf_agn.update(folder, rows, "m")["worse_labels"] == []


@pytest.mark.usefixtures("short_rehearsal")
def test_a_model_that_was_saved_in_16_bits_takes_a_new_label(router):
    scorer = hf_agn.load(router).scorer
    scorer.model.to(torch.bfloat16).save_pretrained("half")
    scorer.tokenizer.save_pretrained("half")
    hf_agn.update("half", tiny.dataset(RETURNS[:30]), "m")
    assert accuracy("m", RETURNS[100:]) > 0.7


@pytest.mark.usefixtures("short_rehearsal")
def test_three_validation_rows_do_not_stand_for_the_old_labels(router, caplog):
    three = tiny.dataset(of_label(TEST, label)[0] for label in ("billing", "delivery", "login"))
    rows = tiny.dataset(of_label(NEW_ROWS, "login"))
    result = hf_agn.update(router, rows, "m", validation=three, epochs=1, force=True)
    assert result["old_labels"]["measured_on"] == "made-up rows"
    assert "no longer gives a familiarity" in caplog.text


def unfamiliar_share(model, rows):
    return (hf_agn.load(model).answers([row["text"] for row in rows]).familiarity < 0.05).mean()


@pytest.mark.long
def test_weekly_updates_of_a_small_model_keep_its_familiarity(benchmark_data):
    lines = (benchmark_data / "banking77" / "train.jsonl").read_text().splitlines()
    rows = random.Random(0).sample(list(map(json.loads, lines)), len(lines))
    labels = sorted({row["label"] for row in rows})
    known, unseen = ([row for row in rows if row["label"] in labels[n::5]] for n in (0, 1))
    quick = {"word_vectors": "random", "epochs": 4}
    hf_agn.train(known[:400], "0", recipe="fast", validation=known[400:700], settings=quick)
    for week in range(3):
        hf_agn.update(str(week), known[700 + 50 * week :][:50], str(week + 1))
    assert unfamiliar_share("3", unseen) == pytest.approx(unfamiliar_share("0", unseen), abs=0.05)
    assert unfamiliar_share("3", known[850:]) == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize("validation", [None, NEW_ROWS], ids=["alone", "validated"])
@pytest.mark.usefixtures("short_rehearsal")
def test_drift_is_quiet_about_a_label_that_an_update_added(router, validation):
    inbox = TEST[:300] + RETURNS[100:200]
    hf_agn.update(router, RETURNS[:40], "m", validation=validation)
    assert set(hf_agn.drift(router, inbox)["new_terms"]) & set(tiny.TOPICS["returns"])
    found = hf_agn.drift("m", inbox)
    assert (found["drifted"], found["new_terms"]) == (False, [])
    assert hf_agn.drift("m", inbox + tiny.made_up(100, 3, ("weather",)))["drifted"]


@pytest.mark.usefixtures("short_rehearsal")
def test_the_blank_label_and_one_with_a_bar_can_be_renamed():
    names = {"login": "", "billing": "a | b", "delivery": "delivery"}
    rows = [row | {"label": names[row["label"]]} for row in NEW_ROWS]
    hf_agn.train(rows, "old", model="cnn", none_label="", settings=tiny.QUICK)
    hf_agn.update("old", output="m", rename=["(none)=other", "a | b=c | d"])
    task = hf_agn.load("m").task
    assert (set(task.labels), task.none_label) == ({"other", "c | d", "delivery"}, "other")

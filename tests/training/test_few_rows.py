"""Cross-validation in the place of validation rows, and learning from unlabelled texts."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiny
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from test_pretrained import MINILM, require

import hf_agn
from hf_agn.data.splits import held_out_folds
from hf_agn.training.guessing.self_training import most_confident
from hf_agn.training.setup.label_balance import rare_label_weights

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FEW = {key: value for key, value in tiny.QUICK.items() if key != "cross_validate_below"}


def train(source, rows=tiny.ROWS, output="m", settings=(), **options):
    return hf_agn.train(
        tiny.dataset(rows), output, model=source, settings=FEW | dict(settings), **options
    )


def test_every_row_is_trained_on_and_scored(cli, encoder):
    flags = [f"--set={key}={value}" for key, value in FEW.items()]
    outcome = cli(
        "train", tiny.EXAMPLE, "--output", "m", "--model", encoder("bert"), *flags, "--json"
    )
    (result,) = outcome.json_lines()
    assert result["training"]["rows"] == result["validation"]["rows"] == 240
    assert result["training"]["folds"] == 3
    assert result["validation"]["overlap"] == 0
    assert "3-fold cross-validation" in Path("m/README.md").read_text()
    assert hf_agn.evaluate("m", tiny.EXAMPLE)["overlap"] == 240


def test_labels_that_are_noise_score_at_chance_however_well_the_rows_are_learnt(encoder):
    labels = np.random.default_rng(0).choice(["a", "b"], 240).tolist()
    rows = [{"text": text, "label": label} for text, label in zip(tiny.TEXTS, labels, strict=True)]
    copies = [row | {"text": row["text"].upper() + "!"} for row in rows]
    result = train(encoder("bert"), rows + copies)
    assert result["validation"]["accuracy"] < 0.6
    scores = hf_agn.load("m").scores(tiny.TEXTS)
    assert scores.max(1).mean() < 0.7


def test_a_label_of_one_text_is_learnt_and_said_to_be_unmeasured(encoder):
    result = train(encoder("bert"), [*tiny.ROWS[:60], {"text": "a lone one", "label": "lone"}])
    assert result["training"]["rows"] == 61
    assert result["validation"]["unmeasured_labels"] == ["lone"]
    assert result["validation"]["left_out"] == 1


def test_with_one_text_a_label_only_given_validation_rows_can_do(encoder):
    rows = [{"text": "where is it", "label": "a"}, {"text": "a refund", "label": "b"}] * 3
    with pytest.raises(hf_agn.InputError, match="give validation"):
        train(encoder("bert"), rows)
    given = tiny.dataset([{"text": "where is my parcel", "label": "a"}])
    assert train(encoder("bert"), rows, validation=given)["validation"]["rows"] == 1


@pytest.mark.parametrize(("validation", "fits"), [(20, 4), (120, 1)])
def test_given_validation_rows_are_reported_and_enough_of_them_spare_the_folds(
    validation, fits, encoder, on_training
):
    begun = []
    on_training(on_train_begin=lambda **_: begun.append(1))
    result = train(
        encoder("bert"), tiny.ROWS[120:], validation=tiny.dataset(tiny.ROWS[:validation])
    )
    assert result["validation"]["rows"] == validation
    assert "folds" not in result["training"]
    assert len(begun) == fits


def test_the_folds_choose_a_multi_label_models_thresholds(encoder):
    rows = [row | {"label": [row["label"]] + ["mine"] * ("my" in row["text"])} for row in tiny.ROWS]
    result = train(encoder("bert"), rows)
    assert result["validation"]["rows"] == 240
    assert result["validation"]["per_label"]["mine"]["f1"] > 0.7
    assert 0.5 not in json.loads(Path("m/config.json").read_text())["thresholds"]


def test_a_run_that_is_stopped_among_its_folds_resumes_to_the_same_model(encoder, on_training):
    train(encoder("bert"), output="whole")
    steps = []

    def stop_once(**_):
        steps.append(1)
        if len(steps) == 15:  # Each fold has 10.
            raise KeyboardInterrupt

    on_training(on_step_end=stop_once)
    with pytest.raises(KeyboardInterrupt):
        train(encoder("bert"))
    train(encoder("bert"), resume=True)
    assert len(steps) == 15 + 10 + 10 + 16
    assert Path("m/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from("abc")), min_size=2, max_size=40))
def test_a_fold_splits_no_unit_and_leaves_each_label_in_training(rows):
    units, labels = (np.array(column) for column in zip(*rows, strict=True))
    marks = held_out_folds(units, labels.tolist(), 3)
    assert np.all(np.sum(marks, axis=0) <= 1)
    for held_out in marks:
        assert set(units[held_out]).isdisjoint(units[~held_out])
        assert set(labels[~held_out]) == set(labels)


def test_only_labels_far_below_the_average_weigh_more():
    assert rare_label_weights(np.array([100, 60, 50])) is None
    assert rare_label_weights(np.array([395, 200, 5, 0])) == pytest.approx([1, 1, 20**0.5, 1])


def test_the_surest_guesses_are_taken_from_each_label():
    guesses, confidence = np.array([0, 0, 0, 0, 1, 1]), np.array([0.9, 0.7, 0.99, 0.8, 0.2, 0.3])
    assert most_confident(guesses, confidence, 0.5).tolist() == [0, 2, 5]


@pytest.mark.long
def test_unlabelled_texts_help_two_rows_a_label():
    require(MINILM)
    by_label = [[row for row in tiny.ROWS if row["label"] == label] for label in tiny.LABELS]
    # Codes for names, so that the labels' names tell nothing.
    parts = [[row | {"label": f"q{n}"} for row in rows] for n, rows in enumerate(by_label)]
    few, rest, test = (
        tiny.dataset(row for rows in parts for row in rows[part])
        for part in (slice(2), slice(2, 28), slice(28, None))
    )
    Path("inbox.txt").write_text("\n".join(rest["text"]))
    options = {"model": MINILM, "test": test, "settings": {"vnet_steps": 20}}
    alone = hf_agn.train(few, "alone", **options)
    helped = hf_agn.train(few, "helped", unlabelled="inbox.txt", **options)
    assert helped["test"]["accuracy"] > alone["test"]["accuracy"]
    assert helped["training"]["rows"] == 12


@pytest.mark.parametrize(("name", "multi_label"), [("bert", False), ("bert", True), ("cnn", False)])
def test_unlabelled_texts_change_the_network_but_no_count(name, multi_label, encoder, caplog):
    rows = [r | {"label": [r["label"]] if multi_label else r["label"]} for r in tiny.ROWS[:140]]
    source, split = encoder(name) or name, {"cross_validate_below": 0}
    test = tiny.dataset(rows[120:])
    unlabelled = Dataset.from_dict({"text": tiny.TEXTS[100:]})
    train(source, rows[:120], "alone", split)
    result = train(source, rows[:120], "m", split, unlabelled=unlabelled, test=test)

    assert "40 of the unlabelled texts are also training, validation or test rows" in caplog.text
    assert 55 <= result["training"]["guessed_rows"] <= 85  # About 70% of the other 100.
    alone, helped = (hf_agn.load(folder).scorer.model for folder in ("alone", "m"))
    assert alone.term_statistics.table.counts.equal(helped.term_statistics.table.counts)
    assert not alone.classifier.output.weight.equal(helped.classifier.output.weight)


def test_unlabelled_texts_that_are_all_labelled_ones_are_refused(encoder):
    with pytest.raises(hf_agn.InputError, match="no texts besides the labelled ones"):
        train(encoder("bert"), unlabelled=tiny.EXAMPLE)

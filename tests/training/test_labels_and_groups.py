"""Rare labels, groups of rows, and other languages, through the whole training path."""

import numpy as np
import pytest
import tiny
import torch
from datasets import Dataset
from tiny import assert_close
from transformers import EvalPrediction
from written import write_csv

import hf_agn
from hf_agn.tokenization.languages import is_english_only
from hf_agn.training.loop.epochs import epoch_metrics

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def train(rows, settings=(), **options):
    data = Dataset.from_list([{"text": text, "label": label} for text, label in rows])
    settings = {**tiny.SMALL, "word_vectors": "random", **dict(settings)}
    return hf_agn.train(data, "m", model="cnn", settings=settings, overwrite=True, **options)


def labels_of(texts):
    return [result["label"] for result in hf_agn.load("m").predict(texts)]


@pytest.mark.parametrize("rare_rows", [4, 10])
def test_a_label_with_one_row_in_a_hundred_is_still_predicted(rare_rows):
    common = [(f"{tiny.TEXTS[n % 240]} {n}", "usual") for n in range(99 * rare_rows)]
    train(common + [(f"my lawyer will sue you {n}", "legal") for n in range(rare_rows)])
    assert labels_of(["my lawyer will sue you", "where is my parcel"]) == ["legal", "usual"]
    legal, usual = hf_agn.load("m").scorer.model.config.label_weights
    assert usual == 1
    assert 4 < legal < 6  # The root of a quarter of the rows over its own.


def test_class_weights_give_a_doubtful_text_to_the_rare_label():
    rows = [(f"fine {n}", "usual") for n in range(300)]
    rows += [(f"hmm {n}", "usual" if n % 3 else "rare") for n in range(300, 390)]
    train(rows, {"epochs": 6, "class_weights": "none"})
    assert labels_of(["hmm", "fine"]) == ["usual", "usual"]
    train(rows, {"epochs": 6, "class_weights": "balanced", "best_epoch_by": "macro_f1"})
    assert labels_of(["hmm", "fine"]) == ["rare", "usual"]
    usual, rare = 324, 27  # after a tenth has gone to validation
    weights = [(usual + rare) / 2 / rare, (usual + rare) / 2 / usual]
    assert hf_agn.load("m").scorer.model.config.label_weights == pytest.approx(weights, rel=0.05)


def test_weighted_losses_match_values_worked_out_on_paper():
    logits, log = torch.tensor([[0.0, np.log(3)], [0.0, 0.0]]), np.log
    single = hf_agn.AGNConfig(num_labels=2, label_weights=[5.0, 1.0])
    assert_close(
        single.kind.loss(logits, torch.tensor([0, 1]), single.label_weights),
        (5 * log(4) + log(2)) / 2,
    )
    single.problem_type = "multi_label_classification"
    loss = single.kind.loss(logits, torch.tensor([[1, 0], [0, 0]]), single.label_weights)
    assert_close(loss, (5 * log(2) + log(4) + 2 * log(2)) / 4)


def test_macro_f1_prefers_the_epoch_that_finds_the_rare_label():
    def merit(predicted, metric):
        prediction = EvalPrediction(np.eye(2, dtype="float32")[predicted], np.array([0] * 9 + [1]))
        return epoch_metrics(prediction, hf_agn.AGNConfig(), metric)["selection_metric"]

    ignores, finds = [0] * 10, [0] * 7 + [1] * 3
    assert merit(ignores, "accuracy") > merit(finds, "accuracy")
    assert merit(ignores, "macro_f1") < merit(finds, "macro_f1")


def test_labels_come_back_as_typed_and_the_validation_file_may_lack_one():
    rows = [(f"word{label} {n}", label) for label in ("-1", "10", "01", "None") for n in range(12)]
    validation = Dataset.from_dict({"text": ["word10 a", "word10 b"], "label": [10.0, 10.0]})
    result = train([*rows, ("lonely", "20")], validation=validation)
    assert result["validation"]["per_label"] == {
        "10": {"precision": 1, "recall": 1, "f1": 1, "rows": 2}
    }
    assert labels_of(["word-1", "word01", "wordNone"]) == ["-1", "01", "None"]


def test_a_group_stays_on_one_side_of_the_split_and_of_every_fold(cli, on_training):
    """Only a customer's signature tells the label, so an honest model has nothing to go on."""
    rows = [
        [f"signed c{c} n{n}", "ab"[c % 2], f"Customer {c}"] for c in range(40) for n in range(6)
    ]
    write_csv("rows.csv", [["text", "label", "customer"], *rows])
    attached = []
    on_training(
        on_train_begin=lambda train_dataloader, **_: attached.append(train_dataloader.dataset[:])
    )
    call = ["train", "rows.csv", "--json", *tiny.QUICK_FLAGS, "--set", "term_kinds=[token]"]

    [leaky] = cli(*call, "--output", "leaky").json_lines()
    outcome = cli(*call, "--output", "m", "--group-column", "customer", "--test", "rows.csv")

    [honest] = outcome.json_lines()
    assert (leaky["validation"]["accuracy"], honest["validation"]["rows"]) == (1, 24)
    assert honest["validation"]["accuracy"] < 0.8
    own = [
        np.take_along_axis(np.array(a["term_evidence"]), np.c_[a["labels"]], 1) for a in attached
    ]
    assert own[0].mean() > 0.3 > 0.05 > own[1].mean()
    assert "240 of the 240 texts or their groups" in outcome.err
    assert "groups      40" in cli("inspect", "rows.csv", "--group-column", "customer").out


SCRIPTS = {
    "accents": ("crème brûlée à point", "creme brulee a point"),
    "Cyrillic": ("где моя посылка", "верните мои деньги"),
    "Arabic": ("أين طردي", "أريد استرداد المال"),
    "Chinese": ("我的包裹在哪里", "我要退款"),
    "Japanese": ("にもつはどこですか", "へんきんしてください"),
    "Thai": ("พัสดุอยู่ที่ไหน", "ขอเงินคืน"),
}


def test_every_script_is_learnt_from():
    texts = {f"{name} {n}": text for name, both in SCRIPTS.items() for n, text in enumerate(both)}
    train([(f"{text} {n}", label) for label, text in texts.items() for n in range(6)])
    assert labels_of(texts.values()) == list(texts)


@pytest.mark.parametrize(("script", "warned"), [("Cyrillic", True), ("accents", True), ("", False)])
def test_an_english_encoder_on_another_language_is_warned_of(cli, encoder, script, warned):
    texts = SCRIPTS.get(script, ("“where” is the order 🙂", "refund — the card"))
    rows = [[f"{text} {n}", label] for label, text in enumerate(texts) for n in range(10)]
    write_csv("rows.csv", [["text", "label"], *rows])
    flags = [*tiny.QUICK_FLAGS[1:], "--set=cross_validate_below=0", "--model", encoder("bert")]
    outcome = cli("train", "rows.csv", "--output", "m", *flags)
    assert (outcome.status, "knows only English" in outcome.err) == (0, warned)


def test_a_vocabulary_with_foreign_words_is_not_english_only():
    assert not is_english_only(hf_agn.train_tokenizer(SCRIPTS["Cyrillic"], keep_rare_terms=True))

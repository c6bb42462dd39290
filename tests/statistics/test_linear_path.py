"""The linear path, and the other departures of the default training."""

import math

import tiny
import torch
from tiny import assert_close

import hf_agn
from hf_agn.statistics import linear_path as linear_fitting
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.loop.epochs import best_epoch


def fitted(name="cnn", encoder=None, **settings):
    model, tokenizer = tiny.build(name, encoder, **settings)
    hf_agn.fit_linear_path(model, tiny.tokenized(tokenizer, tiny.ROWS[::2]), tokenizer)
    return model, tokenizer


def linear_scores(model, tokenizer, texts):
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    return model.linear_scores(batch["input_ids"], batch["attention_mask"])


def test_its_scores_are_a_normalised_sum_of_weights():
    model, tokenizer = fitted()
    path, texts = model.linear_path, tiny.AWKWARD_TEXTS[:-1]
    row_of = {key: row for row, key in enumerate(path.keys.tolist())}
    for text, found in zip(texts, linear_scores(model, tokenizer, texts), strict=True):
        ids = tokenizer(text)["input_ids"]
        keys = [2**56 + i for i in ids]
        keys += [2**57 + (a + 1) * 2**28 + b for a, b in zip([-1, *ids], ids, strict=False)]
        rows = [row_of[key] for key in keys if key in row_of]
        norm = math.sqrt(sum(path.squares[rows].tolist())) or 1
        assert_close(found, path.weights[rows].sum(0) * path.unit / norm + path.bias)


def test_it_answers_unseen_rows_and_only_in_eval_mode():
    model, tokenizer = fitted(dropout=0.0)
    rows = hf_agn.attach_statistics(model, tiny.tokenized(tokenizer, tiny.ROWS[1::2]), False)
    batch = hf_agn.AGNCollator(tokenizer)(list(rows))
    linear = model.linear_scores(batch["input_ids"], batch["attention_mask"])
    assert (linear.argmax(1) == batch["labels"]).float().mean() > 2 / len(tiny.LABELS)
    added = model.eval()(**batch).logits - model.train()(**batch).logits
    assert_close(added, model.linear_path.trust * linear)


def test_a_word_that_training_lacks_scores_like_those_spelled_like_it():
    tokenizer = hf_agn.train_tokenizer([*tiny.TEXTS, "passwordless"], keep_rare_terms=True)
    model = hf_agn.AGNForSequenceClassification.from_backbone(
        "cnn", tokenizer, label_names=tiny.LABELS
    )
    hf_agn.fit_linear_path(model, tiny.tokenized(tokenizer), tokenizer)
    known, new, nothing = linear_scores(model, tokenizer, ["password", "passwordless", ""])
    assert new.argmax() == known.argmax()
    assert (new - nothing).max() > 0.3


def test_its_size_is_bounded_and_rare_terms_can_be_left_out(monkeypatch):
    model, tokenizer = fitted(min_count=3)
    keys = model.linear_path.keys
    pairs = keys[keys >= 2**57]
    assert len(pairs)
    assert model.term_statistics.table.lookup(pairs).sum(1).min() >= 3
    monkeypatch.setattr(linear_fitting, "MAX_WEIGHTS", 300)
    monkeypatch.setattr(linear_fitting, "MAX_TOKENS", 500)
    hf_agn.fit_linear_path(model, tiny.tokenized(tokenizer), tokenizer)
    assert 0 < model.linear_path.weights.numel() <= 300


def test_new_statistics_drop_the_path_that_was_learnt_from_the_old_rows():
    model, tokenizer = fitted()
    hf_agn.fit_statistics(model, tiny.tokenized(tokenizer))
    assert (model.linear_path, model.config.num_weighted_terms) == (None, 0)


def test_the_control_has_none(tmp_path, trained):
    hf_agn.train(tiny.EXAMPLE, tmp_path / "m", model="cnn", fusion="none", settings=tiny.QUICK)
    assert hf_agn.load(tmp_path / "m").scorer.model.linear_path is None
    assert hf_agn.load(trained()).scorer.model.linear_path is not None


def test_a_recipe_from_before_it_repeats_its_run_without_it():
    old = load_recipe(tiny.ROOT / "tests/formats/v1/bert/recipe.yaml", {})
    assert (old.statistics.linear_path, old.head.head_start, old.loop.tolerated_rows) == (
        False,
        False,
        0,
    )


def test_a_later_epoch_wins_unless_it_is_clearly_worse():
    assert [best_epoch([0.7, 0.9, 0.89, 0.8], slack) for slack in (0, 0.02, 0.2)] == [1, 2, 3]


def test_folding_the_narrowing_changes_no_score():
    model, tokenizer = tiny.build(narrowed_size=8)
    before = tiny.scores(model, tokenizer, tiny.TEXTS[:9])
    model.get_input_embeddings().fold(model.config)
    assert model.get_input_embeddings().weight.shape[1] == model.config.embedding_size == 8
    assert_close(tiny.scores(model, tokenizer, tiny.TEXTS[:9]), before)


def test_an_encoder_trains_in_bf16_on_a_cpu_that_has_it_and_saves_in_full(
    encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr("hf_agn.training.loop.arguments.cpu_has_bf16", lambda: True)
    for name in ("mixed", "full"):
        settings = tiny.QUICK | tiny.ONE_FIT | {"mixed_precision": name == "mixed"}
        hf_agn.train(tiny.EXAMPLE, tmp_path / name, model=encoder("bert"), settings=settings)
    mixed, full = (
        hf_agn.load(tmp_path / name).scorer.model.classifier.output.weight
        for name in ("mixed", "full")
    )
    assert mixed.dtype == torch.float32
    assert 0 < (mixed - full).abs().max() < 0.05

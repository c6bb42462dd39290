"""Training many rows in less time: a shorter encoder, and later epochs on the hard rows."""

import itertools
import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import yaml
from datasets import Dataset
from transformers import AutoModel, AutoTokenizer, pipeline

import hf_agn
from hf_agn.training.choice import choose
from hf_agn.training.choice.depth import choose_depth, features_by_depth
from hf_agn.training.loop import hard_rows
from hf_agn.training.loop.hard_rows import HardRows

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ROWS = tiny.made_up(200, 0)
SETTINGS = tiny.ONE_FIT | {"vnet_steps": 5, "mixed_precision": False, "steps_per_label": 1}


@pytest.fixture(scope="module")
def deep(shared):
    texts = [row["text"] for row in ROWS]
    return str(
        shared("deep", lambda path: tiny.save_encoder("bert", path, texts, num_hidden_layers=6))
    )


@pytest.fixture
def rows_are_many(monkeypatch):
    monkeypatch.setattr(choose, "FEWEST_ROWS", 100)
    monkeypatch.setattr(hard_rows, "FEWEST_ROWS", 100)


def train(deep, output="m", **settings):
    candidates = {"candidates": [deep], "multilingual_candidates": []}
    options = {"validation": tiny.made_up(100, 1), "settings": SETTINGS | candidates | settings}
    return hf_agn.train(ROWS, output, **options)["training"]


def layers_of(folder):
    return hf_agn.load(folder).scorer.model.config.encoder_config.num_hidden_layers


def test_one_pass_gives_the_features_of_each_shorter_encoder(deep):
    tokenizer = AutoTokenizer.from_pretrained(deep)
    model = hf_agn.AGNForSequenceClassification.from_backbone(deep, tokenizer, fusion="none").eval()
    texts = [row["text"] for row in ROWS[:5]]
    found = features_by_depth(model, Dataset.from_dict({"input_ids": tokenizer(texts).input_ids}))
    assert list(found) == [4, 5, 6]
    for depth, features in found.items():
        shorter = AutoModel.from_pretrained(deep, num_hidden_layers=depth)
        with torch.no_grad():
            states = shorter(**tokenizer(texts[3], return_tensors="pt")).last_hidden_state
        tiny.assert_close(features[3], states[0].mean(0))


@pytest.mark.parametrize(("telling", "expected"), [({4, 5, 6}, 4), ({5, 6}, 5), ({6}, None)])
def test_the_least_depth_that_tells_the_labels_is_chosen(telling, expected):
    draw = np.random.default_rng(0)
    targets = np.eye(2)[np.arange(200) % 2]
    features = {d: draw.normal(size=(200, 2)) + 6 * targets * (d in telling) for d in (4, 5, 6)}
    assert choose_depth(features, targets) == expected


def test_a_cut_encoder_is_an_ordinary_model_and_its_recipe_repeats_it(deep, rows_are_many, caplog):
    with caplog.at_level(logging.INFO, "hf_agn"):
        train(deep)
    assert "Keeping 4 of its 6 layers" in caplog.text
    assert layers_of("m") == yaml.safe_load(Path("m/recipe.yaml").read_text())["depth"] == 4
    assert pipeline("text-classification", model="m")("late parcel")[0]["label"] == "delivery"
    hf_agn.train(ROWS, "again", recipe="m/recipe.yaml", model=deep, validation=tiny.made_up(100, 1))
    assert Path("again/model.safetensors").read_bytes() == Path("m/model.safetensors").read_bytes()
    hf_agn.update("m", tiny.made_up(120, 2), "updated", epochs=1, force=True)
    assert layers_of("updated") == 4


def test_a_hard_task_keeps_every_layer_and_epoch(deep, rows_are_many):
    draw = np.random.default_rng(0)
    rows = [row | {"label": str(draw.integers(3))} for row in ROWS]
    hf_agn.train(
        rows, "m", settings=SETTINGS | {"candidates": [deep], "multilingual_candidates": []}
    )
    saved = yaml.safe_load(Path("m/recipe.yaml").read_text())
    assert (saved["depth"], saved["hard_rows"], saved["epochs"]) == ("all", False, 3)


def test_few_rows_keep_the_whole_encoder(deep):
    train(deep, epochs=1)
    assert layers_of("m") == 6


def test_two_epochs_cover_every_row_and_the_third_draws_the_hard_ones():
    rows = HardRows(1001, seed=0)
    assert {*rows.of_epoch(0), *rows.of_epoch(1)} == set(range(1001))
    logits = torch.tensor([[9.0, 0.0]]).repeat(1001, 1)
    rows.note(list(range(1001)), logits, (torch.arange(1001) < 100).long())
    drawn = Counter(rows.of_epoch(2))
    assert drawn.total() == len(drawn) == 501
    assert sum(row < 100 for row in drawn) > 95


@pytest.mark.parametrize(("settings", "steps"), [({}, 12), ({"epochs": 3}, 21)])
def test_many_rows_get_a_pass_and_a_half_unless_the_epochs_are_set(
    settings, steps, deep, rows_are_many, on_training
):
    ends = []
    on_training(on_train_end=lambda state, **_: ends.append(state.global_step))
    train(deep, **settings)
    assert ends == [steps]


@pytest.mark.parametrize("last_step", [3, 10])
def test_a_resumed_run_draws_the_same_rows(last_step, deep, rows_are_many, on_training):
    train(deep, "whole")
    steps = itertools.count(1)

    def interrupt(**_):
        if next(steps) == last_step:
            raise KeyboardInterrupt

    on_training(on_step_end=interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(deep, checkpoint_minutes=0)
    train(deep)
    assert next(steps) == 12 + 2  # It repeated only the step that was cut off.
    assert Path("m/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()

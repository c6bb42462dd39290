"""Files saved by every released format must keep opening. Never regenerate them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import hf_agn
from hf_agn.inference.manifest import EXPORT_FORMAT_VERSION
from hf_agn.models.configuration_base import FORMAT_VERSION
from hf_agn.task import is_empty
from hf_agn.training.config.migrations import RECIPE_FORMAT_VERSION
from hf_agn.training.config.recipe import load_recipe

FORMATS = Path(__file__).with_name("formats")
MODELS = sorted(path.parent for path in FORMATS.glob("*/*/model.safetensors"))
EXPORTS = sorted(path.parent for path in FORMATS.glob("*/*/export.json"))
RECIPES = sorted(path.parent for path in FORMATS.glob("*/*/recipe.yaml"))


def saved_recipe(folder):
    return yaml.safe_load((folder / "recipe.yaml").read_text())


def named(folder):
    return f"{folder.parent.name}/{folder.name}"


each_model = pytest.mark.parametrize("folder", MODELS, ids=named)


def test_every_version_has_examples():
    assert {folder.parent.name for folder in MODELS} == {f"v{n + 1}" for n in range(FORMAT_VERSION)}
    exported = {f"export-v{n + 1}" for n in range(EXPORT_FORMAT_VERSION)}
    assert {folder.parent.name for folder in EXPORTS} == exported
    versions = {saved_recipe(folder)["format_version"] for folder in RECIPES}
    assert versions == {n + 1 for n in range(RECIPE_FORMAT_VERSION)}


@pytest.mark.parametrize("folder", [*MODELS, *EXPORTS], ids=named)
def test_a_saved_model_gives_the_scores_it_gave_when_it_was_saved(folder):
    expected = json.loads((folder / "expected.json").read_text())
    if isinstance(expected, dict):  # Version 1 had only single texts, which could be keys.
        expected = [{"text": text, "labels": None, "scores": row} for text, row in expected.items()]
    results = hf_agn.load(folder).predict([case["text"] for case in expected], top_k=9)
    for result, case in zip(results, expected, strict=True):
        found = {entry["label"]: entry["score"] for entry in result["top"]}
        assert found == pytest.approx(case["scores"], abs=1e-4)
        assert result.get("labels") == case["labels"]
        assert result.get("unsure") == case.get("unsure")
        assert result.get("flagged") == case.get("flagged")
        assert result.get("expected") == pytest.approx(case.get("expected"), abs=1e-4)
        familiarity = case.get("familiarity")
        # Up to 0.2.0, an empty text could be familiar.
        if familiarity and not isinstance(case["text"], dict) and is_empty(case["text"]):
            familiarity = 0
        assert result["familiarity"] == pytest.approx(familiarity, abs=2e-3)


@pytest.mark.parametrize("name", ["estimator", "saved", "export", "cascade"])
@pytest.mark.parametrize("version", ["pickle-v1", "pickle-v2"])
def test_a_stored_pickle_gives_its_scores_and_can_be_pickled_again(version, name):
    expected = json.loads((FORMATS / version / "expected.json").read_text())
    old = pickle.loads((FORMATS / version / f"{name}.pickle").read_bytes())
    for loaded in (old, pickle.loads(pickle.dumps(old))):
        score = loaded.predict_proba if name == "estimator" else loaded.scores
        np.testing.assert_allclose(score(expected["texts"]), expected["scores"][name], atol=1e-4)


@each_model
def test_a_model_saved_again_has_todays_version_and_the_same_scores(folder, tmp_path):
    old = hf_agn.load(folder)
    old.scorer.model.save_pretrained(tmp_path)
    old.scorer.tokenizer.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == FORMAT_VERSION
    pair = [("my card", "where is it")]
    assert hf_agn.load(tmp_path).predict(pair, top_k=9) == old.predict(pair, top_k=9)


@pytest.mark.parametrize("folder", RECIPES, ids=named)
def test_a_saved_recipe_keeps_its_settings(folder):
    saved = saved_recipe(folder)
    del saved["format_version"]
    recipe = load_recipe(folder / "recipe.yaml", {})
    assert recipe.settings().items() >= saved.items()


def test_an_older_recipe_does_not_inherit_what_the_default_has_since_gained():
    today = load_recipe("default", {}).settings()
    old = load_recipe(FORMATS / "v1" / "bert" / "recipe.yaml", {}).settings()
    for setting in ("label_name_weight", "head_start", "linear_path", "tolerated_rows"):
        assert today[setting]
        assert not old[setting]
    with_head_start = load_recipe(FORMATS / "recipe-v4" / "encoder" / "recipe.yaml", {}).settings()
    assert today["head_start_scale"] < with_head_start["head_start_scale"] == 1
    assert with_head_start["trained_layers"] == "all"
    for setting in ("own_prompt_and_pooling", "cross_validate_below", "steps_per_label"):
        assert today[setting]
        assert not with_head_start[setting]
    assert today["weight_averaging"]
    assert not with_head_start["weight_averaging"]


@pytest.mark.parametrize("folder", ["v1", "table-v2"])
def test_a_saved_count_table_keeps_its_counts(folder):
    table = hf_agn.CountTable.load(FORMATS / folder / "counts.safetensors")
    token_5, pair_6_5 = 2**56 + 5, 2 * 2**56 + 7 * 2**28 + 5
    assert table.label_names == ["a", "b", "c"]
    assert table.lookup(torch.tensor([token_5, pair_6_5])).tolist() == [[2, 0, 1], [1, 0, 1]]

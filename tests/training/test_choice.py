"""`--model auto`, and an encoder's own prompt and pooling."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from test_pretrained import MINILM, require
from transformers import AutoModel, AutoTokenizer, pipeline

import hf_agn
from hf_agn.tokenization.languages import foreign_share
from hf_agn.training.choice.choose import best_trial
from hf_agn.training.choice.estimate import estimate_accuracy, leave_one_out_scores
from hf_agn.training.choice.trial import Trial

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CUES = {"fruit": ["apple", "pear"], "tool": ["saw", "drill"], "pet": ["cat", "dog"]}
RUSSIAN = {"fruit": ["яблоко", "груша"], "tool": ["пила", "дрель"], "pet": ["кошка", "собака"]}
INDONESIAN = [
    "Saya tidak bisa masuk ke akun saya sejak kemarin",
    "Paket saya belum sampai padahal sudah seminggu",
    "Tolong batalkan langganan saya bulan depan",
]


def rows_of(cues):
    rng = np.random.default_rng(0)
    texts = ((rng.choice(words, 6), label) for label, words in list(cues.items()) * 20)
    return [{"text": " ".join(words), "label": label} for words, label in texts]


def encoder_for(name, cues):
    """It has no letter of any other script."""
    return tiny.save_encoder("bert", Path(name).absolute(), [r["text"] for r in rows_of(cues)])


def train(rows, settings, output="m", **options):
    settings = (
        {k: v for k, v in tiny.QUICK.items() if k != "word_vectors"} | tiny.ONE_FIT | settings
    )
    return hf_agn.train(tiny.dataset(rows), output, settings=settings, **options)["training"]


@pytest.mark.parametrize("model", [None, "cnn"])
def test_the_candidate_that_reads_the_rows_is_chosen_and_the_recipe_repeats_it(model, caplog):
    caplog.set_level(logging.INFO, "hf_agn")
    candidates = [encoder_for("blind", RUSSIAN), encoder_for("seeing", CUES)]
    settings = {"candidates": candidates, "multilingual_candidates": []}
    found = train(rows_of(CUES), settings, model=model)

    assert found["encoder"] == candidates[1]
    assert [tried["model"] for tried in found["candidates"]] == candidates
    assert found["candidates"][0]["estimate"] < 0.8 < found["candidates"][1]["estimate"]
    assert f"Chose {candidates[1]}" in caplog.text
    assert str(Path.cwd()) not in "".join(
        Path("m", f).read_text() for f in ("recipe.yaml", "README.md")
    )

    again = hf_agn.train(tiny.dataset(rows_of(CUES)), "again", recipe="m/recipe.yaml")
    assert again["training"]["candidates"] == []
    assert Path("again/model.safetensors").read_bytes() == Path("m/model.safetensors").read_bytes()


@pytest.mark.parametrize(("foreign_rows", "tried"), [(0, 1), (15, 2), (60, 2)])
def test_a_multilingual_candidate_is_loaded_only_if_the_texts_call_for_it(foreign_rows, tried):
    english, other = encoder_for("english", CUES), encoder_for("other", RUSSIAN)
    rows = rows_of(RUSSIAN)[:foreign_rows] + rows_of(CUES)[foreign_rows:]
    found = train(rows, {"candidates": [english], "multilingual_candidates": [other]})
    assert [candidate["model"] for candidate in found["candidates"]] == [english, other][:tried]
    assert found["encoder"] == (other if foreign_rows == 60 else english)


def test_the_inbox_chooses_the_language_too():
    english = encoder_for("english", CUES)
    both = encoder_for("both", {name: CUES[name] + RUSSIAN[name] for name in CUES})
    settings = {"candidates": [english], "multilingual_candidates": [both]}
    inbox = [{"text": row["text"]} for row in rows_of(RUSSIAN)]
    assert train(rows_of(CUES), settings, unlabelled=inbox)["encoder"] == both


def test_predict_and_drift_name_a_language_that_the_encoder_cannot_read(cli):
    train(rows_of(CUES), {}, model=encoder_for("english", CUES))
    for cues, is_foreign in ((RUSSIAN, True), (CUES, False)):
        Path("inbox.txt").write_text("\n".join(row["text"] for row in rows_of(cues)), "utf-8")
        assert ("cannot read" in cli("predict", "m", "inbox.txt").err) == is_foreign
        assert ("cannot read" in cli("drift", "m", "inbox.txt").out) == is_foreign
        assert ("language" in hf_agn.drift("m", "inbox.txt")["signs"]) == is_foreign


@pytest.mark.long
def test_a_language_without_accents_is_told_from_english():
    require(MINILM)
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    assert foreign_share(INDONESIAN, tokenizer) == 1
    assert foreign_share(["我的包裹在哪里", "Где посылка"], tokenizer) == 1
    assert foreign_share([*tiny.TEXTS, "see https://acme.example/xq/zzv/kkj"], tokenizer) < 0.02
    assert foreign_share([*tiny.TEXTS[:12], *INDONESIAN], tokenizer) == pytest.approx(0.2)
    assert foreign_share(["", "42"], tokenizer) == 0


def test_a_candidate_that_is_not_at_hand_is_skipped_and_with_none_a_cnn_trains(hub, caplog):
    at_hand = encoder_for("local", CUES)
    assert train(rows_of(CUES), {"candidates": ["acme/gone", at_hand]})["encoder"] == at_hand
    assert "acme/gone could not be loaded" in caplog.text

    gone = {"candidates": ["acme/gone"], "multilingual_candidates": ["acme/lost"]}
    assert train(rows_of(CUES), gone | {"cross_validate_below": 99}, "cnn")["encoder"] is None
    assert "trains cnn with random word vectors" in caplog.text
    saved = yaml.safe_load(Path("cnn/recipe.yaml").read_text())
    assert (saved["model"], saved["word_vectors"]) == ("cnn", "random")
    hf_agn.train(tiny.dataset(rows_of(CUES)), "again", recipe="cnn/recipe.yaml")
    assert (
        Path("again/model.safetensors").read_bytes() == Path("cnn/model.safetensors").read_bytes()
    )


def test_a_candidates_missing_folder_is_an_error():
    with pytest.raises(hf_agn.InputError, match=r"no encoder at the candidate \./typo"):
        train(rows_of(CUES), {"candidates": ["./typo"]})


@pytest.mark.parametrize(
    ("estimates", "rows", "winner"),
    [
        ((0.80, 0.805), 600, "small"),
        ((0.80, 0.83), 600, "large"),
        ((0.75, 0.69), 16, "large"),  # One row's difference says nothing.
        ((0.88, 0.69), 16, "small"),
    ],
)
def test_a_slower_encoder_must_earn_its_time_unless_the_rows_cannot_tell(estimates, rows, winner):
    trials = [Trial("small", estimates[0], 10, 0), Trial("large", estimates[1], 20, 0)]
    assert best_trial(trials, rows, []).name == winner


@given(st.integers(0, 1000), st.integers(6, 20))
def test_the_closed_form_gives_what_leaving_each_row_out_does(seed, rows):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(size=(rows, 5)), np.eye(3)[rng.integers(3, size=rows)]
    features -= features.mean(0)
    features /= np.linalg.norm(features, axis=1).mean()
    expected = cross_val_predict(Ridge(alpha=1), features, targets, cv=LeaveOneOut())
    tiny.assert_close(leave_one_out_scores(features, targets), expected, 0.01)


def test_features_that_say_nothing_are_estimated_at_chance():
    rng, targets = np.random.default_rng(0), np.eye(2)[[0, 1] * 8]
    found = [estimate_accuracy(rng.normal(size=(16, 384)), targets) for _ in range(200)]
    assert np.mean(found) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("kind", ["bert", "roberta", "modernbert"])
def test_a_prompt_is_read_as_if_it_stood_before_the_text(kind, encoder):
    model, tokenizer = tiny.build(kind, encoder(kind), prompt="my order: ", fusion="none")
    prompt = len(tokenizer.tokenize("my order:"))
    plain = AutoModel.from_pretrained(encoder(kind))
    expected = plain(**tokenizer("my order: is late", return_tensors="pt")).last_hidden_state[0]
    batch = tokenizer(["is late", "where is my parcel " * 40], padding=True, return_tensors="pt")
    features = model(**batch, output_hidden_states=True).hidden_states[0][0]
    expected = torch.cat([expected[:1], expected[1 + prompt :]])
    tiny.assert_close(features[: len(expected)], expected)


def test_an_encoders_own_prompt_and_pooling_are_in_the_model_and_its_export(encoder):
    source = Path(shutil.copytree(encoder("bert"), "encoder"))
    (source / "1_Pooling").mkdir()
    modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (source / "1_Pooling/config.json").write_text(json.dumps(modes))
    prompts = {"prompts": {"query": "find: ", "Classification": "a/b/c: "}}
    (source / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    train(tiny.ROWS, {}, model=source)
    shutil.rmtree(source)

    config = json.loads(Path("m/config.json").read_text())
    assert (config["prompt"], config["pooling"]) == ("a/b/c: ", "first")
    served = pipeline("text-classification", model="m")(tiny.AWKWARD_TEXTS)
    hf_agn.export("m", "exported")
    for folder in ("m", "exported"):
        predicted = hf_agn.load(folder).predict(tiny.AWKWARD_TEXTS)
        assert tiny.as_served(predicted) == [pytest.approx(result, abs=1e-4) for result in served]


@pytest.mark.parametrize(("own", "prompt"), [(True, "query: "), (False, None)])
def test_e5_gets_the_prompt_of_its_card(own, prompt, encoder):
    source = shutil.copytree(encoder("bert"), Path("e5-small-v2").absolute())
    train(tiny.ROWS[:30], {"own_prompt_and_pooling": own}, model=source)
    assert json.loads(Path("m/config.json").read_text())["prompt"] == prompt


def test_what_is_not_taken_from_sentence_transformers_is_said(encoder, caplog):
    source = shutil.copytree(encoder("bert"), Path("e5-large-instruct").absolute())
    (source / "1_Pooling").mkdir()
    files = {
        "1_Pooling/config.json": {"pooling_mode_weightedmean_tokens": True, "include_prompt": True},
        "modules.json": [{"type": "sentence_transformers.models.Dense"}],
        "sentence_bert_config.json": {"max_seq_length": 2},
    }
    for name, content in files.items():
        (source / name).write_text(json.dumps(content))
    tiny.save_encoder("bert", source, max_position_embeddings=64)
    with caplog.at_level(logging.INFO, "hf_agn"):
        train(tiny.ROWS[:30], {}, model=source)
    assert hf_agn.load("m").scorer.model.config.prompt.startswith("Instruct: ")
    [said] = [line for line in caplog.messages if "Unlike in sentence-transformers" in line]
    assert all(part in said for part in ("weightedmean", "not pooled", "Dense", "and not 2"))


def test_a_pooling_file_that_cannot_be_read_is_not_guessed(encoder):
    source = shutil.copytree(encoder("bert"), Path("cut-off").absolute())
    (source / "1_Pooling").mkdir()
    (source / "1_Pooling/config.json").write_text('{"pooling_mode_cls')
    with pytest.raises(hf_agn.InputError, match="own_prompt_and_pooling=false"):
        train(tiny.ROWS[:30], {}, model=source)

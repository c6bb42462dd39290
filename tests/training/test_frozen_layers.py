"""Training only an encoder's top layers."""

import logging
import re
from pathlib import Path

import pytest
import tiny
from safetensors.torch import load_file

import hf_agn
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.setup.frozen_layers import layers_worth_training

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def train(output, source, rows=tiny.ROWS, settings=(), **options):
    settings = tiny.QUICK | tiny.ONE_FIT | {"use_cpu": True} | dict(settings)
    return hf_agn.train(tiny.dataset(rows), output, model=source, settings=settings, **options)


def deep_encoder(kind="bert"):
    return tiny.save_encoder(kind, Path("encoder").absolute(), num_hidden_layers=3)


def changed_parts(output):
    """The numbers of the layers that differ from the pretrained ones, and `embeddings`."""
    before, after = load_file("encoder/model.safetensors"), load_file(f"{output}/model.safetensors")
    changed = [
        name
        for name, weights in before.items()
        if "pooler" not in name and not weights.equal(after[f"agn.extractor.encoder.{name}"])
    ]
    return set(re.findall(r"embeddings|(?<=\.)\d", " ".join(changed)))


@pytest.mark.parametrize(
    ("kind", "layers", "expected"),
    [
        ("bert", 0, set()),
        ("bert", 2, {"1", "2"}),
        ("bert", 9, {"0", "1", "2"}),
        ("bert", "all", {"embeddings", "0", "1", "2"}),
        ("distilbert", 1, {"2"}),
        ("modernbert", 1, {"2"}),
    ],
)
def test_only_the_top_layers_change_and_the_saved_encoder_is_whole(kind, layers, expected):
    result = train("m", deep_encoder(kind), settings={"trained_layers": layers})
    assert changed_parts("m") == expected
    assert result["training"]["trained_layers"] == layers


def test_a_handful_of_rows_trains_no_layer_and_an_update_of_that_model_does():
    assert train("m", deep_encoder(), tiny.ROWS[:24])["training"]["trained_layers"] == 0
    assert changed_parts("m") == set()
    hf_agn.update("m", tiny.dataset(tiny.ROWS[24:]), "updated")
    assert changed_parts("updated") >= {"0", "1", "2"}


def test_a_gpu_trains_every_layer(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    assert layers_worth_training(load_recipe("default", {}), 500) == "all"
    assert layers_worth_training(load_recipe("default", {"use_cpu": True}), 500) == 4


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_past_its_bound_there_is_no_cache_and_the_model_is_the_same(
    kind, monkeypatch, caplog, on_training
):
    caplog.set_level(logging.INFO, "hf_agn")
    source, cached = deep_encoder(kind), []
    on_training(on_train_begin=lambda **_: cached.append(any(Path().rglob("states.bin"))))
    rows = [row | {"reply": tiny.TEXTS[-at] * (at % 4)} for at, row in enumerate(tiny.ROWS)]
    settings = {"trained_layers": 1, "prompt": "my order:", "calibrate": False}
    train("kept", source, rows, settings, text_pair_column="reply")
    monkeypatch.setenv("HF_AGN_MAX_CACHE_GB", "0.00001")
    train("repeated", source, rows, settings, text_pair_column="reply")

    assert cached == [True, False]
    assert "so they run in each epoch" in caplog.text
    assert not any(Path().rglob("states.bin"))
    pairs = [(row["text"], row["reply"]) for row in rows]
    kept, repeated = (hf_agn.load(folder).scores(pairs) for folder in ("kept", "repeated"))
    tiny.assert_close(kept, repeated, 0.002)


def test_with_no_layer_to_train_the_gate_leaves_the_encoders_features_nearly_alone(
    encoder, tmp_path
):
    rows = tiny.dataset(tiny.ROWS[:24])
    features = []
    for fusion in ("agn", "none"):
        settings = tiny.QUICK | {"epochs": 1}
        hf_agn.train(
            rows, tmp_path / fusion, model=encoder("bert"), fusion=fusion, settings=settings
        )
        scorer = hf_agn.load(tmp_path / fusion).scorer
        batch = scorer.tokenizer(tiny.TEXTS[30:40], padding=True, return_tensors="pt")
        features.append(scorer.model.agn(**batch).pooler_output.detach())
    assert (features[0] - features[1]).norm() < 0.05 * features[1].norm()

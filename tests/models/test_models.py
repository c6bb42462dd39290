"""What must hold for every model."""

import copy
import json

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file
from tiny import AWKWARD_TEXTS, assert_close, scores
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import hf_agn
from hf_agn import AGNConfig, AGNForSequenceClassification
from hf_agn.models.extractors import EXTRACTORS

SHORT_TEXTS = AWKWARD_TEXTS[:-2]


@pytest.fixture(scope="module", params=tiny.MODELS)
def built(request, encoder):
    return tiny.build(request.param, encoder(request.param))


def test_scores_depend_on_the_text_alone(built):
    alone = torch.cat([scores(*built, [text]) for text in AWKWARD_TEXTS])
    assert_close(alone.sum(1), torch.ones(len(alone)))
    assert_close(scores(*built, AWKWARD_TEXTS), alone)
    assert_close(scores(*built, AWKWARD_TEXTS * 2, padding_side="left"), alone.repeat(2, 1))


def test_a_saved_model_reloads_with_the_same_scores(built, tmp_path):
    model, tokenizer = built
    model.save_pretrained(tmp_path)
    loaded, report = AutoModelForSequenceClassification.from_pretrained(
        tmp_path, output_loading_info=True
    )
    assert type(loaded) is type(model)
    assert not any(report.values())
    assert torch.equal(scores(loaded, tokenizer, SHORT_TEXTS), scores(*built, SHORT_TEXTS))


def test_a_round_trip_through_bf16_keeps_the_counts_and_nearly_the_scores(built, tmp_path):
    model, tokenizer = copy.deepcopy(built[0]), built[1]
    table = model.term_statistics.table
    table.counts[0] = 1_000_003  # bf16 could not hold this
    expected = scores(model, tokenizer, SHORT_TEXTS)
    model.save_pretrained(tmp_path / "full")
    half = type(model).from_pretrained(tmp_path / "full", dtype=torch.bfloat16)
    assert_close(scores(half, tokenizer, SHORT_TEXTS), expected, 0.03)

    half.save_pretrained(tmp_path / "half")
    back = type(model).from_pretrained(tmp_path / "half", dtype=torch.float32)

    assert_close(scores(back, tokenizer, SHORT_TEXTS), expected, 0.03)
    for name, tensor in table.state_dict().items():
        assert torch.equal(getattr(back.term_statistics.table, name), tensor)


def test_a_model_rebuilt_from_its_config_takes_its_state_dict(built):
    model, tokenizer = built
    rebuilt = AutoModelForSequenceClassification.from_config(copy.deepcopy(model.config)).eval()
    assert not rebuilt.term_statistics.is_fitted
    rebuilt.load_state_dict(model.state_dict())
    assert torch.equal(scores(rebuilt, tokenizer, SHORT_TEXTS), scores(*built, SHORT_TEXTS))


def test_the_base_model_loads_from_a_classifiers_folder(built, tmp_path):
    model, tokenizer = built
    model.save_pretrained(tmp_path)
    base, report = AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    texts = ["where is it", "where is my parcel " * 10]
    left = tokenizer(texts, padding=True, padding_side="left", return_tensors="pt")

    output = base(**left)

    alone = model.base_model(**tokenizer(texts[0], return_tensors="pt"))
    assert not report["missing_keys"]
    assert output.last_hidden_state.shape == (*left["input_ids"].shape, model.config.hidden_size)
    assert_close(output.pooler_output[0], alone.pooler_output[0])
    real = left["attention_mask"][0].bool()
    assert_close(output.last_hidden_state[0, real], alone.last_hidden_state[0])
    assert not output.last_hidden_state[0, ~real].any()


@pytest.mark.parametrize("autocast", [False, True])
def test_every_parameter_learns_and_the_vnet_is_not_among_them(built, autocast):
    model, tokenizer = copy.deepcopy(built[0]).train(), built[1]
    rows = hf_agn.attach_statistics(model, tiny.tokenized(tokenizer))
    with torch.autocast("cpu", enabled=autocast):
        loss = model(**hf_agn.AGNCollator(tokenizer)(list(rows)[:8])).loss
    loss.backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert "term_statistics" not in name


@pytest.mark.parametrize("kind", tiny.ENCODERS)
def test_an_encoder_arrives_with_its_weights_and_reads_its_own_window(kind, encoder):
    model, tokenizer = tiny.build(kind, encoder(kind), max_tokens=512)
    text = "where is my parcel " * 40
    features = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
    cut = tokenizer(text, truncation=True, max_length=tiny.WINDOW, return_tensors="pt")
    expected = AutoModel.from_pretrained(encoder(kind))(**cut).last_hidden_state
    assert_close(features.hidden_states[0], expected)


def test_the_direct_path_reads_past_the_window():
    opening = "zxqv " * tiny.WINDOW
    texts = [opening + "invoice charged tax", opening + "password login code"]
    first, second = scores(*tiny.build(), texts).log()
    assert tiny.LABELS[(first - second).argmax()] == "billing"
    assert tiny.LABELS[(second - first).argmax()] == "login"
    assert_close(*scores(*tiny.build(direct_path=False), texts))


def test_a_model_can_take_new_labels_once_its_statistics_are_fitted_again(tmp_path):
    model, tokenizer = tiny.build()
    model.save_pretrained(tmp_path)
    two = type(model).from_pretrained(tmp_path, num_labels=2, ignore_mismatched_sizes=True)
    assert not two.term_statistics.is_fitted
    assert scores(two, tokenizer, SHORT_TEXTS).isfinite().all()
    hf_agn.fit_statistics(two, tiny.tokenized(tokenizer).filter(lambda row: row["label"] < 2))
    two.save_pretrained(tmp_path)
    reloaded = type(model).from_pretrained(tmp_path)
    assert torch.equal(
        scores(reloaded, tokenizer, SHORT_TEXTS), scores(two, tokenizer, SHORT_TEXTS)
    )


@pytest.mark.parametrize("name", ["transformer", "brnn", "adasent"])
def test_tensors_missing_from_a_checkpoint_are_initialised_and_the_rest_kept(name, tmp_path):
    model, _ = tiny.build(name)
    model.save_pretrained(tmp_path)
    saved = {k: v.clone() for k, v in load_file(tmp_path / "model.safetensors").items()}
    kept = {key: tensor for key, tensor in saved.items() if "bias" in key}
    save_file(kept, tmp_path / "model.safetensors", {"format": "pt"})

    loaded = type(model).from_pretrained(tmp_path).state_dict()

    assert all(torch.equal(loaded[key], tensor) for key, tensor in kept.items())
    assert all(tensor.double().abs().le(2).all() for k, tensor in loaded.items() if k not in kept)
    assert loaded["calibration.scale"] == 1


def test_one_class_adds_an_extractor(tmp_path):
    class Squashed(hf_agn.WordVectorExtractor, name="squashed"):
        def __init__(self, config):
            super().__init__(config)
            self.dense = torch.nn.Linear(config.embedding_size, config.hidden_size)

        def forward(self, tokens):
            return self.dense(self.word_vectors.embed(tokens)).tanh()

    try:
        hf_agn.train(tiny.EXAMPLE, tmp_path / "m", model="squashed", settings=tiny.QUICK)
        assert isinstance(hf_agn.load(tmp_path / "m").scorer.model.agn.extractor, Squashed)
    finally:
        del EXTRACTORS["squashed"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade hf-agn"),
        ({"hidden_size": 10**12}, "hidden_size is 1000000000000"),
        ({"epsilon": 0.7}, "from 0 to 0.5"),
        ({"fusion": "gate"}, "agn, self-attention, none"),
        ({"term_kinds": []}, "term_kinds is empty"),
        ({"folds": 1}, "but not 1"),
    ],
)
def test_a_saved_config_is_checked(tmp_path, change, message):
    (tmp_path / "config.json").write_text(json.dumps(AGNConfig().to_dict() | change))
    with pytest.raises(ValueError, match=message):
        AutoConfig.from_pretrained(tmp_path)


def test_a_mistyped_setting_is_not_ignored(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder("bert"))
    with pytest.raises(TypeError, match="epsilom"):
        AGNForSequenceClassification.from_backbone("cnn", tokenizer, 2, epsilom=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_same_scores(built):
    model, tokenizer = built
    batch = tokenizer(SHORT_TEXTS, padding=True, return_tensors="pt").to("cuda")
    on_gpu = copy.deepcopy(model).cuda()(**batch).logits.softmax(-1).cpu()
    assert_close(on_gpu, scores(model, tokenizer, SHORT_TEXTS), 1e-3)

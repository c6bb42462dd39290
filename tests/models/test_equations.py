"""The AGN paper's equations, against values and code that share nothing with the model's."""

import math

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from tiny import assert_close

from hf_agn.models.attention import attention_weights, pool
from hf_agn.models.gate import valve
from hf_agn.models.window import read_tokens
from hf_agn.training.config.recipe import load_recipe


def test_the_valve_passes_only_unsure_entries():
    confidence = torch.tensor([0.10, 0.35, 0.50, 0.65, 0.90])
    assert_close(valve(confidence, epsilon=0.2), [0, 0.35, 0.50, 0.65, 0])


def test_the_ramp_fades_entries_out_around_the_edge():
    confidence = torch.tensor([0.64, 0.65, 0.70, 0.725, 0.75, 0.30])
    assert_close(valve(confidence, 0.2, ramp=0.05), [0.64, 0.65, 0.35, 0.725 / 4, 0, 0.15])


@pytest.mark.parametrize("ramp", [0, 0.02])
def test_epsilon_zero_lets_nothing_in_and_a_half_everything(ramp):
    confidence = torch.linspace(0, 1, 101)
    assert not valve(confidence, 0, ramp).any()
    assert torch.equal(valve(confidence, 0.5, ramp), confidence)


def test_attention_is_scaled_and_ignores_padding():
    features = torch.tensor([[[2.0, 0, 0, 0], [0, 0, 0, 0], [9, 9, 9, 9]]])
    weights = attention_weights(torch.ones(1, 3, 4), features, torch.tensor([[True, True, False]]))
    assert_close(weights[0, 0], [math.e / (math.e + 1), 1 / (math.e + 1), 0])


@pytest.mark.parametrize(
    ("method", "expected"),
    [("max", [3, -2]), ("mean", [2, -3]), ("first", [1, -2]), ("last", [3, -4]), ("ends", [3, -2])],
)
def test_pooling_reads_real_tokens_only(method, expected):
    vectors = torch.tensor([[1.0, -2], [3, -4], [9, 9]]).expand(2, 3, 2)
    mask = torch.tensor([[True, True, False], [False, False, False]])
    assert pool(vectors, mask, method).tolist() == [expected, [0, 0]]


@given(
    st.lists(st.lists(st.booleans(), min_size=9, max_size=9), min_size=1, max_size=4),
    st.integers(2, 11),
    st.integers(0, 2),
)
def test_the_window_keeps_the_first_tokens_and_the_closing_ones(masks, limit, keep_last):
    ids = torch.arange(1, 10).expand(len(masks), 9)
    tokens = read_tokens(ids, torch.tensor(masks), limit=limit, keep_last=keep_last)
    for row, mask in enumerate(masks):
        text = [index + 1 for index, real in enumerate(mask) if real]
        del text[limit - keep_last : max(len(text) - keep_last, 0)]
        assert tokens.ids[row].tolist() == text + [0] * (min(9, limit) - len(text))
        assert tokens.mask[row].sum() == len(text)


def plain_statistics(tokenizer, text, kinds):
    """Each token's log ratios `[tokens, kinds, labels]` and counts, taken from the rows."""

    def terms(words):
        found = {"token": words, "pair": list(zip(["start", *words], words, strict=False))}
        return [found[kind] for kind in kinds]

    by_label = {label: [] for label in tiny.LABELS}
    for row in tiny.ROWS:
        for found in terms(tokenizer.tokenize(row["text"])):
            by_label[row["label"]] += found
    prior = np.array([len(found) + 1 for found in by_label.values()], dtype=float)
    prior /= prior.sum()
    wanted = terms(tokenizer.tokenize(text))
    counts = np.array([[[f.count(t) for f in by_label.values()] for t in kind] for kind in wanted])
    counts = counts.transpose(1, 0, 2)
    totals = counts.sum(-1, keepdims=True)
    ratios = np.log((counts + 2 * prior) / (totals + 2) / prior)
    return ratios - ratios.mean(-1, keepdims=True), counts


def plain_logits(model, tokenizer, text):
    config, weights = model.config, {k: v.double().numpy() for k, v in model.state_dict().items()}

    def dense(name, inputs):
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    words = weights["agn.extractor.word_vectors.weight"][tokenizer(text)["input_ids"]]
    maps = []
    for index, size in enumerate(config.kernel_sizes):
        padded = np.pad(words, [((size - 1) // 2, size // 2), (0, 0)])
        name = f"agn.extractor.convolutions.{index}"
        windows = np.stack([padded[start : start + size] for start in range(len(words))])
        maps.append(np.einsum("tke,fek->tf", windows, weights[f"{name}.weight"]))
        maps[-1] += weights[f"{name}.bias"]
    fused = queries = features = np.maximum(np.concatenate(maps, axis=1), 0)

    direct = 0
    if config.fusion == "agn":
        ratios, counts = plain_statistics(tokenizer, text, config.term_kinds)
        totals = counts.sum(-1, keepdims=True)
        scaled = {
            "log_ratio": [ratios, np.log1p(totals) / 5],
            "share": [counts / np.maximum(totals, 1), 0 * totals],
            "log": [np.log1p(counts), 0 * totals],
            "none": [counts, 0 * totals],
        }
        tcol = np.concatenate(scaled[config.count_scaling], axis=-1).reshape(len(words), -1)
        if config.latent_per == "text":
            tcol = np.pad(tcol, [(0, config.vnet_tokens - len(words)), (0, 0)]).ravel()
        hidden = np.maximum(dense("agn.term_statistics.vnet.hidden", tcol), 0)
        statistical = dense("agn.gate.statistical", dense("agn.term_statistics.vnet.mean", hidden))
        if config.latent_per == "text" and config.text_latent_over == "positions":
            statistical = statistical[: len(words), None]
        semantic = dense("agn.gate.semantic", features)
        is_open = np.abs(expit(semantic) - 0.5) <= config.epsilon
        assert 0.1 < is_open.mean() < 0.9
        queries = np.maximum(semantic, 0) + np.where(is_open, expit(semantic), 0) * statistical
        if config.direct_path:
            direct = weights["direct_path.weight"] @ ratios.sum(0) / np.sqrt(len(words))
    if config.fusion != "none":
        scale = np.sqrt(config.hidden_size) if config.attention_scaled else 1
        fused = softmax(queries @ features.T / scale, axis=1) @ features
        fused = fused + queries * config.attention_residual
    by_mean = config.fusion != "none" and config.attention_pooling == "mean"
    pooled = fused.mean(0) if by_mean else fused.max(0)
    if config.dense_size:
        pooled = np.maximum(dense("classifier.dense", pooled), 0)
    return dense("classifier.output", pooled) + direct


READINGS = [
    *({"count_scaling": method} for method in ("log_ratio", "share", "log", "none")),
    *({"text_latent_over": over} for over in ("positions", "features")),
    {"attention_scaled": False},
    *({"attention_pooling": method} for method in ("max", "mean")),
    {"dense_size": 8},
    {"kernel_sizes": [1, 2, 6]},
]


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        *(
            (r, {"fusion": f})
            for r in ("default", "paper")
            for f in ("agn", "self-attention", "none")
        ),
        *(("paper", reading) for reading in READINGS),
    ],
    ids=str,
)
def test_the_whole_model_matches_a_plain_implementation(recipe, changes):
    changes = {**tiny.SMALL, "epsilon": 0.03, "valve_ramp": 0, "keep_rare_terms": True, **changes}
    model, tokenizer = tiny.build(**load_recipe(recipe, {"model": "cnn", **changes}).architecture)
    text = "my card was charged for a zxqv parcel"
    logits = model(**tokenizer(text, return_tensors="pt")).logits[0]
    assert_close(logits.detach(), plain_logits(model, tokenizer, text))


def test_the_bilstm_matches_the_packed_one_in_torch():
    model, tokenizer = tiny.build("lstm")
    extractor = model.agn.extractor
    packed = torch.nn.LSTM(16, 12, batch_first=True, bidirectional=True)
    backward = {f"{k}_reverse": v for k, v in extractor.leftward.state_dict().items()}
    packed.load_state_dict(extractor.rightward.state_dict() | backward)
    batch = tokenizer(["where is it", tiny.TEXTS[0]], padding=True, return_tensors="pt")

    features = model(**batch, output_hidden_states=True).hidden_states[0]

    assert_close(features[0, :3], packed(extractor.word_vectors(batch["input_ids"][0, :3]))[0])

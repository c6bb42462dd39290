"""Which part of a long text the network reads, and how the linear path counts its terms."""

import random

import pytest
import tiny
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

import hf_agn
from hf_agn.models.window import network_tokens

SETTINGS = {"vnet_steps": 20, "mixed_precision": False, "min_steps": 0} | tiny.ONE_FIT


@given(st.lists(st.integers(0, 30), min_size=1, max_size=4), st.integers(1, 5), st.booleans())
def test_the_window_is_a_texts_start_and_the_end_of_what_is_counted(lengths, tail, on_the_left):
    config = hf_agn.AGNConfig(
        max_tokens=8, tail_tokens=tail, max_counted_tokens=20, closing_tokens=1
    )
    texts = [[*range(1, length + 1), 99] for length in lengths]
    padded = [[0] * (31 - len(t)) + t if on_the_left else t + [0] * (31 - len(t)) for t in texts]
    ids = torch.tensor(padded)
    tokens = network_tokens(config, ids, ids != 0)
    for row, text in enumerate(texts):
        counted = text[:-1][:19]
        kept = counted if len(counted) < 8 else counted[: 7 - tail] + counted[-tail:]
        assert tokens.ids[row, tokens.mask[row]].tolist() == [*kept, 99]
    assert torch.equal(tokens.window.take(ids), tokens.ids)


@pytest.mark.parametrize("name", ["cnn", "bert"])
def test_the_pipeline_and_an_export_read_the_same_tail_and_terms(name, encoder, tmp_path):
    settings = {"tail_tokens": 8, "max_counted_tokens": 100, "distinct_terms": True}
    folder = tiny.save(tmp_path / "model", name, encoder(name), **settings)
    texts = [*tiny.AWKWARD_TEXTS[1:], " ".join(tiny.TEXTS[:4]), " ".join(tiny.TEXTS[:40])]
    expected = hf_agn.load(folder).scores(texts)
    served = pipeline("text-classification", model=str(folder))(texts)
    tiny.assert_close([answer["score"] for answer in served], expected.max(1))
    hf_agn.export(folder, tmp_path / "export")
    tiny.assert_close(hf_agn.load(tmp_path / "export").scores(texts), expected, 1e-4)


def test_with_distinct_terms_a_repeated_word_drowns_no_other():
    model, tokenizer = tiny.build(distinct_terms=True)
    hf_agn.fit_linear_path(model, tiny.tokenized(tokenizer), tokenizer)
    texts = [f"my card {'password ' * times}" for times in (2, 50)]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    twice, often = model.linear_scores(batch["input_ids"], batch["attention_mask"])
    tiny.assert_close(twice, often)


def long_rows(where):
    """Texts of 300 words, of which only some at the start or at the end tell the label."""
    draw, rows = random.Random(0), []
    for _ in range(200):
        label = draw.choice(["billing", "delivery"])
        parts = [draw.choices(tiny.TOPICS[label], k=30), draw.choices(tiny.COMMON_WORDS, k=270)]
        first, last = parts if where == "start" else parts[::-1]
        rows.append({"text": " ".join(first + last), "label": label})
    return rows


@pytest.fixture(scope="module")
def wide_encoder(shared):
    texts = list(tiny.WORDS.values()) * 3
    sizes = {"max_position_embeddings": 300, "hidden_size": 32}
    return str(shared("wide", lambda path: tiny.save_encoder("bert", path, texts, **sizes)))


@pytest.mark.parametrize(("where", "window"), [("start", (64, 0)), ("end", (128, 64))])
def test_the_trial_finds_the_part_that_tells(where, window, wide_encoder, tmp_path):
    settings = SETTINGS | {"candidates": [wide_encoder], "multilingual_candidates": [wide_encoder]}
    found = hf_agn.train(long_rows(where), tmp_path / "m", fusion="none", settings=settings)
    saved = yaml.safe_load((tmp_path / "m" / "recipe.yaml").read_text())
    assert (saved["max_tokens"], saved["tail_tokens"]) == window
    assert saved["batch_size"] == 16
    assert not saved["fit_long_texts"]
    assert found["validation"]["accuracy"] > 0.9


def test_what_the_user_set_stays_and_short_texts_change_nothing(wide_encoder, trained, tmp_path):
    settings = SETTINGS | {"max_tokens": 40, "epochs": 1}
    found = hf_agn.train(long_rows("end"), tmp_path / "m", model=wide_encoder, settings=settings)
    config = hf_agn.load(tmp_path / "m").scorer.model.config
    assert (config.max_tokens, config.tail_tokens, config.distinct_terms) == (40, 0, True)
    assert found["validation"]["accuracy"] > 0.9  # The statistics read on.
    assert not hf_agn.load(trained("bert")).scorer.model.config.distinct_terms

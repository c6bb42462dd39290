"""AdaSent, against a reference that builds one node at a time."""

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from padded_pyramid import padded_logits
from tiny import assert_close
from transformers import TrainingArguments

import hf_agn
from hf_agn import AdaSentConfig, AdaSentForSequenceClassification, AGNConfig
from hf_agn.tokenization.batches import pad_texts
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.loop.optimizers import build_optimizer

SIZE = 6
SIZES = {"vocab_size": 20, "embedding_size": 5, "hidden_size": SIZE, "num_labels": 3}
TEXTS = [[], [3], [4, 5], [1, 2, 3, 4, 5, 6, 7, 8, 9], [7, 2, 7, 2, 11]]


def adasent(**settings):
    torch.manual_seed(0)
    return AdaSentForSequenceClassification(AdaSentConfig(fusion="none", **SIZES | settings)).eval()


def plain_pyramid(layer, level, max_levels):
    """Every level's nodes, and every higher level's weights, as lists."""
    (w_left, w_right), (g_left, g_right) = (
        rows.split(SIZE, dim=1) for rows in layer.weight.split([SIZE, 3])
    )
    levels, all_weights = [level], []
    while len(level) > 1 and len(levels) != max_levels:
        above, weights = [], []
        for left, right in zip(level, level[1:], strict=False):  # noqa: RUF007
            candidate = torch.tanh(w_left @ left + w_right @ right + layer.bias[:SIZE])
            w = torch.softmax(g_left @ left + g_right @ right + layer.bias[SIZE:], dim=0)
            above.append(w[0] * left + w[1] * right + w[2] * candidate)
            weights.append(w)
        level = above
        levels.append(level)
        all_weights.append(weights)
    return levels, all_weights


def plain_adasent(model, text):
    """One text's label probabilities, level beliefs and composition weights."""
    base, config = model.adasent, model.config
    words = [base.projection.weight @ base.word_vectors.weight[token] for token in text]
    layer = base.pyramid.composition
    levels, weights = plain_pyramid(layer, words or [torch.zeros(SIZE)], config.max_levels)
    reduce = torch.amax if config.level_pooling == "max" else torch.mean
    summaries = [reduce(torch.stack(level), dim=0) for level in levels]
    beliefs = torch.cat([base.gating_network(summary) for summary in summaries]).softmax(0)
    opinions = [model.classifier(summary).softmax(0) for summary in summaries]
    return sum(b * p for b, p in zip(beliefs, opinions, strict=True)), beliefs, weights


def gradients(model, loss):
    return torch.cat([grad.flatten() for grad in torch.autograd.grad(loss, model.parameters())])


@pytest.mark.parametrize("level_pooling", ["max", "mean"])
@pytest.mark.parametrize("max_levels", [None, 2, 3, 50])
def test_outputs_and_gradients_match_node_by_node(level_pooling, max_levels):
    model = adasent(level_pooling=level_pooling, max_levels=max_levels, composition_penalty=0.01)
    labels = torch.tensor([0, 1, 2, 1, 0])
    output = model(
        *pad_texts(TEXTS), labels=labels, output_level_beliefs=True, output_composition_weights=True
    )

    composition = model.adasent.pyramid.composition.weight
    loss = 0.01 * (composition[:SIZE, :SIZE].norm() ** 2 + composition[:SIZE, SIZE:].norm() ** 2)
    for row, text in enumerate(TEXTS):
        probabilities, beliefs, weights = plain_adasent(model, text)
        loss = loss - probabilities[labels[row]].log() / len(TEXTS)
        assert_close(output.logits[row].exp(), probabilities)
        assert_close(output.level_beliefs[row, : len(beliefs)], beliefs)
        assert not output.level_beliefs[row, len(beliefs) :].any()
        expected = torch.zeros_like(output.composition_weights[row])
        for height, level in enumerate(weights):
            expected[height, : len(level)] = torch.stack(level)
        assert_close(output.composition_weights[row], expected)
    assert_close(output.loss, loss)
    assert_close(gradients(model, output.loss), gradients(model, loss))


@given(
    st.lists(st.lists(st.integers(0, 19), min_size=1, max_size=12), min_size=1, max_size=5),
    st.sampled_from(["max", "mean"]),
    st.sampled_from([None, 2, 4]),
)
def test_packed_and_padded_pyramids_agree(texts, level_pooling, max_levels):
    model = adasent(level_pooling=level_pooling, max_levels=max_levels)
    batch = pad_texts(texts)
    for merged in (False, True):
        assert_close(model(*batch).logits, padded_logits(model, *batch, merged))


def test_each_level_is_one_product_over_real_nodes_only():
    model, rows = adasent(max_levels=None), []
    layer = model.adasent.pyramid.composition
    layer.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    model(*pad_texts(TEXTS))
    assert rows == [sum(max(len(text) - height, 0) for text in TEXTS) for height in range(1, 9)]


def test_the_mixture_survives_probabilities_too_small_for_a_float():
    model = adasent()
    model.classifier.output.bias.data = torch.tensor([0.0, -500, 500])
    output = model(*pad_texts(TEXTS), labels=torch.ones(5).long())
    assert 990 < output.loss < 1010
    assert gradients(model, output.loss).isfinite().all()


def test_with_statistics_the_logits_are_still_a_mixtures_log_probabilities():
    model, tokenizer = tiny.build("adasent")
    batch = tokenizer(tiny.TEXTS[:4], padding=True, return_tensors="pt")
    assert_close(model(**batch).logits.exp().sum(1), torch.ones(4))


def test_the_gate_lets_statistics_into_the_pyramid():
    model, tokenizer = tiny.build("adasent", direct_path=False)
    before = tiny.scores(model, tokenizer, tiny.TEXTS[:4])
    model.term_statistics.table.counts.zero_()
    assert not torch.allclose(tiny.scores(model, tokenizer, tiny.TEXTS[:4]), before, atol=1e-4)


def baseline(name):
    torch.manual_seed(0)
    return hf_agn.AGNModel(AGNConfig(extractor=name, fusion="none", **SIZES)).eval()


def test_grconv_reads_the_top_node_and_cbow_the_mean_word():
    grconv, cbow = baseline("grconv"), baseline("cbow")
    tops, means = (model(*pad_texts(TEXTS)).pooler_output for model in (grconv, cbow))
    for row, text in enumerate(TEXTS[1:], start=1):
        words, same_words = (
            e.projection(e.word_vectors.weight[text]) for e in (grconv.extractor, cbow.extractor)
        )
        levels, _ = plain_pyramid(grconv.extractor.pyramid.composition, list(words), None)
        assert_close(tops[row], levels[-1][0])
        assert_close(means[row], same_words.mean(0))


@pytest.mark.parametrize("name", ["rnn", "brnn"])
def test_the_recurrent_baselines_read_their_last_states(name):
    model = baseline(name)

    def last_state(rnn, text):
        state = torch.zeros(rnn.hidden_size)
        for word in model.extractor.word_vectors.weight[text]:
            state = rnn.weight_ih_l0 @ word + rnn.weight_hh_l0 @ state
            state = torch.tanh(state + rnn.bias_ih_l0 + rnn.bias_hh_l0)
        return state

    for pooled, text in zip(model(*pad_texts(TEXTS)).pooler_output, TEXTS, strict=True):
        states = [last_state(model.extractor.rightward, text)]
        if name == "brnn":
            states.append(last_state(model.extractor.leftward, text[::-1]))
        assert_close(pooled, torch.cat(states))


def test_the_paper_recipe_trains_as_published():
    recipe = load_recipe("paper", {"model": "adasent"})
    assert isinstance(build_optimizer(adasent(), recipe, TrainingArguments()), torch.optim.Adagrad)
    assert recipe.optimization.weight_decay == 0
    assert recipe.backbone.word_vectors != "random"
    assert recipe.architecture["composition_penalty"] > 0
    assert (recipe.architecture["max_levels"], recipe.architecture["fusion"]) == (None, "none")
    assert load_recipe("default", {"model": "adasent"}).architecture["max_levels"] is not None

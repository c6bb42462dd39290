import pytest
import tiny
import torch
from tiny import assert_close

import hf_agn
from hf_agn.training.adversarial import with_adversary, worst_nudge


@pytest.mark.parametrize("scale", [1.0, 1e-30, 1e30])
def test_a_nudge_follows_the_gradient_for_its_share_of_the_unpadded_text(scale):
    torch.manual_seed(0)
    vectors, gradient = torch.randn(2, 3, 5, 4)
    lengths = [5, 2, 0]
    for text, length in enumerate(lengths):
        gradient[text, length:] = 0
    nudge = worst_nudge(vectors, gradient * scale, 0.1)
    for text, length in enumerate(lengths[:2]):
        size = 0.1 * vectors[text, :length].norm()
        assert_close(nudge[text], size * gradient[text] / gradient[text].norm())
    assert not nudge[2].any()


def test_an_overflowed_gradient_nudges_nothing():
    assert not worst_nudge(torch.ones(1, 2, 2), torch.full((1, 2, 2), torch.inf), 0.1).any()


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("name", ["cnn", "adasent", "bert", "modernbert"])
def test_the_second_pass_is_harder_and_leaves_no_trace(name, checkpointing, encoder):
    model, tokenizer = tiny.build(name, encoder(name), fusion="none")
    if checkpointing:
        model.gradient_checkpointing_enable()
    model.train().get_input_embeddings().weight.requires_grad_(False)
    batch, losses = hf_agn.AGNCollator(tokenizer)(list(tiny.tokenized(tokenizer))[:8]), []

    def step():
        torch.manual_seed(0)
        losses.append(model(**batch).loss)
        losses[-1].backward()
        return losses[-1]

    assert with_adversary(step, model.get_input_embeddings(), 0.05) is losses[0]
    assert step() == losses[0] < losses[1]


def test_the_setting_changes_what_is_learnt(trained, tmp_path):
    settings = tiny.QUICK | {"adversarial_share": 0.2}
    hf_agn.train(tiny.EXAMPLE, tmp_path, model="cnn", settings=settings)
    weights = ((folder / "model.safetensors").read_bytes() for folder in (tmp_path, trained()))
    assert len(set(weights)) == 2

import numpy as np
import pytest
import tiny
import torch
from datasets import Dataset
from test_pretrained import MINILM, require
from transformers import AutoTokenizer

import hf_agn
from hf_agn.data.labels import in_words
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.setup.head_start import give_head_start, head_scale, likeliest_weight


def plain_model(source, label_names):
    tokenizer = AutoTokenizer.from_pretrained(source)
    torch.manual_seed(0)
    model = hf_agn.AGNForSequenceClassification.from_backbone(
        source, tokenizer, label_names=label_names, fusion="none"
    )
    return model, tokenizer


@pytest.mark.parametrize("labels", [2, len(tiny.LABELS)])
def test_a_head_start_fits_the_rows_before_any_step(encoder, labels):
    model, tokenizer = plain_model(encoder("bert"), tiny.LABELS[:labels])
    rows = [row for row in tiny.ROWS if row["label"] in tiny.LABELS[:labels]][:30]
    give_head_start(model, tiny.tokenized(tokenizer, rows), 0, tokenizer, name_weight=4)
    answers = tiny.scores(model, tokenizer, [row["text"] for row in rows]).argmax(1).tolist()
    assert sum(tiny.LABELS[a] == row["label"] for a, row in zip(answers, rows, strict=True)) >= 24


def test_a_head_start_owes_nothing_to_the_counts_and_training_lets_them_in(encoder):
    model, tokenizer = tiny.build("bert", encoder("bert"))
    rows = tiny.tokenized(tokenizer)
    heads = []
    for counted in (rows.select(range(20)), rows):
        hf_agn.fit_statistics(model, counted)
        give_head_start(model, rows, 0)
        heads.append(model.classifier.output.weight.detach().clone())
    tiny.assert_close(*heads)

    batch = hf_agn.AGNCollator(tokenizer)(hf_agn.attach_statistics(model, rows).to_list()[:32])
    model.train()(**batch).loss.backward()
    assert model.agn.gate.statistical.weight.grad.abs().sum() > 0


def test_few_rows_start_the_same_answers_less_surely_and_slow_the_gate_alone(
    encoder, tmp_path, on_training
):
    starts = []

    def note(model, optimizer, **_):
        rates = {p: g["initial_lr"] for g in optimizer.param_groups for p in g["params"]}
        head = torch.cat([weights.detach().flatten() for weights in model.classifier.parameters()])
        starts.append(
            (head, {name: rates[p] for name, p in model.named_parameters() if p in rates})
        )

    on_training(on_train_begin=note)
    for scale in (1, 0.25):
        settings = tiny.QUICK | tiny.ONE_FIT | {"head_start_scale": scale, "max_steps": 1}
        hf_agn.train(
            tiny.dataset(), tmp_path / str(scale), model=encoder("bert"), settings=settings
        )
    (whole, usual), (scaled, slowed) = starts
    tiny.assert_close(scaled, whole / 4)
    assert slowed != usual
    assert slowed == {name: rate / 4 if ".gate." in name else rate for name, rate in usual.items()}


@pytest.mark.parametrize(
    ("rows", "config", "settings", "expected"),
    [
        (1024, {}, {}, 0.5),
        (1025, {}, {}, 1),
        (320, {"num_labels": 40}, {}, 0.8),
        (1600, {"num_labels": 200}, {}, 1),
        (16, {"problem_type": "multi_label_classification"}, {}, 1),
        (16, {}, {"dense_size": 8}, 1),
        (16, {}, {"head_start": False}, 1),
        (16, {}, {"trained_layers": 0}, 1),
    ],
)
def test_only_a_head_start_on_few_rows_is_scaled(rows, config, settings, expected):
    recipe = load_recipe("default", {"head_start_scale": 0.5, **settings})
    assert head_scale(recipe, hf_agn.AGNConfig(**config), rows) == expected


@pytest.mark.long
def test_a_name_says_what_one_row_cannot():
    require(MINILM)
    model, tokenizer = plain_model(MINILM, ["sports", "computer_software"])
    texts = ["The tennis final lasted for hours", "The old printer driver crashed"]
    rows = Dataset.from_dict({**tokenizer(texts), "label": [0, 1]})
    unseen = ["A basketball team from Ohio", "An operating system for laptops"]
    right = []
    for weight in (0, 4):
        give_head_start(model, rows, 0, tokenizer, weight)
        right.append(tiny.scores(model, tokenizer, unseen).diagonal())
    assert (right[1] > right[0] + 0.05).all()


def test_names_weigh_only_as_far_as_the_rows_bear_them_out():
    scores = np.array([[1.0, 0.0]] * 4)
    weights = [likeliest_weight(scores, np.array(y), 4) for y in ([0] * 4, [0, 0, 0, 1], [1] * 4)]
    assert weights == [4, 1, 0]  # Three in four is odds of about e to 1.


def test_a_label_is_read_as_words():
    names = ["card_not_working", "CardNotWorking", "Sci/Tech", "LOC:city", "发票", "__"]
    words = ["card not working", "card not working", "sci tech", "loc city", "发票", ""]
    assert list(map(in_words, names)) == words

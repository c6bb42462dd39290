import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline
from written import write_csv

import hf_agn
from hf_agn import InputError
from hf_agn.models.window import read_tokens

pytestmark = pytest.mark.usefixtures("in_empty_folder")

START, SEPARATOR = 101, 102
FAST = [*tiny.QUICK_FLAGS[1:], "--epochs", 5, "--set=batch_size=8", "--set=learning_rate=0.01"]


@given(st.integers(0, 14), st.integers(0, 14), st.integers(4, 20), st.integers(0, 3))
def test_the_window_cuts_a_pairs_longer_text_first(first, second, limit, padding):
    a, b = [START, *range(1, first + 1)], list(range(51, second + 51))
    ids = [*a, SEPARATOR, *b, SEPARATOR]
    while len(a) + len(b) + 2 > limit:
        (a if len(a) >= len(b) else b).pop()
    inputs = torch.tensor([[0] * padding + ids])

    tokens = read_tokens(inputs, inputs != 0, limit=limit, keep_last=1, separator=SEPARATOR)

    assert tokens.ids[tokens.mask].tolist() == [*a, SEPARATOR, *b, SEPARATOR]
    assert tokens.ids[tokens.second].tolist() == [*b, SEPARATOR]


@pytest.mark.parametrize("name", [*tiny.SMALL_MODELS, "bert", "roberta"])
def test_every_model_learns_from_pairs_and_the_pipeline_agrees(cli, encoder, name):
    """The label is the second text's cue. The first text is longer than the window."""
    rng = np.random.default_rng(0)
    cues = rng.choice(["refund", "parcel"], 120)
    rows = [
        [f"{n} " + "my card " * 20, f"{cue} " * 4 + str(n % 3), cue] for n, cue in enumerate(cues)
    ]
    write_csv("rows.csv", [["question", "answer", "label"], *rows])
    flags = ["--text-pair-column", "answer", "--model", encoder(name) or name]
    if name == "roberta":  # BERT stands for the encoders in cross-validating pairs.
        flags.append("--set=cross_validate_below=0")
    if name != "grconv":  # Without statistics, its top node takes far longer to learn.
        flags += ["--fusion", "none"]

    [result] = cli("train", "rows.csv", "--output", "m", "--json", *FAST, *flags).json_lines()

    assert result["validation"]["accuracy"] == 1 == hf_agn.evaluate("m", "rows.csv")["accuracy"]
    pairs = [("where is it", "the parcel"), ("", ""), ("my card " * 99, "refund " * 77)]
    objects = [{"text": first, "text_pair": second} for first, second in pairs]
    expected = pipeline("text-classification", model="m")(objects, batch_size=3)
    for given_as in (pairs, objects):
        answers = tiny.as_served(hf_agn.load("m").predict(given_as))
        assert answers == [pytest.approx(r, abs=1e-5) for r in expected]


@pytest.mark.parametrize("name", ["cnn", "adasent"])
def test_a_small_model_tells_which_text_a_word_is_in(cli, name):
    filler = "so so so so so"
    sides = {
        "first": (f"{filler} cue {filler}", filler),
        "second": (filler, f"{filler} cue {filler}"),
    }
    rows = [[f"{n} {a}", b, side] for n in range(60) for side, (a, b) in sides.items()]
    write_csv("rows.csv", [["text", "reply", "label"], *rows])
    flags = ["--text-pair-column", "reply", "--model", name]

    assert cli("train", "rows.csv", "--output", "m", *FAST, *flags).status == 0

    for side, (first, second) in sides.items():
        assert cli("predict", "m", "--text", first, "--text-pair", second).out.startswith(side)
    results = cli("predict", "m", "rows.csv", "--json").json_lines()
    assert [result["label"] for result in results] == [row[2] for row in rows]
    assert "add `--text-pair`" in cli("predict", "m", "--text", "alone").err
    assert "--text-pair-column" in cli("predict", "m", write_csv("a.csv", [["text"], ["a"]])).err
    with pytest.raises(InputError, match="trained on pairs"):
        hf_agn.load("m").predict("alone")


@pytest.mark.parametrize("name", ["cnn", "adasent", "bert"])
def test_evidence_past_the_window_decides_and_the_cuts_are_counted(cli, encoder, name):
    rng = np.random.default_rng(0)
    cues = rng.choice(["refund", "parcel"], 200)
    rows = [[f"{'my card ' * 20} {n} {cue} {cue}", cue] for n, cue in enumerate(cues)]
    write_csv("rows.csv", [["text", "label"], *rows])
    call = ["train", "rows.csv", "--json", *tiny.QUICK_FLAGS[1:], "--model", encoder(name) or name]
    call.append("--set=cross_validate_below=0")

    outcome = cli(*call, "--output", "m")

    [blind] = cli(*call, "--output", "blind", "--set", "direct_path=false").json_lines()
    assert outcome.json_lines()[0]["validation"]["accuracy"] == 1 > blind["validation"]["accuracy"]
    assert "180 of 180 training texts were cut to the network's window of 24" in outcome.err
    classify = pipeline("text-classification", model="m")
    assert classify.tokenizer.model_max_length == 4096
    assert [result["label"] for result in classify([text for text, _ in rows[:9]])] == [*cues[:9]]
    texts = ["--text", "short", "--text", "my card " * 20, "--text", "my card " * 3000]
    message = cli("predict", "m", *texts).err
    assert "2 of 3 texts were cut" in message
    assert "which cuts 1." in message

import math
import random

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

import hf_agn
from hf_agn.explaining.occlusion import find_words

TEXT = "My card's been  charged twice, café 我的"


def log_odds(predictor, text, label):
    score = float(predictor.scores([text])[0, list(predictor.task.labels).index(label)])
    return math.log(score / (1 - score))


@pytest.mark.parametrize("name", tiny.MODELS)
def test_every_model_explains_whole_words_by_their_removal(name, encoder, tmp_path):
    predictor = hf_agn.load(tiny.save(tmp_path, name, encoder(name)))
    found, *odd = predictor.explain([TEXT, *tiny.AWKWARD_TEXTS[:-1]])

    [answer] = predictor.predict(TEXT)
    assert (found["label"], found["score"]) == (answer["label"], answer["score"])
    words = {word["word"]: word for word in found["words"]}
    assert list(words) == ["My", "card's", "been", "charged", "twice", ",", "café", "我", "的"]
    whole, cut = (
        log_odds(predictor, t, found["label"]) for t in (TEXT, TEXT.replace("charged", ""))
    )
    assert words["charged"]["contribution"] == pytest.approx(whole - cut, abs=1e-3)
    assert 0 <= words["charged"]["valve"] <= 1
    counted = dict.fromkeys(tiny.LABELS, 0)
    for row in tiny.ROWS:
        counted[row["label"]] += [w["word"].lower() for w in find_words(row["text"])].count(
            "charged"
        )
    assert words["charged"]["counts"] == {label: n for label, n in counted.items() if n}
    assert words["我"]["counts"] == {}
    assert all(math.isfinite(word["contribution"]) for case in odd for word in case["words"])
    assert odd[-1]["words"][-1]["valve"] is None  # past the window


@given(st.text(max_size=40))
def test_offsets_point_into_the_original_text(text):
    words = find_words(text)
    assert all(text[word["start"] : word["end"]] == word["word"] for word in words)
    assert "".join("".join(word["word"] for word in words).split()) == "".join(text.split())


def test_a_long_text_still_singles_out_the_word_that_matters(trained):
    text = " ".join(["zzz"] * 700 + ["password"] + ["zzz"] * 300)
    predictor = hf_agn.load(trained())
    [found] = predictor.explain(text, predictor.predict("password")[0]["label"])
    assert max(found["words"], key=lambda word: word["contribution"])["word"] == "password"


def test_a_text_far_past_what_the_model_reads_is_explained_as_its_start_is(tmp_path):
    predictor = hf_agn.load(tiny.save(tmp_path, max_counted_tokens=600))
    start = " ".join(tiny.TEXTS * 2)
    short, long = predictor.explain([start * 2, start * 200])

    assert long["words"] == short["words"]
    assert long["text"] == start * 200
    assert long["words"][-1]["end"] < 2 * len(start)


def test_the_valve_and_attention_are_the_models_own(trained):
    predictor = hf_agn.load(trained())
    words = predictor.explain("my card was charged twice")[0]["words"]
    model, batch = (
        predictor.scorer.model,
        predictor.scorer.tokenizer("my card was charged twice", return_tensors="pt"),
    )
    with torch.no_grad():
        output = model(**batch, output_attentions=True, output_hidden_states=True)
        distance = (model.agn.gate.semantic(output.hidden_states[0]).sigmoid()[0] - 0.5).abs()
        model.agn.gate.statistical.weight.zero_()
        model.agn.gate.statistical.bias.zero_()
        blind = model(**batch, output_attentions=True)
    for key, expected in (("attention", output), ("attention_without_statistics", blind)):
        tiny.assert_close([word[key] for word in words], expected.attentions[0][0, 0].mean(0))
    tiny.assert_close([w["valve"] for w in words], ((0.22 - distance) / 0.04).clamp(0, 1).mean(1))


def test_adasent_gives_its_pyramid(trained):
    pyramid = hf_agn.load(trained("adasent")).explain("where is my parcel now")[0]["pyramid"]
    assert pyramid["tokens"][:2] == ["where", "is"]
    assert sum(pyramid["level_beliefs"]) == pytest.approx(1)
    assert [len(level) for level in pyramid["composition_weights"]] == [4, 3, 2]


def test_pairs_and_several_labels_are_explained(cli):
    formats = tiny.ROOT / "tests" / "formats" / "v2"
    texts = "--text", "my card", "--text-pair", "where is it", "--json"
    [pair] = cli("explain", formats / "cnn-pairs", *texts).json_lines()
    assert [(w["part"], w["start"]) for w in pair["words"]] == [
        (0, 0),
        (0, 3),
        (1, 0),
        (1, 6),
        (1, 9),
    ]
    predictor = hf_agn.load(formats / "adasent-multi-label")
    label = list(predictor.task.labels)[-1]
    [several] = predictor.explain("my card", label)
    assert (several["label"], several["labels"]) == (
        label,
        predictor.predict("my card")[0]["labels"],
    )
    with pytest.raises(hf_agn.InputError, match="no label"):
        predictor.explain("my card", "unheard of")


def test_the_terminal_is_coloured_by_us_alone(cli, trained, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    printed = cli("explain", trained(), "--text", "password [/bold] \x1b]0;title\x07").out
    assert "\x1b[30;48;5;" in printed
    assert "\x1b]" not in printed
    assert "\x07" not in printed


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize(("labels", "size", "own_words"), [(3, 300, 9), (250, 3000, 1)])
def test_flipped_labels_lead_the_suspects(multi_label, labels, size, own_words):
    chance, rows = random.Random(0), []
    flipped = chance.sample(range(size), 15)
    for index in range(size):
        words = [f"w{index % labels}x{chance.randrange(own_words)}", f"any{chance.randrange(50)}"]
        label = f"label {(index + (index in flipped)) % labels}"
        rows.append({"text": " ".join(words), "label": [label] if multi_label else label})
    suspects = hf_agn.inspect(tiny.dataset(rows), suspects=True)["suspects"]
    assert sum(found["line"] - 1 in flipped for found in suspects[:15]) >= 12
    assert all(found["text"] == rows[found["line"] - 1]["text"] for found in suspects)
    assert all(found["suggested"] != found["label"] for found in suspects)


def test_copies_of_a_wrong_row_cannot_vouch_for_each_other(cli, tmp_path):
    lines = [
        "text,label",
        *(f"good w{n},yes" for n in range(30)),
        *(f"bad v{n},no" for n in range(30)),
    ]
    (tmp_path / "rows.csv").write_text("\n".join([*lines, *["good \x1b[31m stuff,no"] * 5]))
    printed = cli("inspect", tmp_path / "rows.csv", "--suspects").out
    assert "line 62: labelled no, looks like yes\n    good \\x1b[31m stuff" in printed


@pytest.mark.parametrize("form", ["saved", "export"])
def test_an_encoder_tries_few_words_of_a_long_text_and_finds_the_top_one(form, shared, monkeypatch):
    def build(path):
        rows = tiny.made_up(400, 0)
        texts = [row["text"] for row in rows]
        source = tiny.save_encoder("bert", path / "bert", texts, max_position_embeddings=64)
        settings = tiny.QUICK | tiny.ONE_FIT | {"max_tokens": 48, "tail_tokens": 16}
        hf_agn.train(rows, path / "saved", model=source, settings=settings)
        hf_agn.export(path / "saved", path / "export")

    predictor = hf_agn.load(shared("long-explanations", build) / form)
    fillers = random.Random(0).choices(tiny.COMMON_WORDS, k=149)
    asked, answer = [], predictor.scorer.answer
    monkeypatch.setattr(predictor.scorer, "answer", lambda t: asked.extend(t) or answer(t))
    for place in (5, 70, 145):  # In the window's start, outside it, and in its end.
        asked.clear()
        [found] = predictor.explain(
            " ".join([*fillers[:place], "parcel", *fillers[place:]]), "delivery"
        )
        assert len(asked) == 18
        tried = [word for word in found["words"] if "is_estimate" not in word]
        assert len(tried) == 17
        assert "parcel" in [word["word"] for word in tried]
        top = max(found["words"], key=lambda word: (word["contribution"], word in tried))
        without = found["text"][: top["start"]] + found["text"][top["end"] :]
        whole, cut = (log_odds(predictor, text, "delivery") for text in (found["text"], without))
        assert top["contribution"] == pytest.approx(whole - cut, abs=1e-3)

"""Quoted replies and signatures, removed alike wherever a model runs."""

import json
import random
import shlex
import shutil

import pytest
import tiny
from tiny import assert_close
from tokenizers import AddedToken
from transformers import AutoConfig, AutoModel, AutoTokenizer, pipeline

import hf_agn

FORMATS = tiny.ROOT / "tests" / "formats"
OWN = "my card was charged twice"
RAW = f"{OWN}\n\nKind regards,\nAnn Lee\n\nOn 3 May 2025, Bo wrote:\n> reset my password"
ATTRIBUTION = "On 3 May 2026, Ann wrote:"


def emails(label_is_in_the_quote, header=ATTRIBUTION):
    rows, others = tiny.made_up(400, 0), tiny.made_up(400, 1)
    for row, other in zip(rows, others, strict=True):
        own, quoted = (other, row) if label_is_in_the_quote else (row, other)
        if label_is_in_the_quote or random.Random(row["text"]).random() < 0.5:
            ending = "" if label_is_in_the_quote else "\nRegards,\nAnn"
            yield row | {"text": f"{own['text']}\n{header}\n> {quoted['text']}{ending}"}
        else:
            yield row


@pytest.mark.parametrize(
    ("rows", "asked", "chosen"),
    [
        (list(emails(False)), None, ["quotes", "signatures"]),
        (list(emails(True)), None, []),
        (list(emails(False)), "none", []),
        (tiny.ROWS, None, []),
        ([row | {"text": f"{row['text']}\n\n> Error 12"} for row in tiny.ROWS], None, []),
    ],
    ids=["helps", "harms", "overruled", "plain", "markdown"],
)
def test_train_cleans_unless_that_is_worse(rows, asked, chosen, tmp_path):
    found = hf_agn.train(rows, tmp_path / "m", model="cnn", settings=tiny.QUICK, clean=asked)
    assert found["training"]["cleaning"] == chosen
    assert f"clean: {','.join(chosen) or 'none'}\n" in (tmp_path / "m" / "recipe.yaml").read_text()


def test_a_wrong_part_is_named(cli, tmp_path):
    outcome = cli(
        "train", tiny.EXAMPLE, "--output", tmp_path / "m", "--clean=html", *tiny.QUICK_FLAGS
    )
    assert '--clean is "html"' in outcome.err


@pytest.mark.usefixtures("short_rehearsal")
def test_the_cleaning_travels_with_the_model(tmp_path):
    from transformers import BertTokenizer

    encoder = tiny.save_encoder("bert", tmp_path / "encoder")
    BertTokenizer(tiny.word_pieces().get_vocab(), mask_token="[UNK]").save_pretrained(encoder)
    saved, student = tmp_path / "m", tmp_path / "student"
    settings = tiny.QUICK | tiny.ONE_FIT
    hf_agn.train(tiny.ROWS, saved, model=encoder, settings=settings, clean="quotes,signatures")
    small = {"max_tokens": 64, "max_counted_tokens": 64, "augmented_rows": 50, "vnet_steps": 5}
    hf_agn.distill(saved, tiny.ROWS, student, epochs=1, settings=small)
    hf_agn.update(saved, tiny.ROWS[:5], tmp_path / "updated", counts_only=True)
    hf_agn.export(saved, tmp_path / "graph")
    assert hf_agn.export(student, tmp_path / "table")["compiled_tokenizer"]

    for name in ("m", "updated", "graph", "table"):
        raw, own, flat = hf_agn.load(tmp_path / name).scores([RAW, OWN, RAW.replace("\n", " ")])
        assert_close(raw, own)
        assert abs(raw - flat).max() > 1e-3
    stock = pipeline("text-classification", model=str(saved))
    assert stock(RAW) == stock(OWN)
    for name in ("m", "table"):
        found, expected = hf_agn.load(tmp_path / name).explain([RAW, OWN])
        assert [RAW[word["start"] : word["end"]] for word in found["words"]] == OWN.split()
        assert_close(*([w["contribution"] for w in e["words"]] for e in (found, expected)), 1e-4)


def with_line_break_token(folder, tokenizer=None):
    """As in Gemma's tokenizer, a line break is found before the normalizer runs."""
    encoder = tiny.save_encoder("bert", folder)
    tokenizer = tokenizer or AutoTokenizer.from_pretrained(encoder)
    tokenizer.add_tokens([AddedToken("\n", normalized=False)])
    tokenizer.save_pretrained(encoder)
    config = json.loads((folder / "config.json").read_text()) | {"vocab_size": 601}
    AutoModel.from_config(AutoConfig.for_model(**config)).save_pretrained(folder)
    return encoder


def test_cleaning_takes_effect_where_a_line_break_is_an_added_token(tmp_path):
    encoder, saved = with_line_break_token(tmp_path / "encoder"), tmp_path / "m"
    hf_agn.train(tiny.ROWS, saved, model=encoder, settings=tiny.QUICK, clean="quotes,signatures")
    tokenizer = AutoTokenizer.from_pretrained(saved)
    assert tokenizer(RAW)["input_ids"] == tokenizer(f"{OWN}\n")["input_ids"]
    assert tokenizer.convert_tokens_to_ids("\n") in tokenizer("a\nb")["input_ids"]


def test_cleaning_that_cannot_take_effect_is_not_reported(tmp_path):
    encoder = with_line_break_token(tmp_path / "encoder", tiny.word_pieces())
    rows, options = list(emails(False)), {"model": encoder, "settings": tiny.QUICK}
    with pytest.raises(hf_agn.InputError, match="cuts a text into lines"):
        hf_agn.train(rows, tmp_path / "m", clean="quotes", **options)
    assert hf_agn.train(rows, tmp_path / "m", **options)["training"]["cleaning"] == []
    assert "clean: none" in (tmp_path / "m" / "recipe.yaml").read_text()


WRAPPED = f"Hello,\nOn Monday I wrote:\n{OWN}"


@pytest.fixture(params=["v4", "export-v2"])
def released(request, tmp_path):
    """A copy of what 0.2.0 saved: it reads only "Hello," of `WRAPPED`, and has a promise."""
    unwanted = shutil.ignore_patterns("expected.json")
    return shutil.copytree(FORMATS / request.param / "cleans", tmp_path / "old m", ignore=unwanted)


def test_a_released_model_is_mended_on_loading_until_it_is_upgraded(released, cli, caplog):
    predictor = hf_agn.load(released)
    assert_close(*predictor.scores([WRAPPED, WRAPPED.replace("\n", " ")]))
    assert_close(*predictor.scores([RAW, OWN]))
    assert predictor.task.policy.accuracy is None
    assert predictor.task.policy.min_confidence > 0
    [warning] = caplog.messages
    assert "promise is withdrawn" in warning

    command = shlex.split(warning.split("`")[1])[1:]
    assert cli(*command, "--json").json_lines()[0]["mended_cleaning"]
    caplog.clear()
    upgraded = hf_agn.load(released)
    assert not caplog.messages
    assert upgraded.task == predictor.task
    assert upgraded.predict([WRAPPED, RAW]) == predictor.predict([WRAPPED, RAW])
    assert "(?#" not in (released / "tokenizer.json").read_text()
    if (released / "config.json").exists():
        stock = pipeline("text-classification", model=str(released))
        assert stock(WRAPPED) == stock(WRAPPED.replace("\n", " "))


def test_a_new_promise_for_a_released_model_lasts(released, tmp_path):
    hf_agn.threshold(released, tiny.made_up(300, 77), tmp_path / "router", accuracy=0.9)
    assert hf_agn.load(tmp_path / "router").task.policy.accuracy == 0.9

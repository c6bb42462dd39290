"""Quoted replies and signatures, removed alike wherever a model runs."""

import random

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import assert_close
from transformers import pipeline

import hf_agn
from hf_agn.tokenization.cleaning import PARTS, Cleaner

CLEANER = Cleaner.named(PARTS)
OWN = "my card was charged twice"
RAW = (
    f"> parcel late\n{OWN}\n\nKind regards,\nAnn Lee\n\nOn 3 May 2025, Bo wrote:\nreset my password"
)


@pytest.mark.parametrize(
    "text",
    [
        RAW,
        RAW.replace("\n", "\r\n"),
        f"{OWN}\n\nOn Mon, 3 May at 10:00, Support\n<help@shop.example> wrote:\n\n> old\n>> older",
        f"Ann wrote:\n> old\n\n{OWN}\n> more",
        f"{OWN}\n-----Original Message-----\nFrom: Bo\nold",
        f"{OWN}\nFrom: Bo\nSent: Monday\n\nold",
        f"{OWN}\nAm 03.05.2025 um 10:00 schrieb Bo:\nalt",
        f"{OWN}\n-- \nAnn, head of sales",
        f"{OWN}\n\nSent from my phone",
        f"{OWN}\nThanks, Ann",
    ],
)
def test_only_the_writers_own_words_remain(text):
    assert CLEANER.clean(text).strip() == OWN


@pytest.mark.parametrize(
    "text",
    [
        "> all\n> quoted",
        "Thanks,\nAnn",
        "Hi\nThanks!\nBut my card is still blocked.",
        "Hi\nOn your site you wrote:\nfree returns",
        "FYI\n--- Forwarded message ---\n\nFrom: Bo\nDate: 3 May\n\nmy card",
        "Subject\nFrom: Bo\nTo: us\n\nmy card",
        "3 > 2 -- thanks, Ann",
    ],
)
def test_what_only_looks_like_a_quote_or_a_signature_stays(text):
    assert CLEANER.clean(text) == text


LINES = [
    "",
    " ",
    ">",
    "> é",
    "-- ",
    "Regards,",
    "Ann",
    "On 1 May, Bo wrote:",
    "From: a",
    "Sent: b",
    "我",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES), max_size=8).map("\n".join))
def test_a_text_is_never_cleaned_to_nothing_and_positions_point_into_it(text):
    cleaned = CLEANER.clean(text)
    assert any(map(str.isalnum, cleaned)) == any(map(str.isalnum, text))
    assert "".join(text[at] for at in CLEANER.kept_positions(text)) == cleaned


@pytest.mark.parametrize("line", ["a", "On 1 @" + "w" * 190 + ":", "w" * 190 + " wrote:\n> a"])
def test_a_long_and_awkward_text_stays_within_the_regex_engines_limit(line):
    assert CLEANER.clean("first\n" + f"{line}\n" * (10**6 // len(line))).startswith("first")


def emails(label_is_in_the_quote):
    rows, others = tiny.made_up(400, 0), tiny.made_up(400, 1)
    for row, other in zip(rows, others, strict=True):
        own, quoted = (other, row) if label_is_in_the_quote else (row, other)
        if label_is_in_the_quote or random.Random(row["text"]).random() < 0.5:
            ending = "" if label_is_in_the_quote else "\nRegards,\nAnn"
            yield row | {"text": f"{own['text']}\n> {quoted['text']}{ending}"}
        else:
            yield row


@pytest.mark.parametrize(
    ("rows", "asked", "chosen"),
    [
        (list(emails(False)), None, ["quotes", "signatures"]),
        (list(emails(True)), None, []),
        (list(emails(False)), "none", []),
        (tiny.ROWS, None, []),
    ],
    ids=["helps", "harms", "overruled", "plain"],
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


def test_the_cleaning_travels_with_the_model(tmp_path):
    from transformers import BertTokenizer

    encoder = tiny.save_encoder("bert", tmp_path / "encoder")
    BertTokenizer(tiny.word_pieces().get_vocab(), mask_token="[UNK]").save_pretrained(encoder)
    saved, student = tmp_path / "m", tmp_path / "student"
    hf_agn.train(tiny.ROWS, saved, model=encoder, settings=tiny.QUICK, clean="quotes,signatures")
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

"""A student's compiled back end, against `tokenizers`, the graph and the saved model."""

import json
import random
import shutil
import sys

import numpy as np
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from tiny import assert_close
from transformers import AutoTokenizer

import hf_agn
from hf_agn.inference.backends.compiled import word_pieces
from hf_agn.inference.backends.packed_tokens import PackedTokenizer
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.manifest import Manifest

TEXTS = [*tiny.AWKWARD_TEXTS, *tiny.TEXTS, "Café’s 한국 \u0301", "a [SEP] b " * 40, "x" * 101]
KINDS = {
    "uncased": {},
    "cased": {"lowercase": False},
    "accents": {"strip_accents": False, "handle_chinese_chars": False, "clean_text": False},
}


@pytest.fixture(scope="module", params=[*KINDS, "MiniLM"])
def both(request):
    try:
        tokenizer = (
            tiny.word_pieces(**KINDS[request.param])
            if request.param in KINDS
            else AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        )
    except OSError:
        pytest.skip("MiniLM cannot be downloaded")
    packed = PackedTokenizer(tokenizer.backend_tokenizer.to_str().encode(), 4096, False)
    assert word_pieces.is_like_bert(packed)
    return packed.tokenizer, word_pieces.WordPieces(packed)


def assert_same_ids(both, texts):
    tokenizer, compiled = both
    ids, spans, undone = compiled.encode(texts)
    done = sorted(set(range(len(texts))) - set(undone))
    expected = tokenizer.encode_batch_fast([texts[row] for row in done])
    assert [ids[slice(*spans[row])].tolist() for row in done] == [e.ids for e in expected]
    return done


FRAGMENTS = [" ", "\n", "\x00", "\x1c", "\u0301", "\u200b", "Σ", "İ", "我", "한", "##", "[SEP]"]
fragments = st.sampled_from([*FRAGMENTS, "card", "charging", "n't", "a" * 50]) | st.text(max_size=3)


@settings(max_examples=150)
@given(st.lists(st.lists(fragments, max_size=12).map("".join), min_size=1, max_size=5))
def test_generated_texts_get_the_ids_of_tokenizers(both, texts):
    assert_same_ids(both, texts)


def test_characters_of_every_block_get_the_ids_of_tokenizers_and_usual_ones_are_compiled(both):
    codes = [*range(0x2200), *range(0x2200, 0xD800, 7), *range(0xE000, 0x20000, 13), 0x10FFFF]
    assert_same_ids(both, [f"card{chr(code)}ed {chr(code)}{chr(code)}" for code in codes])
    usual = [*tiny.TEXTS, "Où est “ma” carte? Где? 我的 🙂", "a" * 100, "a" * 101, ""]
    assert len(assert_same_ids(both, usual)) == len(usual)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_many_texts_keep_their_order_on_any_number_of_threads(
    student, monkeypatch, tmp_path, threads
):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    predictor, texts = hf_agn.load(student / "export"), random.Random(0).choices(tiny.TEXTS, k=6000)
    alone = {text: predictor.predict(text)[0] for text in set(texts)}
    assert predictor.predict(texts) == [alone[text] for text in texts]
    hf_agn.predict_file(predictor, [{"text": t} for t in texts], output=tmp_path / "out.jsonl")
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    found = [(row["text"], row["predicted_score"]) for row in rows]
    assert found == [(text, alone[text]["score"]) for text in texts]
    with pytest.raises(hf_agn.InputError, match="Text 6000 is 7"):
        predictor.predict([*texts, 7])


def test_the_table_gives_what_the_graph_gives(student):
    table, graph = (load_scorer(student / "export", compiled=flag) for flag in (True, False))
    assert table.word_pieces is not None
    assert type(table) is not type(graph)
    for texts in (TEXTS * 2, [*TEXTS[:20], ("refund", "my card " * 50)]):
        found, expected = table.answer(texts), graph.answer(texts)
        assert_close(found.scores, expected.scores)
        assert_close(found.familiarity, expected.familiarity, 1e-3)
        assert found.lengths.tolist() == expected.lengths.tolist()
    alone = np.concatenate([table.answer([text]).scores for text in TEXTS])
    assert_close(alone, table.answer(TEXTS).scores, 1e-6)
    assert_close(alone, hf_agn.load(student / "saved").scores(TEXTS), 0.02)


def test_an_export_whose_compiled_tokenizer_differs_says_so_and_works(
    cli, student, tmp_path, monkeypatch
):
    right = word_pieces._entry
    monkeypatch.setattr(word_pieces, "_entry", lambda t, c: right(t, c if c.isascii() else " "))
    outcome = cli("export", student / "saved", "--output", tmp_path / "e", "--json")
    [result] = outcome.json_lines()
    assert (result["term_table"], result["compiled_tokenizer"]) == (True, False)
    assert "keeps its own, slower one" in outcome.err
    expected = hf_agn.load(student / "saved").scores(TEXTS)
    assert_close(hf_agn.load(tmp_path / "e").scores(TEXTS), expected, 1e-4)


def test_without_numba_the_graph_serves(student, monkeypatch, caplog):
    expected = hf_agn.load(student / "export").scores(TEXTS)
    monkeypatch.setitem(sys.modules, "hf_agn.inference.backends.compiled.scorer", None)
    assert_close(hf_agn.load(student / "export").scores(TEXTS), expected)
    assert "slower graph" in caplog.text


def test_a_table_too_short_for_the_vocabulary_is_refused(student, tmp_path):
    folder = shutil.copytree(student / "export", tmp_path / "e")
    manifest, arrays = Manifest.read(folder), load_file(folder / "term_table.safetensors")
    arrays |= {name: arrays[name][:-5] for name in ("addends", "row_values")}
    save_file(arrays, folder / "term_table.safetensors")
    with pytest.raises(hf_agn.InputError, match="not the file that was exported"):
        hf_agn.load(folder)
    manifest.save(folder)
    with pytest.raises(hf_agn.InputError, match="does not fit"):
        hf_agn.load(folder)


def test_one_text_on_the_command_line_does_not_wait_for_numba(student, python):
    program = (
        "import atexit, sys; atexit.register(lambda: print('numba' in sys.modules))\n"
        "from hf_agn.cli.main import main; main()"
    )
    printed = python("-c", program, "predict", student / "export", "--text=refund", "--json")
    answer, has_numba = printed.splitlines()
    assert has_numba == "False"
    [expected] = hf_agn.load(student / "export").predict("refund")
    assert json.loads(answer) == pytest.approx(expected, abs=1e-4)

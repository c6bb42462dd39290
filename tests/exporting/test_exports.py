"""Exports against their originals, on onnxruntime."""

import itertools
import json
import shutil
import sys
from unittest.mock import Mock

import bare
import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from tiny import assert_close
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import hf_agn
from hf_agn.exporting import graph, lookups, quantising
from hf_agn.exporting.cascade import choose_fallback
from hf_agn.exporting.folder import write_export
from hf_agn.exporting.term_table import build_term_table
from hf_agn.inference.backends.packed_tokens import PackedTokenizer
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.tokenization.encoding import encode

FORMATS = tiny.ROOT / "tests" / "formats"
TEXTS = [*tiny.AWKWARD_TEXTS, *tiny.TEXTS[::9]]
PAIRS = [*zip(TEXTS, reversed(TEXTS), strict=True), ("refund", "")]


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "served"
    hf_agn.export(trained(), folder)
    return folder


def assert_same_answers(original, export, texts=TEXTS, tolerance=1e-4):
    original = hf_agn.load(original)
    export = hf_agn.load(export)
    assert_close(export.scores(texts), original.scores(texts), tolerance)
    assert_close(export.scores(texts[-1:]), original.scores(texts[-1:]), tolerance)


@pytest.mark.parametrize("name", tiny.MODELS)
def test_every_network_exports(name, encoder, tmp_path):
    hf_agn.export(tiny.save(tmp_path / "model", name, encoder(name)), tmp_path / "served")
    assert_same_answers(tmp_path / "model", tmp_path / "served")
    assert_same_answers(tmp_path / "model", tmp_path / "served", PAIRS)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("adasent", {"max_levels": None, "level_pooling": "mean", "fusion": "none"}),
        ("cnn", {"count_scaling": "share", "narrowed_size": 8, "kernel_sizes": [1, 2]}),
        ("cnn", {"fusion": "self-attention"}),
    ],
)
def test_other_settings_export(name, settings, tmp_path):
    hf_agn.export(tiny.save(tmp_path / "model", name, **settings), tmp_path / "served")
    assert_same_answers(tmp_path / "model", tmp_path / "served")


@pytest.mark.parametrize("name", ["v1/lstm-paper", "v2/adasent-multi-label", "v2/cnn-pairs"])
def test_older_models_export_with_their_tasks(name, tmp_path):
    hf_agn.export(FORMATS / name, tmp_path / "served")
    texts = PAIRS if "pairs" in name else TEXTS
    assert_same_answers(FORMATS / name, tmp_path / "served", texts)
    original, export = (
        hf_agn.load(f).predict(texts) for f in (FORMATS / name, tmp_path / "served")
    )
    assert [r.get("labels") for r in export] == [r.get("labels") for r in original]


@pytest.mark.parametrize(("several", "direct"), [(False, True), (False, False), (True, True)])
def test_a_student_becomes_one_table(several, direct, tmp_path):
    rows = [row | {"label": [row["label"]]} for row in tiny.ROWS] if several else tiny.ROWS
    settings = tiny.QUICK | {"max_counted_tokens": tiny.WINDOW, "direct_path": direct}
    hf_agn.train(tiny.dataset(rows), tmp_path / "model", recipe="student", settings=settings)
    hf_agn.export(tmp_path / "model", tmp_path / "served")
    assert b"Relu" not in (tmp_path / "served" / "onnx/model.onnx").read_bytes()
    assert (tmp_path / "served" / "term_table.safetensors").exists()
    for texts in (TEXTS, PAIRS):
        assert_same_answers(tmp_path / "model", tmp_path / "served", texts)


def test_a_students_table_is_plain_arrays_that_numpy_can_read(tmp_path):
    settings = tiny.QUICK | {"max_counted_tokens": tiny.WINDOW}
    hf_agn.train(tiny.EXAMPLE, tmp_path, recipe="student", settings=settings)
    student = hf_agn.load(tmp_path)
    table = build_term_table(student.scorer.model)
    text = "my card was charged twice zxqv"
    ids = student.scorer.tokenizer(text)["input_ids"]

    row_of = {key: 1 + row for row, key in enumerate(table.pairs.tolist())}
    pairs = itertools.pairwise([-1, *ids])
    rows = [row_of.get(2**57 + (a + 1) * 2**28 + b, 1 + len(row_of) + b) for a, b in pairs]
    sums = table.addends[rows].sum(0).reshape(3, -1) * table.weights[:3, None]
    norm = table.row_values[rows, 1].sum() ** 0.5
    logits = sums[0] / len(ids) + sums[1] / len(ids) ** 0.5 + sums[2] / norm + table.bias

    assert_close(softmax(logits), student.scores([text])[0])


@pytest.mark.parametrize("name", ["adasent", "transformer"])
def test_exporting_leaves_the_model_as_it_was(name, tmp_path):
    predictor = hf_agn.load(tiny.save(tmp_path / "model", name))
    before = repr(predictor.scorer.model), predictor.scores(TEXTS).tolist()
    write_export(predictor.scorer, tmp_path / "served", int8=False)
    assert (repr(predictor.scorer.model), predictor.scores(TEXTS).tolist()) == before


def test_counts_too_large_to_precompute_stay_sparse(trained, exported, tmp_path, monkeypatch):
    monkeypatch.setattr(lookups, "MAX_DENSE_CELLS", 0)
    hf_agn.export(trained(), tmp_path / "served")
    assert_same_answers(trained(), tmp_path / "served")
    assert (tmp_path / "served/onnx/model.onnx").read_bytes() != (
        exported / "onnx/model.onnx"
    ).read_bytes()


@pytest.mark.parametrize("name", ["lstm", "bert"])
def test_int8_is_smaller_and_close(name, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(quantising, "SMALLEST_MATRIX", 200)
    model = tiny.save(tmp_path / "model", name, encoder(name), embedding_size=64)
    whole, small = (hf_agn.export(model, tmp_path / str(flag), int8=flag) for flag in (False, True))
    assert small["bytes"] < whole["bytes"] or name == "bert"  # This one is mostly graph.
    assert whole["tolerance"] < 1e-4 < small["tolerance"]
    assert b"MatMulInteger" in (tmp_path / "True" / "onnx/model.onnx").read_bytes()
    assert_same_answers(model, tmp_path / "True", tolerance=0.05)
    export = hf_agn.load(tmp_path / "True")
    texts = [*TEXTS, *tiny.TEXTS]
    assert_close(export.scores(texts), np.concatenate([export.scores([t]) for t in texts]), 1e-5)


def test_an_int8_encoder_takes_texts_of_mixed_lengths_in_one_run(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(quantising, "SMALLEST_MATRIX", 200)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    hf_agn.export(tiny.save(tmp_path / "model", "bert", encoder("bert")), tmp_path / "8", int8=True)
    scorer = hf_agn.load(tmp_path / "8").scorer
    texts = [" ".join(tiny.TEXTS[n].split()[:n]) for n in range(9)]
    alone = np.concatenate([scorer.features([text]) for text in texts])

    scorer.session = Mock(wraps=scorer.session)
    assert_close(scorer.features(texts), alone, 1e-5)
    assert scorer.session.run.call_count == 1


def test_an_older_int8_encoder_no_longer_depends_on_its_batch():
    export = hf_agn.load(FORMATS / "export-v1" / "int8")
    alone = np.concatenate([export.scores([text]) for text in tiny.TEXTS])
    assert_close(export.scores(tiny.TEXTS), alone, 1e-6)


def test_a_model_too_large_for_onnx_is_refused_before_any_work(cli, trained, monkeypatch, tmp_path):
    model = trained()
    monkeypatch.setattr(graph, "MAX_BYTES", 1000)
    monkeypatch.setattr(TorchScorer, "answer", lambda *_: pytest.fail("work has started"))
    outcome = cli("export", model, "--output", tmp_path / "served")
    assert outcome.status == 2
    assert "an export holds 2 GiB" in outcome.err


def test_an_export_that_differs_is_refused_and_replaces_nothing(
    cli, exported, tmp_path, monkeypatch
):
    model = tiny.save(tmp_path / "model")
    output = shutil.copytree(exported, tmp_path / "served")
    forward = graph.Outputs.forward
    monkeypatch.setattr(graph.Outputs, "forward", lambda *given: [x**2 for x in forward(*given)])
    outcome = cli("export", model, "--output", output, "--overwrite")
    assert (outcome.status, "scores differ" in outcome.err) == (2, True)
    assert (output / "onnx/model.onnx").read_bytes() == (exported / "onnx/model.onnx").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "served"]


@pytest.fixture(scope="module", params=["words", "kim", "pieces", "bytes", "bert"])
def tokenizers(request, encoder, tmp_path_factory):
    if request.param in ("words", "kim"):
        tokenizer = hf_agn.train_tokenizer(tiny.TEXTS, kim_cleaning=request.param == "kim")
    elif request.param == "bytes":
        backend = ByteLevelBPETokenizer()
        backend.train_from_iterator(tiny.TEXTS, 400, show_progress=False)
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer)
    elif request.param == "pieces":
        tokenizer = AutoTokenizer.from_pretrained(encoder("bert"))
    else:
        try:
            tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        except OSError:
            pytest.skip("MiniLM cannot be downloaded")
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    tokenizer.backend_tokenizer.save(str(path))
    packed = PackedTokenizer(path.read_bytes(), 8, tokenizer.split_special_tokens)
    assert (packed.cache is None) == (request.param == "bytes")
    return tokenizer, packed


FRAGMENTS = [" ", "  ", "\n", "\t", "\u00a0", "\u0301", "\x1c", "\u200b", "Σ", "我", "card", "n't"]
fragments = st.sampled_from([*FRAGMENTS, "[SEP]", "</s>", ","]) | st.text(max_size=4)


@given(st.lists(st.lists(fragments, max_size=25).map("".join), min_size=1, max_size=5))
def test_the_word_cache_gives_the_tokenizers_own_ids(tokenizers, texts):
    tokenizer, packed = tokenizers
    config = hf_agn.AGNConfig(max_tokens=8, max_counted_tokens=8)
    found = [np.frombuffer(row, np.int32).tolist() for row in packed.encode(texts)[0]]
    assert found == encode(texts, tokenizer, config)["input_ids"]


def test_an_export_serves_where_only_the_documented_packages_are(
    exported, trained, python, tmp_path
):
    variables = bare.environment(tmp_path / "site", *bare.serving_requirements())
    (tmp_path / "site" / "hf_agn").symlink_to(tiny.ROOT / "hf_agn")
    assert not (tmp_path / "site" / "torch").exists()

    def run(*arguments):
        return json.loads(python("-S", "-m", "hf_agn", *arguments, "--json", **variables))

    [expected] = hf_agn.load(trained()).predict(["charged twice"])
    assert run("predict", exported, "--text", "charged twice") == pytest.approx(expected, abs=1e-4)
    assert run("explain", exported, "--text", "charged twice")["label"] == expected["label"]
    found = run("evaluate", exported, tiny.EXAMPLE)
    expected = hf_agn.evaluate(trained(), tiny.EXAMPLE)
    assert found["per_label"] == expected["per_label"]


def test_serving_an_export_imports_no_torch_even_where_it_is(exported, python):
    arguments = ", ".join(repr(str(path)) for path in (exported, tiny.EXAMPLE))
    program = f"import sys, hf_agn; hf_agn.evaluate({arguments}, report='r.html')"
    assert python("-c", f"{program}; print('torch' in sys.modules)") == "False\n"


def rewrite(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("onnx/model.onnx", lambda content: content[:-9] + b"x" * 9, "model.onnx is damaged"),
        ("onnx/model.onnx", None, "it has no onnx/model.onnx"),
        ("tokenizer.json", lambda content: content[:99], "tokenizer.json is damaged"),
        ("export.json", None, "it has no export.json"),
        ("export.json", lambda content: content[:99], "export.json is damaged"),
        ("export.json", lambda content: b"[]", "export.json is damaged"),
        ("export.json", rewrite(label_names=["a", "b"]), "does not name the labels"),
        ("export.json", rewrite(token_limit=-1), "wrong kind or size"),
        ("export.json", rewrite(fall_back_below=0.5), "fallback is damaged"),
        ("export.json", rewrite(format_version=99), "Upgrade hf-agn"),
    ],
)
def test_a_damaged_export_is_named(cli, exported, tmp_path, name, damage, message):
    path = shutil.copytree(exported, tmp_path / "served") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    outcome = cli("predict", tmp_path / "served", "--text", "hello")
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_a_missing_extra_is_named(cli, exported, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for call in (("predict", exported, "--text", "a"), ("export", trained(), "--output", tmp_path)):
        outcome = cli(*call)
        assert (outcome.status, '".[onnx]"' in outcome.err) == (2, True)


def test_a_cascade_passes_on_exactly_the_unsure_texts(cli, tmp_path):
    reordered = {"id2label": dict(enumerate(reversed(tiny.LABELS)))}
    model = hf_agn.AGNForSequenceClassification
    tokenizer = hf_agn.train_tokenizer(tiny.TEXTS)
    teacher = model.from_backbone("cnn", tokenizer, **reordered, **tiny.SMALL)
    last = len(tiny.LABELS) - 1
    rows = tiny.dataset(row | {"label": last - row["label"]} for row in tiny.tokenized(tokenizer))
    hf_agn.fit_statistics(teacher, rows)
    hf_agn.fit_linear_path(teacher, rows)
    teacher.linear_path.trust.fill_(9)
    for part in (teacher, tokenizer):
        part.save_pretrained(tmp_path / "teacher")
    hf_agn.export(FORMATS / "v1/cnn", tmp_path / "alone")
    new_rows = [
        row | {"text": f"{row['text']} {tiny.TEXTS[-n][:12]}"} for n, row in enumerate(tiny.ROWS)
    ]
    texts = [row["text"] for row in new_rows]
    (validation := tmp_path / "new.json").write_text(json.dumps(new_rows))
    options = "--fallback", tmp_path / "teacher", "--validation", validation, "--max-loss", 0.1

    [found] = cli(
        "export", tmp_path / "alone", "--output", tmp_path / "both", *options, "--json"
    ).json_lines()

    chosen = found["cascade"]
    cascade = hf_agn.load(tmp_path / "both")
    assert 0 < chosen["student_share"] < 1
    assert chosen["accuracy"] >= chosen["teacher_accuracy"] - 0.1
    alone, better = (hf_agn.load(tmp_path / n).predict(texts) for n in ("alone", "teacher"))
    for result, first, second in zip(cascade.predict(texts), alone, better, strict=True):
        expected = first if first["score"] >= chosen["fall_back_below"] else second
        assert result == pytest.approx(expected, abs=1e-4)
    kept = sum(first["score"] >= chosen["fall_back_below"] for first in alone)
    assert kept == round(chosen["student_share"] * len(tiny.TEXTS))
    assert hf_agn.evaluate(tmp_path / "both", validation)["accuracy"] == chosen["accuracy"]
    assert [e["label"] for e in cascade.explain(tiny.TEXTS[:9])] == [
        r["label"] for r in cascade.predict(tiny.TEXTS[:9])
    ]


@given(
    st.lists(
        st.tuples(st.sampled_from([0.3, 0.5, 0.9, 1.0]), st.booleans(), st.booleans()), min_size=1
    ),
    st.sampled_from([0, 0.005, 0.3]),
)
def test_the_threshold_never_loses_more_than_was_allowed(rows, max_loss):
    confidence, first, second = map(list, zip(*rows, strict=True))
    student, teacher = (
        tiny.predictions("ab", map(int, rights), [1] * len(rows), confidence)
        for rights in (first, second)
    )
    chosen = choose_fallback(student, teacher, max_loss)
    accuracy = np.where(np.array(confidence) >= chosen["fall_back_below"], first, second).mean()
    assert chosen["accuracy"] == pytest.approx(accuracy)
    assert accuracy >= np.mean(second) - max_loss - 1e-9


@pytest.mark.parametrize("rows", [5, 50, 597])
def test_short_of_evidence_a_cascade_asks_the_teacher(rows, caplog):
    flawless = tiny.predictions("ab", [1] * rows, [1] * rows, np.linspace(0.5, 1, rows))
    chosen = choose_fallback(flawless, flawless, 0.005)
    assert chosen["student_share"] == 0
    assert chosen["fall_back_below"] > 1
    assert "598 rows or more" in caplog.text


def test_a_cascade_keeps_its_loss_on_new_rows():
    """The teacher is always right, and the student as often as its confidence says."""
    random = np.random.default_rng(0)
    losses = []
    for _ in range(100):
        confidence = random.uniform(0.8, 1, 1000)
        answers = (random.random(1000) < confidence).astype(int)
        student = tiny.predictions("ab", answers, [1] * 1000, confidence)
        teacher = tiny.predictions("ab", [1] * 1000, [1] * 1000, confidence)
        doubt = 1 - min(choose_fallback(student, teacher, 0.02)["fall_back_below"], 1)
        losses.append(doubt**2 / 2 / 0.2)
    assert np.mean(np.array(losses) <= 0.02) >= 0.9
    assert np.mean(losses) > 0.01


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--fallback", FORMATS / "v2/adasent-multi-label", "--validation", tiny.EXAMPLE],
            "fallback",
        ),
        (["--fallback", FORMATS / "v1/cnn"], "needs --validation"),
        (["--max-loss", 0.1], "only with --fallback"),
    ],
)
def test_a_wrong_cascade_is_explained(cli, trained, tmp_path, flags, message):
    outcome = cli("export", trained(), "--output", tmp_path / "both", *flags)
    assert (outcome.status, message in outcome.err, (tmp_path / "both").exists()) == (
        2,
        True,
        False,
    )

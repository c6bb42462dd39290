"""A model can be handed over: it holds no rare text, no identifier and no local path."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

import onnx
import pytest
import tiny
import torch
import yaml
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import AutoTokenizer, BertTokenizer

import hf_agn
from hf_agn.data.identifiers import masked

pytestmark = pytest.mark.usefixtures("in_empty_folder")

KIND, TOKEN = 2**56, 2**28
SECRETS = ["zorblax quentworth", "xq77jjkzv"]
IDENTIFIERS = ["vex.quoz@jazqux.org", "8203571946", "9182 7364 5546 3728"]
SIGNATURE = "Jozefa Wyxomb"
FORMATS = tiny.ROOT / "tests" / "formats"


def planted_rows():
    rows = [dict(row) for row in tiny.ROWS]
    for row in rows[:2]:
        row["text"] += f" I am {SECRETS[0]} and my password is {SECRETS[1]}"
    for number, row in enumerate(rows[2:62]):
        row["text"] += f" see {IDENTIFIERS[number % 3]} today"
    for row in rows[62:92]:
        row["text"] += f"\nKind regards, {SIGNATURE}"
    for row in rows[92:110]:
        row["text"] += " with error 502"
    return tiny.dataset(rows)


def stored_keys(folder):
    """The keys of a saved model's count table and linear path, or of an export's look-ups."""
    if (folder / "onnx/model.onnx").exists():
        tensors = onnx.load(folder / "onnx/model.onnx").graph.initializer
        known = (onnx.numpy_helper.to_array(t) for t in tensors if t.name.endswith(".known"))
        return {key for keys in known for key in keys[1:].tolist()}
    tensors = load_file(folder / "model.safetensors")
    return {key for name in tensors if name.endswith(".keys") for key in tensors[name].tolist()}


def stored_pairs_of(folder, text):
    """The text's pairs of known tokens that the folder's keys give back."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    encoded, keys = tokenizer.encode(text, add_special_tokens=False), stored_keys(folder)
    tokens = [t for t in zip(encoded.ids, encoded.tokens, strict=True) if "unk" not in t[1].lower()]
    return {
        (first, second)
        for (before, first), (after, second) in itertools.pairwise(tokens)
        if 2 * KIND + (before + 1) * TOKEN + after in keys
    }


def assert_holds_nothing_planted(folder, clean):
    """Pairs that a model of the `clean` rows has too are common English, and no secret."""
    content = b"\n".join(path.read_bytes() for path in folder.iterdir() if path.is_file()).lower()
    for planted in (*SECRETS, *IDENTIFIERS, SIGNATURE):
        words = re.findall(r"[a-z0-9]{6,}", planted.lower())
        assert not [word for word in words if word.encode() in content]
        assert stored_pairs_of(folder, planted) <= stored_pairs_of(clean, planted)
    assert os.getcwd().encode().lower() not in content
    assert Path(os.getcwd()).parent.name.encode() not in content


@pytest.mark.parametrize("name", ["cnn", "bert"])
@pytest.mark.usefixtures("short_rehearsal")
def test_nothing_planted_is_in_any_saved_exported_or_pushed_file(hub, trained, encoder, name):
    source = shutil.copytree(encoder(name), Path("encoder").absolute()) if encoder(name) else name
    rows = planted_rows()
    quick = {"augmented_rows": 300, "epochs": 1, "vnet_steps": 20, "narrowed_size": 8}

    hf_agn.train(rows, Path("model").absolute(), model=source, settings=tiny.QUICK, clean="none")
    hf_agn.update(trained(name), rows, "updated", epochs=1)
    hf_agn.update(trained(name), rows, "counted", counts_only=True)
    hf_agn.distill(Path("model").absolute(), rows, "student", settings=quick)
    hf_agn.export("model", "export")
    hf_agn.export("student", "small", int8=True)
    hf_agn.push("model", "acme/model", public=True)
    hf_agn.push("small", "acme/small", public=True)

    for folder in ("model", "updated", "counted", "student", "export", "small"):
        assert_holds_nothing_planted(Path(folder), trained(name))
    for folder in hub.repositories.values():
        assert_holds_nothing_planted(folder, trained(name))
    assert stored_pairs_of(Path("model"), "with error")
    if name == "cnn":
        assert stored_pairs_of(Path("model"), "error 502") == {("error", "502")}


def test_the_same_check_finds_all_that_was_planted_where_rare_terms_are_kept():
    settings = tiny.QUICK | {"keep_rare_terms": True}
    hf_agn.train(planted_rows(), "model", model="cnn", settings=settings, clean="none")
    for planted in (SECRETS[0], IDENTIFIERS[0], IDENTIFIERS[2], SIGNATURE):
        assert stored_pairs_of(Path("model"), planted)


def test_an_older_recipe_and_a_low_min_count_store_no_rare_term_either(trained):
    recipe = FORMATS / "v1" / "cnn" / "recipe.yaml"
    hf_agn.train(planted_rows(), "model", recipe=recipe, settings={"min_count": 1}, epochs=1)
    assert_holds_nothing_planted(Path("model"), trained())


def test_with_groups_a_term_needs_three_of_them():
    rows = [row | {"customer": f"c{number % 40}"} for number, row in enumerate(tiny.ROWS)]
    for row in rows:
        if row["customer"] in ("c1", "c2"):
            row["text"] += f" from {SECRETS[0]}"
        if row["customer"] in ("c3", "c4", "c5", "c6", "c7", "c8"):
            row["text"] += " about plan gold"
    options = {"model": "cnn", "settings": tiny.QUICK, "group_column": "customer"}
    hf_agn.train(tiny.dataset(rows), "model", **options)
    assert "zorblax" not in Path("model/tokenizer.json").read_text()
    assert stored_pairs_of(Path("model"), "plan gold") == {("plan", "gold")}


@pytest.mark.usefixtures("short_rehearsal")
def test_the_rule_of_groups_outlasts_an_update_without_them_and_binds_a_student():
    rows = [row | {"customer": f"c{number % 40}"} for number, row in enumerate(tiny.ROWS)]
    options = {"model": "cnn", "settings": tiny.QUICK}
    hf_agn.train(tiny.dataset(rows), "first", group_column="customer", **options)
    hf_agn.update("first", tiny.dataset(tiny.ROWS[:20]), "second", counts_only=True)
    own = [row | {"text": f"{row['text']} the the zebulon", "customer": "c1"} for row in rows[:8]]
    hf_agn.update("second", tiny.dataset(own), "third", counts_only=True)
    assert stored_pairs_of(Path("third"), "the the") == set()

    both = tiny.dataset([*rows[8:], *own])
    hf_agn.train(both, "teacher", **options)
    quick = {"augmented_rows": 0, "epochs": 1, "vnet_steps": 20}
    hf_agn.distill("teacher", both, "student", group_column="customer", settings=quick)
    assert "zebulon" in Path("teacher/tokenizer.json").read_text()
    assert "zebulon" not in Path("student/tokenizer.json").read_text()


def test_an_address_is_found_in_token_ids_alone(tmp_path):
    texts = [f"{text} from {IDENTIFIERS[0]} today" for text in tiny.TEXTS[:40]]
    words = sorted({word for text in texts for word in re.findall(r"\w+|\S", text.lower())})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = BertTokenizer({word: index for index, word in enumerate(vocabulary)})
    model = hf_agn.AGNForSequenceClassification.from_backbone(
        "cnn", tokenizer, 2, word_vectors="random", **tiny.SMALL
    )
    hf_agn.fit_statistics(model, Dataset.from_dict({**tokenizer(texts), "label": [0, 1] * 20}))
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    assert stored_pairs_of(tmp_path, IDENTIFIERS[0]) == set()
    assert stored_pairs_of(tmp_path, "can i")


def test_a_label_with_two_texts_stores_no_counts():
    rare = [{"text": text, "label": "rare"} for text in ("my card is my card", "where is my card")]
    rows = tiny.dataset([*tiny.ROWS, *rare * 3])
    hf_agn.train(rows, "model", model="cnn", settings=tiny.QUICK, validation=tiny.dataset())
    model = hf_agn.load("model").scorer.model
    column = model.config.label2id["rare"]
    assert column not in model.term_statistics.table.labels
    assert not model.linear_path.weights[:, column].any()


def test_whole_tables_add_up_and_are_pruned_when_they_enter_a_model(encoder):
    model, tokenizer = tiny.build("bert", encoder("bert"))
    texts = [f"{text} qzqz" for text in tiny.TEXTS[:3]]
    shards = [
        hf_agn.count_terms(model.config, Dataset.from_dict({**tokenizer([text]), "label": [0]}))
        for text in texts
    ]
    before, after = tokenizer("qzqz", add_special_tokens=False)["input_ids"][:2]
    key = torch.tensor([2 * KIND + (before + 1) * TOKEN + after])
    common = hf_agn.count_terms(model.config, tiny.tokenized(tokenizer))
    assert shards[0].lookup(key).any()

    model.term_statistics.set_table(common + shards[0] + shards[1])
    assert not model.term_statistics.table.lookup(key).any()

    (common + shards[0] + shards[1] + shards[2]).save("counts.safetensors")
    model.term_statistics.set_table(hf_agn.CountTable.load("counts.safetensors"))
    assert model.term_statistics.table.lookup(key).sum() == 3 * shards[0].lookup(key).sum()


def test_a_student_of_an_older_model_does_not_take_its_rare_words():
    teacher = FORMATS / "v1" / "cnn"
    rows = tiny.rows_for(hf_agn.load(teacher))
    hf_agn.distill(teacher, rows, "student", settings={"augmented_rows": 50, "epochs": 1})
    texts = [text.lower() for text in rows["text"]]
    for word in set(AutoTokenizer.from_pretrained("student").get_vocab()) - {"[PAD]", "[UNK]"}:
        assert sum(word in text for text in texts) >= 3
    assert not hf_agn.load("student").scorer.model.config.has_rare_terms


def test_a_report_masks_identifiers_and_names_no_rare_word(trained):
    wrong = [
        {"text": f"{text} {IDENTIFIERS[number % 3]}\n{SIGNATURE}", "label": "unheard of"}
        for number, text in enumerate(tiny.TEXTS[:30])
    ]
    hf_agn.evaluate(trained(), tiny.dataset(wrong), report="quotes.html")
    quotes = re.sub("<[^>]*>", "", Path("quotes.html").read_text().partition("<body>")[2])
    assert "•" * 10 in quotes
    assert not re.search("quoz|jazqux|8203571946|9182|3728", quotes)

    rows = [dict(row) for row in tiny.ROWS]
    billing = [row for row in rows if row["label"] == "billing"]
    for number, row in enumerate(billing):
        row["text"] += f" commonplace {IDENTIFIERS[0]} {'zorblax' * (number < 2)}\n{SIGNATURE}"
    hf_agn.evaluate(trained(), tiny.dataset(rows), report="words.html")
    telling = Path("words.html").read_text().partition('id="labels"')[2].partition("</section>")[0]
    assert "commonplace" in telling
    assert not re.search("zorblax|quoz|jazqux|wyxomb", telling)


SEPARATORS = st.sampled_from(["", " ", "-", ".", " - ", "/", "\u00a0", ") "])


@given(st.lists(st.tuples(st.sampled_from("0123456789٣４"), SEPARATORS), min_size=7, max_size=20))
def test_a_long_number_is_masked_however_it_is_spaced(digits):
    number = "".join(digit + separator for digit, separator in digits)
    shown = masked(f"call {number} about error 502", "*")
    assert [c for c in shown if c.isdigit()] == list("502")


@pytest.mark.parametrize(
    "address",
    [
        "a.b+c@mail.example.org",
        "ann @ example.com",
        "ann. lee @ example. com",
        "ann.lee @ example .com",
        "ann.lee%40example.com",
        "ann&#64;example.com",
        "ann\u200b@example.com",
        "ann\\@example.com",
        "ann\u00a0.\u00a0lee@example.com",
        "ann(at)example.com",
        "zoë@exämple.de",
    ],
)
def test_an_address_is_masked_however_it_is_written(address):
    assert masked(f"write to {address} soon", "*") == f"write to {'*' * len(address)} soon"


@pytest.mark.parametrize("setting", ["model", "word_vectors"])
def test_a_saved_recipe_asks_for_a_local_source_and_then_repeats_its_run(cli, encoder, setting):
    source = shutil.copytree(encoder("bert"), Path("private/stuff/encoder").absolute())
    settings = tiny.QUICK | tiny.ONE_FIT | {"model": "cnn", setting: str(source)}
    hf_agn.train(tiny.EXAMPLE, "first", settings=settings)
    assert yaml.safe_load(Path("first/recipe.yaml").read_text())[setting] == "./encoder"
    assert not [path for path in Path("first").iterdir() if b"private/stuff" in path.read_bytes()]
    call = ["train", tiny.EXAMPLE, "--recipe", "first/recipe.yaml", "--output", "again"]

    asked = cli(*call)
    given_again = cli(*call, "--set", f"{setting}={source}")

    assert asked.status == 2
    assert "./encoder" in asked.err
    assert "PATH" in asked.err
    assert given_again.status == 0
    weights = [Path(folder, "model.safetensors").read_bytes() for folder in ("first", "again")]
    assert weights[0] == weights[1]


def test_an_older_models_paths_are_not_pushed(hub):
    folder = shutil.copytree(FORMATS / "v1" / "bert", Path("old"))
    recipe = yaml.safe_load((folder / "recipe.yaml").read_text())
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe | {"model": "/home/ann/encoder"}))
    config = json.loads((folder / "config.json").read_text())
    config["encoder_config"]["_name_or_path"] = "/home/ann/encoder"
    (folder / "config.json").write_text(json.dumps(config))
    hf_agn.push(folder, "acme/old")
    pushed = list(hub.repositories["acme/old"].iterdir())
    assert "recipe.yaml" in {path.name for path in pushed}
    assert not [path for path in pushed if b"/home/ann" in path.read_bytes()]


@pytest.mark.parametrize(("before", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_before_onnxruntime_loads_unless_the_user_chose(
    python, monkeypatch, before, expected
):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    program = f"""
import os, sys, hf_agn
def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(watch)
hf_agn.load({str(FORMATS / "export-v1" / "cascade")!r})
"""
    variables = {} if before is None else {"ORT_DISABLE_TELEMETRY": before}
    assert python("-c", program, **variables).strip() == expected

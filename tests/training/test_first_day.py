"""Starting from the labels' names and an inbox, with few labelled rows or none."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pandas
import pytest
import tiny
import torch
from guides import run_guide
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer, pipeline

import hf_agn
from hf_agn.data.label_list import DescribedLabel, read_labels
from hf_agn.errors import InputError
from hf_agn.reviewing.typical import typical_rows
from hf_agn.statistics.centroids import Neighbourhood
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.guessing.guesser import FirstOpinion, Guesser, Trust

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TOPICS = ("billing", "delivery", "login")
LABELS = {name: " ".join(tiny.TOPICS[name][:3]) for name in TOPICS}
SETTINGS = {"vnet_steps": 20, "mixed_precision": False}
INBOX = tiny.made_up(300, 0)
TEST = tiny.made_up(150, 1)


def texts_of(rows):
    return [{"id": number, "message": row["text"]} for number, row in enumerate(rows)]


@pytest.fixture(scope="module")
def reader(shared):
    """A tiny encoder that knows what its words mean: those of a topic have like vectors."""

    def build(path):
        texts = [*tiny.WORDS.values(), " ".join(tiny.TOPICS)] * 3
        folder = tiny.save_encoder("bert", path, texts, hidden_size=32)
        model, vocabulary = (
            AutoModel.from_pretrained(folder),
            AutoTokenizer.from_pretrained(folder).get_vocab(),
        )
        table = model.get_input_embeddings().weight.data
        for name, words in tiny.TOPICS.items():
            table[[vocabulary[word] for word in (name, *words)]] += 0.1 * torch.randn(32)
        model.save_pretrained(folder)

    return str(shared("reader", build))


@pytest.fixture(scope="module")
def from_names(shared, reader):
    def build(path):
        inbox = [*texts_of(INBOX), {"message": "the card of zebedee was charged"}]
        labels = LABELS | {"weather": ""}
        options = {"labels": labels, "unlabelled": inbox, "model": reader, "settings": SETTINGS}
        (path / "result.json").write_text(json.dumps(hf_agn.train(output=path / "m", **options)))

    folder = shared("from-names", build)
    return folder / "m", json.loads((folder / "result.json").read_text())


BOTH = [DescribedLabel("billing", "Invoices, fees"), DescribedLabel("login", "", ("a b", "c d"))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.csv", 'name,description,examples\nbilling,"Invoices, fees",\nlogin,,a b | c d\n,,\n'),
        (
            "l.csv",
            "\ufeffQueue;Description;Example 1;Example 2\r\n"
            "billing ;Invoices, fees;;\r\nlogin;;a b;c d",
        ),
        ("l.yaml", "billing: Invoices, fees\nlogin: [a b, c d]"),
        (
            "l.json",
            '{"billing": {"description": "Invoices, fees"}, "login": {"examples": ["a b", "c d"]}}',
        ),
        (
            "l.json",
            '[{"label": "billing", "description": "Invoices, fees"}, '
            '{"label": "login", "examples": ["a b", "c d"]}]',
        ),
    ],
)
def test_a_file_of_labels_is_read_as_people_save_it(name, content):
    Path(name).write_text(content, encoding="utf-8", newline="")
    assert read_labels(name) == BOTH


def test_labels_may_be_typed_or_listed():
    Path("l.txt").write_text("billing: Invoices, fees\n\nCANCEL_ORDER\n")
    assert read_labels("l.txt") == [BOTH[0], DescribedLabel("CANCEL_ORDER")]
    assert [label.wordings for label in read_labels("CANCEL_ORDER, sci/tech,")] == [
        ["cancel order"],
        ["sci tech"],
    ]
    assert read_labels(["a, b", 2]) == [DescribedLabel("a, b"), DescribedLabel("2")]
    assert read_labels(pandas.DataFrame({"name": ["x", "y"]})) == read_labels("x,y")
    codes = read_labels("1,LABEL_2,Q3,queue 4,发票,tax,5=Five stars")
    assert [label.says_nothing for label in codes] == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "billing,Billing ,login"}, 'two labels of one name: "billing" and "Billing"'),
        ({"labels": "billing"}, "needs two or more"),
        ({"labels": "missing.csv"}, "no file or folder at missing.csv"),
        ({"labels": [{"a": "billing", "b": "Invoices"}]}, "no column of names"),
        ({"labels": "a,b", "unlabelled": [{"text": " "}]}, "has no texts in text"),
        ({"labels": "a,b", "unlabelled": "empty.csv"}, "empty"),
        ({"labels": "a,b", "multi_label": True}, "one label each"),
        ({"labels": "a,b", "model": "cnn"}, "cannot learn from names alone"),
        ({"unlabelled": "empty.csv"}, "Give DATA"),
    ],
)
def test_what_cannot_start_a_model_is_refused(options, message, reader):
    Path("empty.csv").write_text("")
    with pytest.raises(InputError, match=message):
        hf_agn.train(output="m", **{"model": reader} | options)
    assert not Path("m").exists()


def test_names_and_an_inbox_give_an_ordinary_model_and_no_flattering_figure(from_names):
    folder, result = from_names
    assert (result["validation"], result["test"], result["training"]["rows"]) == (None, None, 0)
    assert "its scores are not calibrated" in (folder / "README.md").read_text()
    assert "model-index" not in (folder / "README.md").read_text()
    assert hf_agn.evaluate(folder, TEST)["accuracy"] > 0.9
    predictor = hf_agn.load(folder)
    assert predictor.task.columns.text == ("message",)
    assert (
        pipeline("text-classification", model=str(folder))("late parcel")[0]["label"] == "delivery"
    )
    familiarity = [answer["familiarity"] for answer in predictor.predict(TEST)]
    assert 0.3 < np.mean(familiarity) < 0.7
    assert predictor.predict("zq xv kk wj")[0]["familiarity"] < 0.1


def test_the_inbox_is_described_and_only_shared_words_are_counted(from_names):
    folder, result = from_names
    inbox = result["inbox"]
    assert inbox["without_texts"] == ["weather"]
    for name in TOPICS:
        true_share = np.mean([row["label"] == name for row in INBOX])
        assert inbox["labels"][name]["share"] == pytest.approx(true_share, abs=0.08)
        assert set(inbox["labels"][name]["words"][:3]) <= set(tiny.TOPICS[name])
    [found] = hf_agn.load(folder).explain("parcel")
    counts = found["words"][0]["counts"]
    assert max(counts, key=counts.get) == "delivery"
    assert not hf_agn.load(folder).scorer.model.config.has_rare_terms
    assert "zebedee" not in json.dumps(result)


def test_names_alone_give_a_model_and_codes_get_a_warning(reader, cli):
    flags = ["--model", reader, *(f"--set={key}={value}" for key, value in SETTINGS.items())]
    outcome = cli("train", "--labels", "billing,delivery,login,7", "--output", "m", *flags)
    assert "accuracy is not known" in outcome.out
    assert re.search("say nothing of their texts.*: 7. .*description", outcome.err)
    answers = hf_agn.load("m").predict(["invoice payment fee", "parcel courier late"])
    assert [answer["label"] for answer in answers] == ["billing", "delivery"]


def fill_in(sheet, truth):
    with open(sheet, encoding="utf-8-sig", newline="") as file:
        rows = [row | {"decision": truth(INBOX[int(row["id"])])} for row in csv.DictReader(file)]
    pandas.DataFrame(rows).to_csv(sheet, index=False)
    return rows


def test_two_sheets_overrule_names_that_mislead(reader, monkeypatch):
    recipe = load_recipe("default", {"model": reader, "mixed_precision": False})
    monkeypatch.setattr("hf_agn.reviewing.typical.load_recipe", lambda *_: recipe)
    swapped = dict(zip(TOPICS, [*TOPICS[1:], TOPICS[0]], strict=True))
    given = {"labels": ",".join(TOPICS), "unlabelled": texts_of(INBOX)}
    Path("sheets").mkdir()
    assert hf_agn.review(output="sheets/1.csv", rows=15, **given)["unlabelled"] == 15
    first = fill_in("sheets/1.csv", lambda row: swapped[row["label"]])
    assert np.mean([swapped[row["suggestion"]] == row["decision"] for row in first]) > 0.9
    hf_agn.review(output="second.csv", rows=15, corrections="sheets", **given)
    second = fill_in("second.csv", lambda row: swapped[row["label"]])
    assert {row["id"] for row in first}.isdisjoint(row["id"] for row in second)

    sheets = ["sheets", "second.csv"]
    found = hf_agn.train(output="m", corrections=sheets, model=reader, settings=SETTINGS, **given)
    assert found["training"]["rows"] == found["validation"]["rows"] == 30
    assert "not calibrated" not in Path("m/README.md").read_text()
    test = [row | {"label": swapped[row["label"]]} for row in TEST]
    assert hf_agn.evaluate("m", test)["accuracy"] > 0.9
    third = hf_agn.review(
        output="third.csv", model="m", unlabelled=texts_of(INBOX), corrections=sheets, rows=5
    )
    assert third["unlabelled"] == 5


def clusters(sizes, seed=0):
    """Unit vectors around a direction for each label, their labels, and those directions."""
    draw, labels = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    centres = np.eye(len(sizes), 16, dtype=np.float32)
    noise = draw.normal(0, 0.2, (len(labels), 16)).astype(np.float32)
    return normalize(centres[labels] + noise), labels, centres


def test_labels_are_not_taken_to_be_equally_common():
    texts, labels, centres = clusters([400, 40, 10])
    around = Neighbourhood(texts[:0], np.zeros((0, 3)), texts)
    guesses = (texts @ around.centroids(centres, 1.0).T).argmax(1)
    assert np.mean(guesses == labels) > 0.95


@pytest.mark.parametrize("is_first_model_right", [True, False])
def test_held_out_rows_decide_between_the_centroids_and_a_first_model(is_first_model_right):
    texts, _, centres = clusters([100, 100])
    rows, near, _ = clusters([30, 30], seed=1)
    chance = np.random.default_rng(2).integers(0, 2, 60)
    targets = np.eye(2, dtype=np.float32)[chance if is_first_model_right else near]
    kept, held_out = np.arange(0, 60, 2), np.arange(1, 60, 2)
    opinion = FirstOpinion(kept, held_out, 3 * np.eye(2)[chance[held_out]], np.zeros((200, 2)))
    trust = Guesser(centres, rows, targets, texts).choose_trust([opinion])
    assert (trust.sharpness > 1 and trust.centroids < 0.5) == is_first_model_right
    assert is_first_model_right or trust.sharpness < 0.2


def test_a_few_rows_that_tell_little_leave_the_usual_way_of_guessing():
    texts, _, centres = clusters([100, 100])
    rows, _, _ = clusters([8, 8], seed=1)
    targets = np.eye(2, dtype=np.float32)[[0] * 6 + [1] * 8 + [0] * 2]
    lucky = np.random.default_rng(0).normal(0, 1, (8, 2)) + targets[1::2] / 2
    opinion = FirstOpinion(np.arange(0, 16, 2), np.arange(1, 16, 2), lucky, np.zeros((200, 2)))
    trust = Guesser(centres, rows, targets, texts).choose_trust([opinion])
    assert trust._replace(sharpness=1.0) == Trust()


def test_guesses_that_do_harm_are_left_out(reader, monkeypatch, caplog):
    scores = Guesser.scores
    monkeypatch.setattr(Guesser, "scores", lambda *given: np.roll(scores(*given), 1, axis=1))
    options = {"unlabelled": texts_of(INBOX), "model": reader, "settings": SETTINGS, "test": TEST}
    with caplog.at_level("INFO", "hf_agn"):
        found = hf_agn.train(tiny.made_up(24, 2), "m", **options)
    assert "so they are left out" in caplog.text
    assert "guessed_rows" not in found["training"]
    assert found["test"]["accuracy"] > 0.9


def test_typical_texts_stand_for_every_cluster_that_has_no_labelled_row():
    texts, labels, _ = clusters([100, 50, 20])
    assert [labels[row] for row, _ in typical_rows(texts, texts[:0], 3)] == [0, 1, 2]
    assert [labels[row] for row, _ in typical_rows(texts, texts[:1], 2)] == [1, 2]
    assert len(typical_rows(texts[:2], texts[:0], 5)) == 2


@pytest.mark.long
def test_the_guide_runs_as_printed(tmp_path):
    [example] = re.findall("hf-agn train --labels.*", (tiny.ROOT / "README.md").read_text())
    assert example in (tiny.ROOT / "docs" / "guides" / "first-day.md").read_text()
    printed, _ = run_guide("first-day.md", tmp_path)
    first, second = printed.split("Wrote sheets/1.xlsx")
    assert re.search(r"(?s)telling words.*billing .*invoice.*accuracy is not known", first)
    assert float(re.findall(r"Validation: accuracy ([\d.]+)%", second)[-1]) > 80
    assert float(re.findall(r"^accuracy ([\d.]+)%", second, re.MULTILINE)[-1]) > 90

"""Whatever the order of the commands, a model keeps its labels, its familiarity and its word."""

import itertools
import random

import numpy as np
import pytest
import tiny

import hf_agn
from hf_agn import InputError

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NAMES = {
    "none": {"billing": "billing", "delivery": "delivery", "login": ""},
    "nested": {"billing": "shop > billing", "delivery": "shop > delivery", "login": "site > login"},
    "several": {"billing": "billing", "delivery": "delivery", "login": "login"},
}
STUDENT = {"augmented_rows": 0, "epochs": 6, "vnet_steps": 20, "narrowed_size": 8}
PROMISE = 0.8


class Chain:
    """A team's models. `saved` is the one that learns, and `served` may be its export."""

    def __init__(self, kind, vectors):
        self.kind = kind
        self.names = dict(NAMES[kind])
        self.seeds = itertools.count(100)
        self.first_rows = self.rows(600)
        options = {"none_label": ""} if kind == "none" else {}
        settings = tiny.QUICK | {"word_vectors": vectors, "epochs": 4}
        options |= {"model": "cnn", "validation": self.rows(300), "settings": settings}
        self.saved = self.served = self.first = "first"
        hf_agn.train(self.first_rows, self.saved, **options)

    def rows(self, count, topics=None):
        """New rows, of all the model's labels unless `topics` names some."""
        rows = tiny.made_up(count, next(self.seeds), topics or tuple(self.names))
        rows = [row | {"label": self.names[row["label"]]} for row in rows]
        if self.kind != "several":
            return rows
        pairs = zip(rows, rows[1:] + rows[:1], strict=True)
        parts = [pair[: 1 + (number % 4 == 0)] for number, pair in enumerate(pairs)]
        return [
            {
                "text": " ".join(row["text"] for row in own),
                "label": sorted({row["label"] for row in own}),
            }
            for own in parts
        ]

    def learn(self, verb, rows, **options):
        output = f"model-{next(self.seeds)}"
        verb(self.saved, rows, output, **options)
        self.saved = self.served = output

    def copy(self, verb, source, *arguments, **options):
        output = f"copy-{next(self.seeds)}"
        verb(source, *arguments, output=output, **options)
        texts = [row["text"] for row in self.rows(50)]
        before, after = (hf_agn.load(model).answers(texts) for model in (source, output))
        tiny.assert_close(after.scores, before.scores, 1e-4)
        tiny.assert_close(after.familiarity, before.familiarity, 0.01)
        self.served = output

    def update(self):
        self.learn(hf_agn.update, self.rows(50))

    def add_label(self):
        self.names["returns"] = "shop > returns" if self.kind == "nested" else "returns"
        self.learn(hf_agn.update, self.rows(60, ("returns",)))

    def distill(self):
        if "returns" in self.names:
            with pytest.raises(InputError, match="returns"):
                hf_agn.distill(self.saved, self.first_rows, "refused", settings=STUDENT)
        self.learn(hf_agn.distill, self.rows(600), validation=self.rows(300), settings=STUDENT)

    def threshold(self):
        is_export = self.served != self.saved
        self.copy(hf_agn.threshold, self.served, self.rows(400), accuracy=PROMISE)
        assert hf_agn.load(self.served).task.policy.accuracy == PROMISE
        if not is_export:
            self.saved = self.served

    def export(self):
        self.copy(hf_agn.export, self.saved)

    def compare(self):
        found = hf_agn.compare(self.first, self.served, self.rows(300))
        assert (found["trained_on"], found["removed_labels"]) == ([], [])
        assert found["rows"] == 300
        assert found["difference"] > -0.08

    def check(self):
        model = hf_agn.load(self.served)
        metrics = hf_agn.evaluate(model, self.rows(600))
        assert set(model.task.labels) == set(self.names.values())
        assert min(label["recall"] for label in metrics["per_label"].values()) > 0.6
        if model.task.policy is not None and model.task.policy.accuracy is not None:
            assert metrics["answered_accuracy"] >= PROMISE

        topics = tuple(topic for topic, name in self.names.items() if name)
        familiarity = model.answers([row["text"] for row in self.rows(600, topics)]).familiarity
        assert 0.005 < np.mean(familiarity < 0.05) < 0.15


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    words = [" ".join(tiny.WORDS.values())] * 3
    return tiny.save_encoder("bert", tmp_path_factory.mktemp("vectors"), words)


@pytest.mark.parametrize(("kind", "seed"), [("none", 0), ("nested", 1), ("several", 2)])
def test_commands_in_any_order_agree_about_a_model(kind, seed, vectors):
    chain = Chain(kind, vectors)
    steps = ["update", "add_label", "distill", "threshold", "export", "compare"]
    for step in random.Random(seed).sample(steps, len(steps)):
        print(step)  # A failure then shows the steps that led to it.
        getattr(chain, step)()
        chain.check()

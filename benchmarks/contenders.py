"""hf-agn and its peers behind one interface: `fit` saves a model in a folder, `load` serves it.

Every peer comes from its own package, and keeps the settings that do best on the validation rows.
"""

import copy
import itertools
import math
import re
import tempfile
from pathlib import Path

import numpy as np
from public_sets import Classify, Rows
from tfidf import Tfidf

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SCHEDULES = (0.2, 10), (0.5, 25), (1.0, 25), (1.0, 100)  # fastText's rate and epochs


class Ours:
    """`hf_agn.train`, with these options."""

    def __init__(self, **options) -> None:
        self.options = options

    def fit(self, train: Rows, validation: Rows, seed: int, folder: Path) -> None:
        import hf_agn

        held_out = validation.dataset() if validation.texts else None
        found = hf_agn.train(
            train.dataset(), folder, validation=held_out, seed=seed, **self.options
        )
        self.validation_accuracy = found["validation"]["accuracy"]
        self.encoder = found["training"]["encoder"]

    def load(self, folder: Path) -> Classify:
        import hf_agn

        self.predictor = hf_agn.load(folder)
        return lambda texts: [result["label"] for result in self.predictor.predict(texts)]


class FastText:
    @staticmethod
    def spaced(text: str) -> str:
        return " ".join(re.findall(r"\w+|\S", text.lower()))

    def classifier(self, model) -> Classify:
        def classify(texts: list[str]) -> list[str]:
            found = model.predict(list(map(self.spaced, texts)))[0]
            return [best[0].removeprefix("__label__") if best else "" for best in found]

        return lambda texts: [label.replace("\u2423", " ") for label in classify(texts)]

    def fit(self, train: Rows, validation: Rows, seed: int, folder: Path) -> None:
        import fasttext

        order = np.random.default_rng(seed).permutation(len(train.texts))
        names = [label.replace(" ", "\u2423") for label in train.labels]
        best = -1.0
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(f"__label__{names[i]} {self.spaced(train.texts[i])}\n" for i in order)
            file.flush()
            usual = {"dim": 64, "bucket": 200_000, "seed": seed, "thread": 1, "verbose": 0}
            terms = {}, {"wordNgrams": 2}, {"wordNgrams": 2, "minn": 3, "maxn": 5}
            for (rate, epochs), chosen in itertools.product(SCHEDULES, terms):
                tried = {"lr": rate, "epoch": epochs, **chosen}
                try:
                    model = fasttext.train_supervised(file.name, **usual, **tried)
                except RuntimeError:  # It diverged.
                    continue
                if (score := validation.accuracy(self.classifier(model)(validation.texts))) > best:
                    best = score
                    model.save_model(str(folder / "model.bin"))

    def load(self, folder: Path) -> Classify:
        import fasttext

        return self.classifier(fasttext.load_model(str(folder / "model.bin")))


class Model2Vec:
    """Its vectors are distilled from our default encoder, once, by its own `distill`."""

    VECTORS = Path(tempfile.gettempdir(), "hf-agn-benchmark-model2vec")

    def prepare(self) -> None:
        from model2vec.distill import distill

        if not self.VECTORS.exists():
            distill(ENCODER, pca_dims=256).save_pretrained(self.VECTORS)

    def fit(self, train: Rows, validation: Rows, seed: int, folder: Path) -> None:
        from model2vec.train import StaticModelForClassification

        best = -1.0
        for rate in (1e-3, 3e-4):
            model = StaticModelForClassification.from_pretrained(path=self.VECTORS)
            held_out = {"X_val": validation.texts, "y_val": validation.labels}
            model.fit(*train, learning_rate=rate, max_epochs=100, random_seed=seed, **held_out)
            served = model.to_pipeline()
            if (score := validation.accuracy(served.predict(validation.texts))) > best:
                best = score
                served.save_pretrained(str(folder))

    def load(self, folder: Path) -> Classify:
        from model2vec.inference import StaticModelPipeline

        return StaticModelPipeline.from_pretrained(str(folder)).predict


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _precision() -> dict[str, bool]:
    """As ours trains."""
    from hf_agn.training.loop.hardware import cpu_has_bf16

    return {"bf16": device() == "cuda" or cpu_has_bf16(), "use_cpu": device() == "cpu"}


class SetFit:
    """Its body sees as many texts as ours does on few rows: 200 steps of 16 pairs, or all pairs."""

    def __init__(self, encoder: str = ENCODER, prompt: str = "") -> None:
        self.encoder = encoder
        self.prompt = prompt

    def fit(self, train: Rows, validation: Rows, seed: int, folder: Path) -> None:
        import torch
        from setfit import SetFitModel, Trainer, TrainingArguments
        from sklearn.linear_model import LogisticRegression

        train, validation = (rows.after(self.prompt) for rows in (train, validation))
        model = SetFitModel.from_pretrained(self.encoder)
        steps = min(200, math.ceil(len(train.texts) ** 2 / 16))
        with (
            tempfile.TemporaryDirectory() as scratch,
            torch.autocast(device(), enabled=_precision()["bf16"], cache_enabled=False),
        ):
            quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
            arguments = TrainingArguments(
                scratch, max_steps=steps, body_learning_rate=1e-4, seed=seed, **quiet
            )
            Trainer(model, arguments).train_embeddings(*train, args=arguments)
        known, held_out = model.encode(train.texts), model.encode(validation.texts)
        heads = (
            LogisticRegression(max_iter=1000).fit(known, train.labels, [cost] * len(known))
            for cost in (10, 1, 100)  # Weighing each row so is the same as dividing the penalty.
        )
        model.model_head = max(heads, key=lambda head: head.score(held_out, validation.labels))
        model.save_pretrained(folder)

    def load(self, folder: Path) -> Classify:
        from setfit import SetFitModel

        model = SetFitModel.from_pretrained(str(folder))
        return lambda texts: model.predict([self.prompt + text for text in texts])


class Stock:
    """`AutoModelForSequenceClassification`, with our steps, rate and rule for the best epoch."""

    RATE, FEWEST_STEPS, STEPS_FOR_A_LABEL = 1e-4, 200, 8

    def __init__(self, encoder: str = ENCODER, prompt: str = "") -> None:
        self.encoder = encoder
        self.prompt = prompt

    def fit(self, train: Rows, validation: Rows, seed: int, folder: Path) -> None:
        train, validation = (rows.after(self.prompt) for rows in (train, validation))
        schedules = [(self.RATE, self.FEWEST_STEPS)]
        # Among many labels its random head is far from trained after so few steps.
        if (more_steps := self.STEPS_FOR_A_LABEL * len(set(train.labels))) > self.FEWEST_STEPS:
            schedules.append((3 * self.RATE, more_steps))
        tried = (self._train(train, validation, seed, *schedule) for schedule in schedules)
        _, model, tokenizer = max(tried, key=lambda trained: trained[0])
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)

    def _train(self, train: Rows, validation: Rows, seed: int, rate: float, steps: int) -> tuple:
        """The validation rows that it gets right, the model and its tokenizer."""
        import transformers as hf

        from hf_agn.training.loop.epochs import best_epoch

        hf.set_seed(seed)
        names, tokenizer = sorted(set(train.labels)), hf.AutoTokenizer.from_pretrained(self.encoder)
        model = hf.AutoModelForSequenceClassification.from_pretrained(
            self.encoder, id2label=dict(enumerate(names))
        )

        def encode(row: dict) -> dict:
            ids = tokenizer(row["text"], truncation=True, max_length=256)
            return {**ids, "labels": names.index(row["label"])}

        known, held_out = (
            r.dataset().map(encode, remove_columns=["text", "label"]) for r in (train, validation)
        )
        rows_right, best = [], {}

        def keep_best(prediction) -> dict:
            rows_right.append((prediction.predictions.argmax(1) == prediction.label_ids).sum())
            if best_epoch(rows_right, tolerance=2) == len(rows_right) - 1:
                best.update(copy.deepcopy(model.state_dict()))
            return {}

        with tempfile.TemporaryDirectory() as scratch:
            arguments = hf.TrainingArguments(
                scratch,
                num_train_epochs=max(4, min(math.ceil(steps / math.ceil(len(known) / 32)), 50)),
                per_device_train_batch_size=32,
                learning_rate=rate,
                warmup_steps=0.1,
                weight_decay=0.01,
                train_sampling_strategy="group_by_length",
                eval_strategy="epoch",
                per_device_eval_batch_size=32,
                save_strategy="no",
                seed=seed,
                disable_tqdm=True,
                **_precision(),
            )
            hf.Trainer(
                model,
                arguments,
                train_dataset=known,
                eval_dataset=held_out,
                processing_class=tokenizer,
                compute_metrics=keep_best,
            ).train()
        model.load_state_dict(best)
        return rows_right[best_epoch(rows_right, tolerance=2)], model, tokenizer

    def load(self, folder: Path) -> Classify:
        from transformers import pipeline

        serve = pipeline("text-classification", model=str(folder))
        options = {"batch_size": 32, "truncation": True, "max_length": 256}
        return lambda texts: [
            result["label"] for result in serve([self.prompt + t for t in texts], **options)
        ]


CONTENDERS = {
    "default": Ours(),
    "default-without-statistics": Ours(fusion="none"),
    "fast": Ours(recipe="fast"),
    "accurate": Ours(recipe="accurate", settings={"class_weights": "none", "vnet_steps": 500}),
    "fine-tuning": Stock(),
    "fine-tuning-e5": Stock(E5, "query: "),
    "fine-tuning-multilingual": Stock(MULTILINGUAL),
    "setfit": SetFit(),
    "setfit-e5": SetFit(E5, "query: "),
    "setfit-multilingual": SetFit(MULTILINGUAL),
    "tfidf": Tfidf(),
    "fasttext": FastText(),
    "model2vec": Model2Vec(),
}

"""Tiny but real tokenizers, encoders and models, built from the example file."""

import csv
import random
import string
from pathlib import Path

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerFast

import hf_agn
from hf_agn.evaluation.predictions import Predictions
from hf_agn.models.families import classifier_for, word_vector_models
from hf_agn.task import Task

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "recipes" / "support_messages.csv"
with EXAMPLE.open(encoding="utf-8", newline="") as file:
    ROWS = list(csv.DictReader(file))
TEXTS = [row["text"] for row in ROWS]
LABELS = sorted({row["label"] for row in ROWS})

WORDS = {
    "billing": "card charged invoice payment price twice bill receipt tax fee",
    "delivery": "parcel courier late address tracking arrived shipping box driver door",
    "login": "password account reset locked email sign code username access phone",
    "returns": "return refund exchange size label broken wrong back damaged swap",
    "weather": "rain cloud sunny wind storm snow forecast cold fog thunder",
    None: "i my the a is was it to and please help can you not have with for this why",
}
TOPICS = {label: words.split() for label, words in WORDS.items() if label}
COMMON_WORDS = WORDS[None].split()

WINDOW = 24
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
BERT_LIKE = {**SIZES, "intermediate_size": 16, "max_position_embeddings": WINDOW}
ROBERTA_LIKE = {**BERT_LIKE, "max_position_embeddings": WINDOW + 2, "type_vocab_size": 1}
ENCODERS = {
    "bert": BERT_LIKE,
    "distilbert": {**SIZES, "hidden_dim": 16, "max_position_embeddings": WINDOW},
    "roberta": ROBERTA_LIKE,
    "xlm-roberta": ROBERTA_LIKE,
    "modernbert": {**BERT_LIKE, "num_hidden_layers": 2, "local_attention": 8, "cls_token_id": 0},
}
SMALL_MODELS = word_vector_models()
MODELS = [*SMALL_MODELS, *ENCODERS]
SMALL = {"embedding_size": 16, "hidden_size": 24, "vnet_steps": 20, "max_tokens": WINDOW}
QUICK = {**SMALL, "word_vectors": "random", "epochs": 2, "mixed_precision": False}
# For a test of an encoder that needs one training, and so no cross-validation.
ONE_FIT = {"cross_validate_below": 0}
QUICK_FLAGS = ["--model=cnn", *(f"--set={key}={value}" for key, value in QUICK.items())]
AWKWARD_TEXTS = [
    "",
    "   ",
    "12345",
    "🙂🙂",
    "zxqv wvut",
    "NA",
    "refund",
    "Где моя посылка? 我的包裹在哪里",
    "[SEP] [PAD] </s> <pad> <script> {{ x }} =SUM(A1) \x1b[31m [/bold]",
    "my card was charged twice for the same order",
    "where is my parcel " * 40,
    "I cannot sign in " * 1500,
]


def save_encoder(kind, folder, texts=TEXTS, **sizes):
    """A random encoder with a subword tokenizer. Its padding id is 1, as RoBERTa's is."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=specials, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>",
        pair="<s> $A </s> </s> $B </s>",
        special_tokens=[("<s>", 0), ("</s>", 2)],
    )
    named = {"pad_token": "<pad>", "unk_token": "<unk>", "cls_token": "<s>", "sep_token": "</s>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **named).save_pretrained(folder)
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=600, **ids, **ENCODERS[kind] | sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def word_pieces(**normalizer):
    """A tokenizer like BERT's. Its vocabulary is fixed, since training one is not repeatable."""
    letters = [*string.ascii_letters, *string.digits, *"éßσςжİ我한ᄒ"]
    words = sorted({word for text in TEXTS for word in text.lower().split() if word.isalpha()})
    pieces = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *letters, *string.punctuation, "##ing", "##ed"]
    pieces = list(dict.fromkeys([*pieces, *(f"##{letter}" for letter in letters), *words]))[:600]
    tokenizer = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer(**normalizer)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    named = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **named)


def tokenized(tokenizer, rows=ROWS):
    encoded = tokenizer([row["text"] for row in rows])
    return Dataset.from_dict({**encoded, "label": [LABELS.index(row["label"]) for row in rows]})


def build(name="cnn", encoder=None, **settings):
    """An untrained model with fitted statistics, in eval mode, and its tokenizer."""
    tokenizer = AutoTokenizer.from_pretrained(encoder) if encoder else hf_agn.train_tokenizer(TEXTS)
    torch.manual_seed(0)
    model = classifier_for(name).from_backbone(
        encoder or name, tokenizer, label_names=LABELS, **SMALL | settings
    )
    hf_agn.fit_statistics(model, tokenized(tokenizer))
    if model.direct_path is not None:
        model.direct_path.weight.data.fill_(0.3)  # It starts at 0, which would hide its faults.
    return model.eval(), tokenizer


@torch.no_grad()
def scores(model, tokenizer, texts, **options):
    batch = tokenizer(texts, padding=True, return_tensors="pt", **options)
    return model(**batch).logits.float().softmax(-1)


def assert_close(actual, expected, tolerance=1e-5):
    actual, expected = torch.as_tensor(actual).double(), torch.as_tensor(expected).double()
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


def save(folder, name="cnn", encoder=None, **settings):
    """An untrained model in which every path has a say."""
    model, tokenizer = build(name, encoder, **settings)
    hf_agn.fit_linear_path(model, tokenized(tokenizer), tokenizer)
    model.calibration.scale.fill_(3.0)
    model.calibration.evidence_weights.fill_(-0.6)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def dataset(rows=ROWS):
    return Dataset.from_list(list(rows))


def rows_for(predictor, names=None):
    """The example texts in a model's own columns, with its labels or `names` dealt out in turn."""
    names, rows = names or list(predictor.task.labels), []
    for index, text in enumerate(TEXTS[:60]):
        label = names[index % len(names)]
        rows.append({"text": text, "label": [label] if predictor.task.multi_label else label})
        if predictor.task.columns.pair:
            rows[-1][predictor.task.columns.pair] = TEXTS[-index]
    return dataset(rows)


def predictions(labels, answers, truth, confidence=None):
    """The record of a model with one label to a row and no policy, from label ids."""
    truth = [(label,) for label in truth]
    never = [False] * len(truth)
    confidence = [1.0] * len(truth) if confidence is None else list(confidence)
    predicted = [(label,) for label in answers]
    return Predictions(
        Task(tuple(labels)), list(labels), predicted, truth, confidence, never, never
    )


def made_up(count, seed, labels=("billing", "delivery", "login"), noise=0.0):
    """Rows of which a small model needs few: each has words of its label among common ones."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        label = draw.choice(labels)
        words = draw.choices(TOPICS[label], k=3) + draw.choices(COMMON_WORDS, k=draw.randint(3, 7))
        if draw.random() < noise:  # Such a text could as well have another label.
            words += draw.choices(TOPICS[draw.choice(labels)], k=4)
        draw.shuffle(words)
        rows.append({"text": " ".join(words), "label": label})
    return rows


def as_served(answers):
    """What the stock pipeline gives of them."""
    return [{"label": answer["label"], "score": answer["score"]} for answer in answers]

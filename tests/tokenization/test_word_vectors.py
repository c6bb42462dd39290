"""The word tokenizer, and word vectors from a file or an encoder."""

import gzip

import pytest
import tiny
import torch
from tiny import assert_close
from transformers import AutoModel, AutoTokenizer

import hf_agn
from hf_agn import AGNForSequenceClassification, InputError, read_word_vectors, train_tokenizer

GLOVE = "Parcel 9 9 9\nparcel 1 0 0\n. . . 5 5 5\nCard 0 2 0\nconsignment 0 0 3.5e-1\n"


@pytest.mark.parametrize(
    ("text", "kim_cleaning", "words"),
    [
        ("It's $5, isn't it?", True, "it 's 5 , is n't it ?"),
        ("Naïve (Привет) re-do.", True, "naïve ( привет ) re do"),
        ("It's $5 🙂", False, "it ' s $ 5 🙂"),
        ("我的app坏了 สวย", False, "我 的 app 坏 了 ส ว ย"),
        ("[PAD] नमस्ते", False, "[ pad ] नमस्ते"),
    ],
)
def test_the_word_tokenizer_splits_and_keeps_letters(text, kim_cleaning, words, tmp_path):
    train_tokenizer([text], kim_cleaning=kim_cleaning, keep_rare_terms=True).save_pretrained(
        tmp_path
    )
    assert AutoTokenizer.from_pretrained(tmp_path).tokenize(text) == words.split()


def test_the_vocabulary_is_not_capped_at_the_trainers_default():
    assert len(train_tokenizer((f"w{n}" for n in range(31_000)), keep_rare_terms=True)) == 31_002


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        ("5 3\n" + GLOVE.replace("\n", " \r\n")).encode("utf-8-sig"),
        gzip.compress(GLOVE.encode()),
    ],
    ids=["glove", "word2vec", "gzipped"],
)
def test_a_file_of_vectors_is_read(content, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(content)
    tokenizer, vectors = read_word_vectors(tmp_path / "vectors.txt", train_tokenizer(tiny.TEXTS))
    found = vectors[tokenizer("parcel card consignment refund")["input_ids"]]
    assert_close(found, [[1, 0, 0], [0, 2, 0], [0, 0, 0.35], [0, 0, 0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"card 1 2\nparcel 1\n", "line 2"),
        (b"card 1 2\nparcel 1 nan\n", "line 2"),
        (b"card 1 2\nparcel 0.1 0.2 0.3\n", "line 2"),
        (b"zxqv 1 2\n", "none of the training"),
        (b"", "none of the training"),
        (b"2 3\ncard " + bytes(range(256)) + bytes(20), "binary"),
    ],
)
def test_a_broken_file_of_vectors_is_explained(content, message, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / "vectors.txt", train_tokenizer(tiny.TEXTS))


@pytest.mark.parametrize("model", ["cnn", "adasent"])
def test_a_model_trained_from_a_file_of_vectors_no_longer_needs_it(model, tmp_path):
    (tmp_path / "vectors.txt").write_text(GLOVE)
    settings = tiny.QUICK | {"word_vectors": str(tmp_path / "vectors.txt")}
    hf_agn.train(tiny.EXAMPLE, tmp_path / "m", model=model, settings=settings)
    (tmp_path / "vectors.txt").unlink()
    predictor = hf_agn.load(tmp_path / "m")
    assert predictor.scorer.model.config.embedding_size == 3
    assert predictor.scorer.tokenizer.tokenize("consignment") == ["consignment"]


def test_vectors_come_from_the_tokenizers_encoder_and_keep_their_geometry(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder("bert"))
    source = AutoModel.from_pretrained(encoder("bert")).get_input_embeddings().weight[4:100]

    def likeness(**settings):
        model = AGNForSequenceClassification.from_backbone("cnn", tokenizer, 2, **settings)
        taken = model.get_input_embeddings().weight[4:100]
        return torch.corrcoef(torch.stack([torch.pdist(source), torch.pdist(taken)]))[0, 1]

    assert likeness() > 0.999
    assert likeness(embedding_size=12) > 0.7
    assert likeness(embedding_size=16, word_vectors="random") < 0.3


def test_among_random_vectors_an_unseen_word_has_zeros(tmp_path):
    hf_agn.train(
        tiny.EXAMPLE, tmp_path, model="cnn", settings=tiny.QUICK | {"keep_rare_terms": True}
    )
    predictor = hf_agn.load(tmp_path)
    vectors = predictor.scorer.model.get_input_embeddings().weight
    unseen, seen = predictor.scorer.tokenizer("zxqv the")["input_ids"]
    assert (vectors[unseen].any().item(), vectors[seen].all().item()) == (False, True)

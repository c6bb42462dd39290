"""Real pretrained models, downloaded on first use."""

import pytest
import tiny
from datasets import Dataset
from huggingface_hub import hf_hub_download
from transformers import pipeline

import hf_agn
from hf_agn.tokenization.languages import is_english_only

pytestmark = pytest.mark.long

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BASE_SIZE = [
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]


def require(name):
    try:
        hf_hub_download(name, "config.json")
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


@pytest.mark.parametrize(
    "name", [MINILM, *(pytest.param(name, marks=pytest.mark.slow) for name in BASE_SIZE)]
)
def test_an_encoder_learns_the_example_and_serves_through_the_pipeline(name, tmp_path):
    require(name)
    settings = {"batch_size": 16, "learning_rate": 5e-5, "cross_validate_below": 0}
    result = hf_agn.train(tiny.EXAMPLE, tmp_path, model=name, epochs=2, settings=settings)
    assert result["validation"]["accuracy"] >= 0.5  # Chance is 0.17.
    served = pipeline("text-classification", model=str(tmp_path))(tiny.AWKWARD_TEXTS)
    predicted = hf_agn.load(tmp_path).predict(tiny.AWKWARD_TEXTS)
    assert tiny.as_served(predicted) == [pytest.approx(result, abs=1e-5) for result in served]


@pytest.mark.parametrize("model", ["cnn", "adasent"])
def test_the_default_recipe_learns_real_questions(model, benchmark_data, tmp_path):
    require(MINILM)
    result = hf_agn.train(benchmark_data / "trec", tmp_path, model=model, epochs=2)
    assert result["validation"]["accuracy"] > 0.86


def test_a_real_encoder_gets_a_pairs_segments_and_is_known_to_be_english(tmp_path):
    require(MINILM)
    rows = Dataset.from_list([row | {"reply": "we will look"} for row in tiny.ROWS[:48]])
    hf_agn.train(
        rows,
        tmp_path,
        text_pair_column="reply",
        model=MINILM,
        epochs=1,
        settings={"max_tokens": 16, "cross_validate_below": 0},
    )
    pairs = [
        {"text": text, "text_pair": reply} for text in tiny.TEXTS[:2] for reply in ("", "no " * 30)
    ]
    served = pipeline("text-classification", model=str(tmp_path))(pairs)
    predictor = hf_agn.load(tmp_path)
    assert tiny.as_served(predictor.predict(pairs)) == [
        pytest.approx(result, abs=1e-5) for result in served
    ]
    assert is_english_only(predictor.scorer.tokenizer)

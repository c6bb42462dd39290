"""The last steps of every verb that makes a model: save it, prove it, and describe it."""

import dataclasses
from pathlib import Path
from typing import Any

from hf_agn.evaluation.scoring import score_rows
from hf_agn.hub.card import CARD_FILE, History, make_card
from hf_agn.hub.provenance import short_name
from hf_agn.preparation.corpus import Corpus
from hf_agn.preparation.quiet import quiet_transformers
from hf_agn.preparation.stored_rows import read_rows
from hf_agn.serving.torch_predictor import load_saved
from hf_agn.training.loop import Trained
from hf_agn.training.recipe import Recipe


def save_and_score(
    trained: Trained, recipe: Recipe, corpus: Corpus, history: History, folder: Path, output: Path
) -> dict[str, Any]:
    """Write the model into `folder`, which is to become `output`, and return its metrics."""
    with quiet_transformers():
        trained.model.save_pretrained(folder)
    trained.tokenizer.save_pretrained(folder)
    recipe.save(folder)
    # Scoring the saved folder proves that it is whole before it replaces anything.
    predictor = load_saved(folder)
    metrics = {
        "validation": score_rows(predictor, read_rows(corpus.validation)),
        "test": score_rows(predictor, read_rows(corpus.test)) if corpus.test else None,
    }
    history = dataclasses.replace(
        history, metrics=metrics, settings=recipe.settings(), training_rows=len(corpus.train)
    )
    make_card(short_name(output), predictor.model.config, history).save(folder / CARD_FILE)
    return metrics | {"training": trained.summary}

"""Carrying out one run. This happens in a process of its own."""

import logging
import os
import time
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import datasets
import torch
from sklearn.decomposition import PCA

import hf_agn.training.fit  # noqa: F401  Loaded here, it is loaded once for all runs.
from hf_agn import api
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import names_in
from hf_agn.data.sources import find_splits
from hf_agn.data.stored_rows import texts_of
from hf_agn.errors import InputError
from hf_agn.evaluation.metrics import ClassificationMetrics
from hf_agn.experiments.naive_bayes import BASELINES, fit_baseline
from hf_agn.experiments.plan import Run
from hf_agn.experiments.staged_data import StagedData, files_for
from hf_agn.inference.backends.pytorch import load_saved
from hf_agn.statistics.counting import count_terms
from hf_agn.tokenization.batches import model_inputs
from hf_agn.tokenization.encoding import encode, tokenize_rows
from hf_agn.training.backbone import assemble
from hf_agn.training.corpus import Corpus, gather_corpus
from hf_agn.training.recipe import load_recipe

MAX_POINTS = 2000


def _corpus(run: Run, files: dict[str, Path], request: ColumnRequest, scratch: Path) -> Corpus:
    """The rows exactly as `train` would split them."""
    openers = {split: find_splits(path)["train"] for split, path in files.items()}
    share = load_recipe("default", {}).training.validation_share
    return gather_corpus(
        LabelledRows(openers["train"], request, keep_empty_texts=False),
        openers.get("validation"),
        openers.get("test"),
        scratch,
        extra=None,
        validation_share=run.settings.get("validation_share", share),
        seed=run.seed,
        keep_label_spellings=False,
        test_needs_labels=True,
    )


def _headline(metrics: dict[str, Any]) -> dict[str, Any]:
    return {
        key: round(value, 6) for key, value in metrics.items() if isinstance(value, int | float)
    }


def _baseline(run: Run, corpus: Corpus) -> dict[str, Any]:
    if corpus.multi_label or corpus.has_pairs:
        raise InputError(f"{run.settings['model']} takes only one text and one label to a row.")
    classify = fit_baseline(run.settings["model"], corpus.train, corpus.validation)
    found = {}
    for split, rows in (("validation", corpus.validation), ("test", corpus.test)):
        if rows is not None:
            ids: dict[str, int] = {}
            predictions, references = (
                [ids.setdefault(name, len(ids)) for name in names]
                for names in (classify(rows["text"]), rows["label"])
            )
            found[split] = _headline(
                ClassificationMetrics().compute(predictions=predictions, references=references)
            )
    return found


def _counting(run: Run, corpus: Corpus, copies: int) -> dict[str, Any]:
    recipe = load_recipe("default", run.settings)
    model, tokenizer = assemble(recipe, corpus)
    rows = tokenize_rows(corpus.train, tokenizer, model.config)
    count_terms(model.config, rows)  # The first call pays for warming up.
    rows = datasets.concatenate_datasets([rows] * copies)
    began = time.perf_counter()
    count_terms(model.config, rows)
    return {"counting_seconds": round(time.perf_counter() - began, 4), "counted_rows": len(rows)}


@torch.inference_mode()
def _points(model: Path, rows: datasets.Dataset) -> list[list[Any]]:
    """Each text's vector along the two directions of most variance, with its label."""
    predictor = load_saved(model)
    sample = rows.shuffle(seed=0, keep_in_memory=True)[:MAX_POINTS]
    encoded = encode(texts_of(sample), predictor.tokenizer, predictor.model.config)
    base, count = predictor.model.base_model, len(sample["label"])
    batches = (range(start, min(start + 32, count)) for start in range(0, count, 32))
    vectors = [base(**model_inputs(encoded, rows, base.device)).pooler_output for rows in batches]
    places = PCA(2, random_state=0).fit_transform(torch.cat(vectors).cpu().double()).round(3)
    names = (" + ".join(names_in(label)) for label in sample["label"])
    return [[*place, name] for place, name in zip(places.tolist(), names, strict=True)]


def _measure(
    run: Run, data: dict[str, StagedData], with_points: bool, scratch: Path
) -> dict[str, Any]:
    files = files_for(run, data[run.data], scratch)
    request = data[run.data].request
    corpus = partial(_corpus, run, files, request, scratch)
    if run.count_copies is not None:
        return _counting(run, corpus(), run.count_copies)
    if run.settings["model"] in BASELINES:
        return _baseline(run, corpus())
    result = api.train(
        files["train"],
        scratch / "model",
        settings=run.settings,
        seed=run.seed,
        text_pair_column=request.pair,
        group_column=request.group,
        validation=files.get("validation"),
        test=files.get("test"),
        extra_counts=data[run.extra_counts].files["train"] if run.extra_counts else None,
    )
    found = {split: _headline(result[split]) for split in ("validation", "test") if result[split]}
    found["training"] = result["training"]
    if with_points:
        rows = getattr(corpus(), run.split)
        return found | {"points": _points(scratch / "model", rows)}
    return found


def measure(
    run: Run, data: dict[str, StagedData], with_points: bool, scratch: Path, threads: int
) -> tuple[dict[str, Any], list[str]]:
    """What the run found, and its warnings, which most runs on the same data would repeat."""
    torch.set_num_threads(threads)
    datasets.disable_progress_bars()
    logger, collector = logging.getLogger("hf_agn"), BufferingHandler(capacity=1000)
    logger.handlers, logger.propagate = [collector], False
    logger.setLevel(logging.WARNING)
    found = _measure(run, data, with_points, scratch)
    warnings = [record.getMessage() for record in collector.buffer]
    folders = {str(staged.files["train"].parent): name for name, staged in data.items()}
    for folder, name in (folders | {str(scratch): run.data}).items():
        warnings = [text.replace(folder + os.sep, f"{name}/") for text in warnings]
    return found, warnings

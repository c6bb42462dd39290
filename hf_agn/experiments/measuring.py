"""Training and scoring one run of a study. This happens in a process of its own."""

import logging
import os
import time
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path

import datasets
import torch
import yaml
from sklearn.decomposition import PCA

from hf_agn.atomic.own_files import RECIPE_FILE
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.sources import find_splits
from hf_agn.data.stored_rows import texts_of
from hf_agn.errors import InputError
from hf_agn.evaluation.measures.accuracy import label_metrics
from hf_agn.experiments.harness import Row
from hf_agn.experiments.naive_bayes import BASELINES, fit_baseline
from hf_agn.experiments.plan import Run
from hf_agn.experiments.results import Point
from hf_agn.experiments.staged_data import StagedData, files_for
from hf_agn.inference.backends.pytorch import load_saved
from hf_agn.results import Metrics
from hf_agn.statistics.counting import count_terms
from hf_agn.task import SINGLE_LABEL, names_in
from hf_agn.tokenization.batches import model_inputs
from hf_agn.tokenization.encoding import encode, tokenize_rows
from hf_agn.training.choice.choose import choose_backbone
from hf_agn.training.config.migrations import RECIPE_FORMAT_VERSION
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.config.settings import LoopSettings
from hf_agn.training.corpus import Corpus, Sources, gather_corpus
from hf_agn.training.setup.backbone import build_backbone
from hf_agn.training.train import train

# Both were set by hand.
MAX_POINTS = 2000  # in a plot of representations
BATCH_SIZE = 32


def _load_corpus(run: Run, files: dict[str, Path], request: ColumnRequest, scratch: Path) -> Corpus:
    """Read a run's training, validation and test rows, split as the `train` command would.

    `files` has each split's file, `request` says which columns to read, and the rows are stored in
    the folder `scratch`.
    """
    openers = {split: find_splits(path)["train"] for split, path in files.items()}
    sources = Sources(openers["train"], openers.get("validation"), openers.get("test"))
    share = run.settings.get("validation_share", LoopSettings.validation_share)
    return gather_corpus(sources, request, scratch, validation_share=share, seed=run.seed)


def _scalar_metrics(metrics: Metrics) -> Row:
    """Return the metrics that are single numbers, rounded."""
    return {
        key: round(value, 6) for key, value in metrics.items() if isinstance(value, int | float)
    }


def _score_baseline(run: Run, corpus: Corpus) -> Row:
    """Fit naive Bayes or NB-SVM, and return its metrics for each split."""
    if not corpus.task.kind.is_exclusive or corpus.task.has_pairs:
        raise InputError(f"{run.settings['model']} takes only one text and one label to a row.")
    classify = fit_baseline(run.settings["model"], corpus.train, corpus.validation)
    found = {}
    for split, rows in (("validation", corpus.validation), ("test", corpus.test)):
        if rows is not None:
            answers = classify(rows["text"])
            labels = list(rows["label"])
            ids = {name: index for index, name in enumerate(sorted({*answers, *labels}))}
            predicted, references = ([[ids[name]] for name in side] for side in (answers, labels))
            found[split] = _scalar_metrics(label_metrics(predicted, references, None, SINGLE_LABEL))
    return found


def _time_counting(run: Run, corpus: Corpus, copies: int) -> Row:
    """Time the counting of term statistics over `copies` copies of the training rows."""
    recipe = load_recipe("default", run.settings)
    model, tokenizer, _ = build_backbone(corpus, choose_backbone(corpus, recipe).recipe)
    rows = tokenize_rows(corpus.train, tokenizer, model.config)
    count_terms(model.config, rows)  # The first call pays for warming up.
    rows = datasets.concatenate_datasets([rows] * copies)
    began = time.perf_counter()
    count_terms(model.config, rows)
    return {"counting_seconds": round(time.perf_counter() - began, 4), "counted_rows": len(rows)}


@torch.inference_mode()
def _project_texts(model: Path, rows: datasets.Dataset) -> list[Point]:
    """Return a sample of the texts' vectors on two principal components, with their labels."""
    scorer = load_saved(model)
    sample = rows.shuffle(seed=0, keep_in_memory=True)[:MAX_POINTS]
    encoded = encode(texts_of(sample), scorer.tokenizer, scorer.model.config)
    base = scorer.model.base_model
    count = len(sample["label"])
    batches = (
        range(start, min(start + BATCH_SIZE, count)) for start in range(0, count, BATCH_SIZE)
    )
    vectors = [base(**model_inputs(encoded, rows, base.device)).pooler_output for rows in batches]
    places = PCA(2, random_state=0).fit_transform(torch.cat(vectors).cpu().double()).round(3)
    names = (" + ".join(names_in(label)) for label in sample["label"])
    return [(x, y, name) for (x, y), name in zip(places.tolist(), names, strict=True)]


def _measure(run: Run, data: dict[str, StagedData], with_points: bool, scratch: Path) -> Row:
    """Carry out one run of a study, and return its metrics or timings.

    The run times the counting of terms, fits naive Bayes or NB-SVM, or trains a network. For a
    network, `with_points` adds a sample of its text vectors in 2D, for a plot.
    """
    files = files_for(run, data[run.data], scratch)
    request = data[run.data].request
    corpus = partial(_load_corpus, run, files, request, scratch)
    if run.count_copies is not None:
        return _time_counting(run, corpus(), run.count_copies)
    if run.settings["model"] in BASELINES:
        return _score_baseline(run, corpus())
    # As a saved recipe, since a run names every setting, also those that its model does not use.
    recipe = scratch / RECIPE_FILE
    recipe.write_text(yaml.safe_dump({"format_version": RECIPE_FORMAT_VERSION, **run.settings}))
    result = train(
        files["train"],
        scratch / "model",
        recipe=recipe,
        seed=run.seed,
        text_pair_column=request.pair,
        group_column=request.group,
        validation=files.get("validation"),
        test=files.get("test"),
        extra_counts=data[run.extra_counts].files["train"] if run.extra_counts else None,
    )
    splits = {"validation": result["validation"], "test": result["test"]}
    found: Row = {split: _scalar_metrics(metrics) for split, metrics in splits.items() if metrics}
    found["training"] = result["training"]
    if with_points:
        rows = getattr(corpus(), run.split)
        return found | {"points": _project_texts(scratch / "model", rows)}
    return found


def measure_run(
    run: Run, data: dict[str, StagedData], with_points: bool, threads: int, scratch: Path
) -> Row:
    """Carry out a run, and return its row of results.

    Warnings are returned under `warnings` and not logged, since most runs on the same data would
    repeat them.

    Args:
        run: What to run.
        data: The study's data sets, by name.
        with_points: Whether to add `points`, a sample of text vectors in 2D for a plot.
        threads: How many threads torch may use.
        scratch: An empty folder.
    """
    torch.set_num_threads(threads)
    datasets.disable_progress_bars()
    logger = logging.getLogger("hf_agn")
    collector = BufferingHandler(capacity=1000)
    logger.handlers = [collector]
    logger.propagate = False
    logger.setLevel(logging.WARNING)
    found = _measure(run, data, with_points, scratch)
    warnings = [record.getMessage() for record in collector.buffer]
    folders = {str(staged.files["train"].parent): name for name, staged in data.items()}
    for folder, name in (folders | {str(scratch): run.data}).items():
        warnings = [text.replace(folder + os.sep, f"{name}/") for text in warnings]
    return found | {"warnings": warnings}

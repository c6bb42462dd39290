"""Learning the values of a run's feature columns, and rewriting its rows with their tokens."""

import logging
import uuid
from collections import defaultdict
from dataclasses import replace

import numpy as np
from datasets import Dataset

from hf_agn.data.feature_values import Occurrence, learn_feature, nearly_decides
from hf_agn.data.sampling import sample_rows
from hf_agn.data.stored_rows import ROWS_PER_BATCH, SOURCE, Batch
from hf_agn.errors import InputError
from hf_agn.task import names_in
from hf_agn.task.features import CELL_TOKEN, Feature, line_of_cells, split_cells
from hf_agn.training.corpus import Corpus
from hf_agn.utils.progress import map_batches

logger = logging.getLogger(__name__)

# The values are learnt from at most so many rows, which bounds the memory. Set by hand.
MOST_ROWS = 200_000


def _cells_in(text: str) -> list[tuple[str, str]]:
    """Return the column's key and the value of each cell token that opens a text."""
    return CELL_TOKEN.findall(split_cells(text)[0])


def _log_reading(feature: Feature, values: list[str]) -> None:
    """Log whether a column is read as numbers or categories, and warn if most cells are unknown."""
    known = np.mean([bool(feature.token(value)) for value in values])
    kind = f"{len(feature.values):,} categories"
    if feature.edges:
        kind = f"numbers in {len(feature.edges) + 1} ranges"
    message = f'Reading "{feature.name}" as {kind}.'
    if known < 0.5:
        logger.warning(
            f"{message} {1 - known:.0%} of its cells are too rare, and count as unknown."
        )
    else:
        logger.info(message)


def _learn(corpus: Corpus, fewest: int, seed: int) -> list[Feature]:
    """Return each feature column with its known values, and warn of one that gives the label away.

    A value needs `fewest` training texts or groups. `seed` samples the rows of a large file.
    """
    rows = corpus.train.select(np.sort(sample_rows(len(corpus.train), seed, MOST_ROWS)))
    occurrences: dict[str, list[Occurrence]] = defaultdict(list)
    # Each row's source, cells and labels, without copies.
    distinct: dict[tuple[int, tuple[tuple[str, str], ...], tuple[str, ...]], None] = {}
    for batch in rows.iter(ROWS_PER_BATCH):
        for text, label, source in zip(batch["text"], batch["label"], batch[SOURCE], strict=True):
            cells = _cells_in(text)
            distinct[source, tuple(cells), tuple(names_in(label))] = None
            for key, value in cells:
                occurrences[key].append((value, source))
    features = []
    for asked in corpus.task.columns.features:
        feature = learn_feature(asked.name, occurrences[asked.key], fewest)
        if not feature.values:
            raise InputError(
                f'The column "{asked.name}" has no value that {fewest} training texts share, other '
                "than addresses, dates and long numbers, so nothing can be learnt from it. Leave "
                "it out, or if it holds prose give it with --text-column."
            )
        _log_reading(feature, [value for value, _ in occurrences[asked.key]])
        tokens = [
            "".join(feature.token(value) for key, value in cells if key == feature.key)
            for _, cells, _ in distinct
        ]
        if accuracy := nearly_decides(tokens, [label for _, _, label in distinct]):
            logger.warning(
                f'The column "{feature.name}" alone gives the right label for {accuracy:.0%} of '
                "the rows. If it is filled in only after a text is handled, leave it out: new "
                "texts will not have it, and the scores below would be far too high."
            )
        features.append(feature)
    return features


def with_learnt_features(corpus: Corpus, fewest: int, seed: int) -> Corpus:
    """Return a newly read corpus whose cells are ranges and known categories, and no others.

    Args:
        corpus: Rows whose texts open with their cells as they were written.
        fewest: How many training texts or groups a value needs.
        seed: Decides which rows of a very large file the values are learnt from.
    """
    if not corpus.task.columns.features:
        return corpus
    features = {feature.key: feature for feature in _learn(corpus, fewest, seed)}

    def rewrite(batch: Batch) -> Batch:
        """Return a batch's texts with a token for each cell that is known."""
        texts = []
        for text in batch["text"]:
            tokens = dict.fromkeys(features[key].token(value) for key, value in _cells_in(text))
            texts.append(line_of_cells(tokens) + split_cells(text)[1])
        return {"text": texts}

    def rewritten(rows: Dataset) -> Dataset:
        """Return the rows with a token for each cell that is known."""
        return map_batches(
            rows, rewrite, "Reading the columns", ROWS_PER_BATCH, new_fingerprint=uuid.uuid4().hex
        )

    columns = replace(corpus.task.columns, features=tuple(features.values()))
    return replace(
        corpus,
        train=rewritten(corpus.train),
        validation=corpus.validation and rewritten(corpus.validation),
        test=corpus.test and rewritten(corpus.test),
        extra=corpus.extra and rewritten(corpus.extra),
        task=replace(corpus.task, columns=columns),
    )

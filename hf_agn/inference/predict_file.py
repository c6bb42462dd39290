"""Classifying a table of any size, or a live pipe, in constant memory."""

import itertools
import logging
import os
import sys
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from hf_agn.atomic.outputs import OutputFile
from hf_agn.data.columns import ColumnRequest, choose_texts, log_inferred_columns
from hf_agn.data.sources import open_texts
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.texts import TEXT, TEXT_PAIR, TextColumns
from hf_agn.data.writers.files import check_format, write_rows
from hf_agn.errors import InputError, listing
from hf_agn.inference.chunks import full_chunks, ready_chunks
from hf_agn.inference.inputs import InputReader
from hf_agn.inference.language import unreadable_message, unreadable_share
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Predictor, check_top_k
from hf_agn.options import Location, PredictOptions, verb
from hf_agn.results import Prediction, WrittenFile
from hf_agn.task import Answers, Task, Text, halves

logger = logging.getLogger(__name__)

# From about this many bytes, a student's compiled back end saves more time than it takes to start.
# It is a round number, set by hand.
SMALL_FILE = 10**6

Chunk = list[tuple[Record, Prediction]]


def _source(options: PredictOptions) -> Path | None:
    """Check the `predict` command's options, and return the path of the file to classify.

    The path is `-` for standard input. It is `None` for `--text`, or for rows given in memory.
    """
    check_top_k(options.top_k)
    if options.typed_texts():
        if options.file is not None:
            raise InputError("Give either a FILE or --text, not both.")
        return None
    if not isinstance(options.file, str | os.PathLike | None):
        return None
    if options.file is None and sys.stdin.isatty():
        raise InputError("There is nothing to classify. Give a FILE, --text, or - to type texts.")
    path = Path(options.file or "-").expanduser()
    if str(path) != "-" and not path.exists():
        raise InputError(f"There is no file at {path}. To classify a text itself, use --text.")
    return path


def _typed_table(texts: list[Text], features: Cells, task: Task) -> tuple[Table, TextColumns]:
    """Return the texts given with `--text` as a table, and its columns."""
    InputReader(task.columns).text(texts[0])  # It refuses single texts for a model of pairs.
    rows = (dict(zip((TEXT, TEXT_PAIR), halves(text), strict=False)) for text in texts)
    records = (Record(number, {**features, **cells}) for number, cells in enumerate(rows, start=1))
    table = Table.from_records("the given texts", records, unit="text")
    second = TEXT_PAIR if TEXT_PAIR in table.columns else None
    columns = TextColumns([TEXT], second, task.columns.html_to_text)
    return table, columns.with_features(task.columns.features, features)


class FilePrediction:
    """A loaded model and an opened table, whose rows `chunks` classifies."""

    def __init__(self, options: PredictOptions) -> None:
        source = _source(options)
        self.options = options
        self.has_begun = False
        self.is_live = source is not None and not (source.is_file() or source.is_dir())
        is_small = source is not None and source.is_file() and source.stat().st_size < SMALL_FILE
        scorer = load_scorer(
            options.model,
            options.revision,
            compiled=not (is_small or options.text),
            device=options.device,
        )
        self.predictor = Predictor(scorer)
        self.task = self.predictor.task.with_thresholds(
            options.min_confidence, options.min_familiarity
        )
        features = options.typed_cells(self.task.columns.feature_names)
        if options.typed_texts():
            self.table, self.columns = _typed_table(options.typed_texts(), features, self.task)
            return
        request = ColumnRequest.from_options(options).for_task(self.task)
        self.table = open_texts(source or options.file, request)
        self.columns = choose_texts(self.table, request)
        log_inferred_columns(self.table, request, self.columns)

    def _chunks_of_texts(self, waiting: deque[list[Record]]) -> Iterator[list[Text]]:
        """Yield the input table's texts in chunks, and append each chunk's records to `waiting`.

        The caller takes the records from that queue to pair them with their predictions.
        """
        table = self.table
        columns = self.columns
        warned = False
        in_chunks = ready_chunks if self.is_live else full_chunks
        for records in in_chunks(table.records, TEXTS_PER_CHUNK):
            texts = [columns.read(table, record) for record in records]
            for record in records:
                if not warned and record.cells.keys().isdisjoint(columns.first):
                    warned = True
                    logger.warning(
                        f"{table.place(record.number)} has no {listing(columns.first)}. Such "
                        "rows are classified as empty texts."
                    )
            if not self.has_begun and (share := unreadable_share(self.predictor.scorer, texts)):
                logger.warning(unreadable_message(share))
            self.has_begun = True
            waiting.append(records)
            yield texts

    def chunks(self) -> Iterator[Chunk]:
        """Classify the input's rows, and yield lists of `(record, prediction)` pairs in order.

        It consumes the input, so it can be called only once.
        """
        predictor = self.predictor
        lengths = Counter[int]()
        waiting = deque[list[Record]]()
        texts = self._chunks_of_texts(waiting)
        # A live pipe's answers must not wait for the rows after them.
        if self.is_live:
            answered: Iterator[Answers] = map(predictor.scorer.answer, texts)
        else:
            answered = predictor.answer_chunks(texts)
        for answers in answered:
            lengths.update(answers.lengths.tolist())
            found = self.task.predictions(answers, self.options.top_k, self.options.scores)
            yield list(zip(waiting.popleft(), found, strict=True))
        predictor.scorer.token_limits.report(lengths)


def _added_columns(keys: list[str], taken: list[str]) -> list[str]:
    """Return an output column's name for each key of a prediction: `label` gives `predicted_label`.

    If any name is among the input's columns, `taken`, all get `new_` in front until none is.
    """
    prefix = "predicted_"
    while any(prefix + key in taken for key in keys):
        prefix = f"new_{prefix}"
    return [prefix + key for key in keys]


def _as_cells(prediction: Prediction) -> list[object]:
    """Return a prediction's values in order, with a value of its own for each label's score."""
    cells = [value for key, value in prediction.items() if key != "label_scores"]
    return [*cells, *prediction.get("label_scores", {}).values()]


def write_predictions(options: PredictOptions, output: Location, with_input: bool) -> WrittenFile:
    """Classify the input, stream a row per prediction to a file, and return its name and row count.

    Args:
        options: The model, the input, and what to predict.
        output: The file, whose extension gives the format.
        with_input: Whether each row starts with the input's own columns.
    """
    check_format(Path(output))
    target = OutputFile(output, options.overwrite, _source(options))
    job = FilePrediction(options)
    keys = job.task.prediction_keys(options.top_k, options.scores)
    pairs = itertools.chain.from_iterable(job.chunks())
    with target.staged() as path:
        if with_input:
            own = job.table.original_columns
            if options.scores:
                keys[-1:] = (f"score_{name}" for name in job.task.levels.sorted(job.task.labels))
            added = _added_columns(keys, own)
            rows = (
                (row.original or row.cells) | dict(zip(added, _as_cells(found), strict=True))
                for row, found in pairs
            )
            count = write_rows(path, [*own, *added], rows, job.table.types)
        else:
            count = write_rows(path, keys, (dict(found) for _, found in pairs))
    return {"output": target.name, "rows": count}


@verb(PredictOptions)
def predict_file(options: PredictOptions) -> list[Prediction] | WrittenFile:
    """Classify each row of a file, as `hf-agn predict` does.

    It returns the predictions in order. With `output` it streams the rows and their predictions
    into that file instead, and returns the file's name and its number of `rows`.

    Example:
        >>> hf_agn.predict_file("ticket-model", "inbox.csv", output="routed.csv")
    """
    if options.output is not None:
        return write_predictions(options, options.output, with_input=True)
    return [prediction for chunk in FilePrediction(options).chunks() for _, prediction in chunk]

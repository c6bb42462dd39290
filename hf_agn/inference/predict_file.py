"""Predicting a table of any size, or a live pipe, in flat memory."""

import logging
import queue
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

from hf_agn.data.columns import TextColumns
from hf_agn.data.table import Record, Table
from hf_agn.errors import listing
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Predictor

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
# How long a chunk waits for one more row before it goes ahead without.
PATIENCE_SECONDS = 0.02


def ready_chunks(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """Full chunks from a fast source, and whatever has arrived from a slow one."""
    arrivals: queue.Queue[Item | Exception] = queue.Queue(size)

    def read() -> None:
        try:
            while True:
                arrivals.put(next(items))
        except Exception as ending:  # StopIteration too
            arrivals.put(ending)

    threading.Thread(target=read, daemon=True).start()
    chunk: list[Item] = []
    while True:
        try:
            item = arrivals.get(timeout=PATIENCE_SECONDS if chunk else None)
        except queue.Empty:
            yield chunk
            chunk = []
            continue
        if isinstance(item, Exception):
            if chunk:
                yield chunk
            if isinstance(item, StopIteration):
                return
            raise item
        chunk.append(item)
        if len(chunk) == size:
            yield chunk
            chunk = []


def predict_table(
    predictor: Predictor, table: Table, columns: TextColumns, **options: Any
) -> Iterator[list[tuple[Record, dict[str, Any]]]]:
    """Yield chunks of rows, each with its prediction, in the table's order."""
    warned = False
    for records in ready_chunks(table.records, TEXTS_PER_CHUNK):
        for record in records:
            if not warned and record.cells.keys().isdisjoint(columns.first):
                warned = True
                logger.warning(
                    f"{table.place(record.number)} has no {listing(columns.first)}. Such rows are "
                    "classified as empty texts."
                )
        texts = [columns.read(table, record) for record in records]
        yield list(zip(records, predictor.predict(texts, **options), strict=True))
    predictor.report_cut_texts()

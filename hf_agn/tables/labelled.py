"""Reading a table as labelled texts, and keeping a tally of what it held."""

import hashlib
import logging
import statistics
from array import array
from collections import Counter
from collections.abc import Iterator
from typing import Any

from hf_agn.errors import InputError, listing
from hf_agn.tables.columns import (
    ColumnRequest,
    NoLabelsError,
    choose_label_column,
    choose_text_columns,
)
from hf_agn.tables.labels import LabelSet
from hf_agn.tables.sources import Opener
from hf_agn.tables.table import Record, cell_text

logger = logging.getLogger(__name__)


def text_identity(text: str) -> int:
    """A number that copies of a text share, whatever their case and spacing."""
    plain = " ".join(text.casefold().split())
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest(), "little")


class LabelledRows:
    """Yields each row's text and label once. The tallies are complete when it has finished."""

    def __init__(self, opener: Opener, request: ColumnRequest, keep_empty_texts: bool) -> None:
        self.table = opener(request)
        self.text_columns = choose_text_columns(self.table, request)
        self.label_column = choose_label_column(self.table, request, self.text_columns)
        self.keep_empty_texts = keep_empty_texts
        self.spellings: Counter[str] = Counter()
        self.identities = array("Q")
        self.lengths = array("L")
        self.left_out: Counter[str] = Counter()
        logger.info(
            f"{self.table.name}: the text is in {listing(self.text_columns)} and the label in "
            f"{self.label_column}."
        )

    def __len__(self) -> int:
        return len(self.identities)

    def _label(self, record: Record) -> str:
        label = record.cells.get(self.label_column)
        if isinstance(label, list | dict):
            raise InputError(
                f'{self.table.place(record.number)}: "{self.label_column}" holds a '
                f"{type(label).__name__}, but each row needs exactly one label. Choose another "
                "column with --label-column."
            )
        return cell_text(label)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        first_lacking: dict[str, int] = {}
        for record in self.table.records:
            text, label = self.table.text(record, self.text_columns), self._label(record)
            if label.strip() and (text.strip() or self.keep_empty_texts):
                self.spellings[label] += 1
                self.identities.append(text_identity(text))
                self.lengths.append(len(text.split()))
                yield text, label
            else:
                lacking = "text" if label.strip() else "label"
                self.left_out[lacking] += 1
                first_lacking.setdefault(lacking, record.number)
        if not self.spellings:
            raise NoLabelsError(
                f"No row of {self.table.name} has both a text in {listing(self.text_columns)} and "
                f"a label in {self.label_column}. Check --text-column and --label-column."
            )
        for lacking, rows in self.left_out.items():
            logger.warning(
                f"{self.table.name}: left out {rows:,} {'row' if rows == 1 else 'rows'} with no "
                f"{lacking}, the first at {self.table.unit} {first_lacking[lacking]}."
            )

    def rows_by_label(self, labels: LabelSet) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for spelling, rows in self.spellings.items():
            counts[labels.name_of(spelling)] += rows
        return dict(counts.most_common())

    def obstacle_to_training(self, labels: LabelSet) -> str | None:
        """Why these rows cannot train a classifier, if they cannot."""
        place = f'The column "{self.label_column}" of {self.table.name}'
        advice = "If it is the wrong column, choose another with --label-column."
        if len(labels.names) == 1:
            return (
                f'{place} has only one label, "{labels.names[0]}"; it needs two or more. {advice}'
            )
        if len(labels.names) > 0.8 * len(self):
            return (
                f"{place} has {len(labels.names):,} different labels in {len(self):,} rows; each "
                f"label needs several rows. {advice}"
            )
        return None

    def summary(self, labels: LabelSet) -> dict[str, Any]:
        columns = self.text_columns
        return {
            "rows": len(self),
            "text_column": columns[0] if len(columns) == 1 else columns,
            "label_column": self.label_column,
            "labels": self.rows_by_label(labels),
            "columns": self.table.columns,
            "words": {
                "min": min(self.lengths),
                "median": statistics.median_low(self.lengths),
                "max": max(self.lengths),
            },
            "duplicates": len(self) - len(set(self.identities)),
            "left_out": self.left_out.total(),
        }

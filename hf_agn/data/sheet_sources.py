"""Finding the sheets that `--corrections` names, in the order in which they apply."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.identity import exact_identity, text_identity
from hf_agn.data.readers.files import READERS, suffix_of
from hf_agn.data.sheets import decision_in, require_sheet, text_in
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.table import Record, Table
from hf_agn.errors import InputError, listing
from hf_agn.options import Data, each_source


def _natural_order(path: Path) -> list[str]:
    """Return a sort key that puts `week-9` before `week-10`."""
    return [
        part.zfill(20) if part.isdecimal() else part
        for part in re.split(r"(\d+)", path.stem.casefold())
    ]


def _sheets_in(source: Data) -> list[Data]:
    """Return the review sheets in a folder, sorted by name, or `[source]` if it is no folder.

    Hidden files and Excel's lock files are skipped, and `week-9` comes before `week-10`.
    """
    if not isinstance(source, str | os.PathLike) or not Path(source).expanduser().is_dir():
        return [source]
    paths = [
        path
        for path in Path(source).expanduser().iterdir()
        if suffix_of(path) in READERS and not path.name.startswith((".", "~$"))
    ]
    return [*sorted(sorted(paths), key=_natural_order)]


def sheet_files(corrections: Data) -> list[Path]:
    """Return the local files among the review sheets: one sheet, a folder, or a list of those."""
    sheets = (sheet for source in each_source(corrections) for sheet in _sheets_in(source))
    paths = (Path(sheet).expanduser() for sheet in sheets if isinstance(sheet, str | os.PathLike))
    return [path for path in paths if path.is_file()]


def find_sheets(corrections: Data, may_be_empty: bool = False) -> list[Opener]:
    """Return an opener for each sheet, in the order in which they apply.

    Args:
        corrections: A sheet, a folder of sheets, or a list of those.
        may_be_empty: Accept folders that have no sheet in them.
    """
    sources = each_source(corrections)
    sheets = [sheet for source in sources for sheet in _sheets_in(source)]
    if sources and not sheets and not may_be_empty:
        raise InputError(f"{listing(sources)} has no sheet in it. Check --corrections.")
    return [pick_split(find_splits(sheet), "train") for sheet in sheets]


def decided_texts(sheets: Sequence[Opener]) -> set[int]:
    """Return the hashes of the texts on which some review sheet has a decision."""
    records = (record for opener in sheets for record in opener(ColumnRequest()).records)
    return {text_identity(text_in(record)) for record in records if decision_in(record)}


def open_decided_rows(sheets: Sequence[Opener], request: ColumnRequest) -> Table:
    """Read review sheets as one table, whose rows are labelled by their decisions.

    If several sheets decide the same text, only the last sheet's rows for it stay.
    """
    tables = [opener(request) for opener in sheets]
    for table in tables:
        require_sheet(table)
    if len(tables) == 1:
        return tables[0]
    by_text: dict[int, list[Record]] = {}
    for table in tables:
        own: dict[int, list[Record]] = {}
        for record in filter(decision_in, table.records):
            own.setdefault(exact_identity(text_in(record)), []).append(record)
        by_text |= own
    records = [record for decided in by_text.values() for record in decided]
    name = listing(table.name for table in tables)
    return replace(tables[0], name=name).with_rows(records or tables[0].sample)

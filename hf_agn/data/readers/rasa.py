"""Reading the intents' examples from Rasa's YAML."""

import re
from collections.abc import Iterator

import yaml

from hf_agn import limits
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import File, open_pieces
from hf_agn.data.readers.plain_texts import without_code_fence
from hf_agn.data.readers.yaml_files import parse_yaml
from hf_agn.data.table import Cells, Record, Table
from hf_agn.errors import InputError

# [Berlin](city), [Berlin]{"entity": "city"}, or a list of the latter.
ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\])")


def _examples(block: object, place: str) -> Iterator[str]:
    """Lines that start with a dash, or objects with a `text` and metadata."""
    for example in block if isinstance(block, list) else str(block).splitlines():
        text = example.get("text") if isinstance(example, dict) else example
        if not isinstance(text, str):
            raise InputError(f"{place} has an example that is not a text. Correct it.")
        if text.strip():
            yield ENTITY.sub(r"\1", re.sub(r"^\s*- ", "", text)).strip()


def _rows(entries: list[object], name: str) -> Iterator[Cells]:
    for entry in entries:  # The others are synonyms, patterns and tables of words.
        if isinstance(entry, dict) and isinstance(intent := entry.get("intent"), str):
            for text in _examples(entry.get("examples", ""), f'{name}: the intent "{intent}"'):
                yield {"text": text, "intent": intent}


def read_rasa(path: File, request: ColumnRequest) -> Table:
    pieces, room = [], limits.max_row_characters()
    for piece in without_code_fence(open_pieces(path, request.encoding)):
        pieces.append(piece)
        if (room := room - len(piece)) < 0:
            raise limits.row_too_long(str(path))
    # This loader leaves an intent called `no` a text.
    content = parse_yaml("".join(pieces), str(path), yaml.BaseLoader)
    entries = content.get("nlu") if isinstance(content, dict) else None
    if not isinstance(entries, list):
        raise InputError(
            f"{path} has no nlu section, as Rasa's data has. Give that file, or a CSV."
        )
    records = (Record(n, cells) for n, cells in enumerate(_rows(entries, str(path)), start=1))
    return Table.from_records(str(path), records, unit="example")

"""Read the example texts of each intent from Rasa's YAML training data."""

import re
from collections.abc import Iterator

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import File
from hf_agn.data.readers.yaml_rows import load_yaml_rows
from hf_agn.data.table import Cells, Record, Table
from hf_agn.errors import InputError

# [Berlin](city), [Berlin]{"entity": "city"}, or a list of the latter.
ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\])")


def _examples(block: object, place: str) -> Iterator[str]:
    """Yield the texts of an intent's `examples`, without their entity annotations.

    Args:
        block: A string of lines that start with a dash, or a list of strings or of objects with a
            `text`.
        place: The file and the intent, for errors.
    """
    if not isinstance(block, list):  # YAML keeps the comments inside a block of text.
        lines = (line.strip() for line in str(block).splitlines())
        block = [line.removeprefix("-") for line in lines if not line.startswith("#")]
    for example in block:
        text = example.get("text") if isinstance(example, dict) else example
        if not isinstance(text, str):
            raise InputError(f"{place} has an example that is not a text. Correct it.")
        if text.strip():
            yield ENTITY.sub(r"\1", text).strip()


def _rows(entries: list[object], name: str) -> Iterator[Cells]:
    """Yield a row with a text and its intent for each example in the `nlu` section's entries."""
    for entry in entries:  # The others are synonyms, patterns and tables of words.
        if isinstance(entry, dict) and isinstance(intent := entry.get("intent"), str):
            for text in _examples(entry.get("examples", ""), f'{name}: the intent "{intent}"'):
                yield {"text": text, "intent": intent}


def read_rasa(path: File, request: ColumnRequest) -> Table:
    """Open a Rasa NLU file as a table with the columns `text` and `intent`."""
    content = load_yaml_rows(path, request.encoding)
    entries = content.get("nlu") if isinstance(content, dict) else None
    if not isinstance(entries, list):
        raise InputError(
            f"{path} has no nlu section, as Rasa's data has. Give that file, or a CSV."
        )
    records = (Record(n, cells) for n, cells in enumerate(_rows(entries, str(path)), start=1))
    return Table.from_records(str(path), records, unit="example")

"""Find the texts in JSON that has several lists, or that groups its texts by label.

Chatbot builders such as Watson Assistant and LUIS export their intents in these ways.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from hf_agn.data.cells import cell_text, objects_in
from hf_agn.data.columns import (
    LABEL_NAMES,
    PLURAL_NAMES,
    TEXT_NAMES,
    ColumnRequest,
    holds_prose,
    name_key,
)
from hf_agn.data.table import SAMPLE_ROWS, Cells, Record, Table

# Labels, entities and the steps of a dialogue have these too, so they do not mark a list of texts.
DESCRIBING_NAMES = {"description", "title", "summary"}
LABEL_KEYS = (*LABEL_NAMES, *PLURAL_NAMES["label"])
GROUP_NAMES = (*LABEL_NAMES, "intentname", "displayname", "name")
EXAMPLE_NAMES = (
    *("examples", "utterances", "patterns", "texts", "phrases", "samples", "questions"),
    *("sampleutterances", "trainingphrases"),
)


def _text_keys(request: ColumnRequest) -> set[str]:
    """Return the JSON keys under which an object may hold a text to classify.

    They are the common names of a text column and those in `request`, in lower case and without
    punctuation. "title", "description" and "summary" are left out, since labels have them too.
    """
    asked = (name.partition(".")[0] for name in (*request.text, *request.usual.text))
    return {*TEXT_NAMES, *map(name_key, asked)} - DESCRIBING_NAMES


def _has_prose(rows: Sequence[Cells]) -> bool:
    """Return whether the strings under any one key of these objects are free text."""
    keys = {key for row in rows for key in row}
    return any(holds_prose([c for row in rows if isinstance(c := row.get(k), str)]) for k in keys)


def _example_text(example: object) -> str | None:
    """Return the text of one item in a label's list of examples, or `None` if it has none.

    The item is a string, or an object with a "text" or an "utterance". An object with a "role" is
    a chat message, and does not count.
    """
    if isinstance(example, dict) and "role" not in example:
        example = example.get("text", example.get("utterance"))
    return example if isinstance(example, str) else None


def _group_keys(rows: Sequence[Cells], request: ColumnRequest) -> tuple[str, str] | None:
    """Return the keys of the label and of its list of texts, if rows group texts by label.

    For rows such as `{"intent": "bye", "examples": [...]}` they are "intent" and "examples". Any
    other kind of row gives `None`.
    """
    keys = {name_key(key): key for row in rows for key in row}
    own_texts = _text_keys(request).intersection(keys)
    if any(isinstance(row.get(keys[key]), str | dict) for row in rows for key in own_texts):
        return None
    label_key = next((keys[name] for name in GROUP_NAMES if name in keys), None)
    if label_key is None:
        return None
    texts: dict[str, list[str | None]] = {}
    for key, cell in itertools.chain.from_iterable(row.items() for row in rows):
        if isinstance(cell, list) and cell:
            texts.setdefault(key, []).extend(map(_example_text, cell))
    texts.pop(label_key, None)
    # A list counts if most of its items are texts: a convention, not tuned.
    lists = [key for key, found in texts.items() if 2 * found.count(None) < len(found)]
    labels = [cell_text(row.get(label_key)) for row in rows]
    found = [key for key in lists if name_key(key) in EXAMPLE_NAMES]
    if not found and len(set(labels)) == len(labels) and not holds_prose(labels):
        candidates = (key for key in lists if name_key(key) != "responses")
        found = [key for key in candidates if holds_prose(list(filter(None, texts[key])))]
    if len(found) != 1 or (len(set(labels)) < len(labels) and _has_prose(rows)):
        return None
    return label_key, found[0]


def expand_grouped_examples(table: Table, request: ColumnRequest) -> Table:
    """Expand rows such as `{"intent": "bye", "examples": [...]}` into a row for each example.

    Any other table is returned as it is.
    """
    keys = _group_keys([record.cells for record in table.sample], request)
    if keys is None:
        return table
    label_key, list_key = keys
    label_column = label_key if name_key(label_key) in LABEL_NAMES else "label"
    asked = (*request.text, *request.usual.text)
    text_column = next((name for name in asked if name.partition(".")[0] == list_key), "text")

    def rows() -> Iterator[Cells]:
        """Yield a row with a text and a label for each item in each record's list of examples.

        A record without such a list is yielded unchanged.
        """
        for _, cells, _ in table.records:
            examples = cells.get(list_key)
            if examples is None:
                yield cells
            for example in examples if isinstance(examples, list) else filter(None, [examples]):
                own = example if isinstance(example, dict) else {}
                row = {text_column: _example_text(example), label_column: cells.get(label_key)}
                if label_key in request.label:
                    row[label_key] = cells.get(label_key)
                yield row | own

    records = itertools.starmap(Record, enumerate(rows(), start=1))
    return Table.from_records(table.name, records, unit="example")


def are_texts_by_label(fields: Mapping[str, object], request: ColumnRequest) -> bool:
    """Return whether an object maps labels to their texts, and not column names to cells.

    An example is `{"billing": [texts], "delivery": [texts]}`.
    """
    lists = [value for value in fields.values() if isinstance(value, list)]
    column_names = {*TEXT_NAMES, *LABEL_KEYS, *map(name_key, request.names())}
    if len(lists) < max(len(fields), 2) or not all(type(t) is str for ts in lists for t in ts):
        return False
    if column_names.intersection(map(name_key, fields)):
        return False
    return len(set(map(len, lists))) > 1 or all(map(holds_prose, lists))


def holds_labelled_texts(items: Sequence[object], request: ColumnRequest) -> bool:
    """Return whether a list's objects are texts with labels, or labels with lists of texts."""
    rows = objects_in(list(items[:SAMPLE_ROWS]))
    keys = {name_key(key) for row in rows for key in row}
    label_keys = {*LABEL_KEYS, *(name_key(name.partition(".")[0]) for name in request.label)}
    if keys & _text_keys(request) and keys & label_keys:
        return True
    return _group_keys(rows, request) is not None


def holds_texts(items: Sequence[object], request: ColumnRequest) -> bool:
    """Return whether a JSON list's objects have texts: a key such as "text", or prose values."""
    rows = objects_in(list(items[:SAMPLE_ROWS]))
    keys = {key for row in rows for key in row}
    return bool(set(map(name_key, keys)) & _text_keys(request)) or _has_prose(rows)

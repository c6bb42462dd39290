"""Label Studio's exports: JSON has a task in each row, and CSV and JSON-MIN an annotation."""

from dataclasses import replace
from typing import Any

from hf_agn.data.adapters.questions import Annotation, Item, answered_table
from hf_agn.data.cells import Choices, cell_text, objects_in, parsed_cell
from hf_agn.data.columns import (
    LABEL_NAMES,
    TEXT_NAMES,
    ColumnRequest,
    holds_prose,
    name_key,
    sampled_values,
)
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.votes import Answer, as_answer, majority

OWN_COLUMNS = {
    *("annotator", "annotation_id", "lead_time", "created_at", "updated_at"),
    *("agreement", "history", "was_cancelled"),
}
OWN_NAME_BY_KEY = {name_key(name): name for name in ("id", *OWN_COLUMNS)}


def choices_in(value: dict[str, Any]) -> Choices | None:
    """Return the labels chosen in the `value` of a Label Studio result, or `None` if it has none.

    They are its `choices`, or its `taxonomy` paths: `["a", "b"]` becomes `a > b`.
    """
    if isinstance(value.get("choices"), list):
        return Choices(value["choices"])
    if isinstance(paths := value.get("taxonomy"), list):
        return Choices(" > ".join(map(str, p)) if isinstance(p, list) else p for p in paths)
    return None


def _answer_in(value: object) -> Answer | None:
    """Return the labels or the rating that an annotator chose, as a sorted tuple of strings.

    `value` is that of a Label Studio result. Any other kind of result, such as a span, gives
    `None`.
    """
    if not isinstance(value, dict) or value.get("start") is not None:
        return None
    if (choices := choices_in(value)) is not None:
        return as_answer(choices)
    return None if value.get("rating") is None else as_answer(value["rating"])


def _annotations(cells: Cells) -> object:
    """Return the `annotations` of a row of Label Studio's JSON, or an older one's `completions`."""
    return cells.get("annotations", cells.get("completions"))


def _is_task(cells: Cells) -> bool:
    """Return whether a row is of Label Studio's full JSON export: it has `data` and annotations."""
    return isinstance(cells.get("data"), dict) and isinstance(_annotations(cells), list)


def _imported(cells: Cells) -> Cells:
    """Flatten a row of Label Studio's JSON to its `id` and a column for each field of its `data`.

    `data` is what was uploaded to be annotated, so a `label` in it is no annotator's choice and is
    renamed to `data.label`. Columns with dotted names stay. A row without `data` is unchanged.
    """
    data = cells.get("data")
    if not isinstance(data, dict):
        return cells
    plain = {f"data.{name}" if name_key(name) == "label" else name: data[name] for name in data}
    dotted = {name: cell for name, cell in cells.items() if "." in name}
    return {"id": cells.get("id")} | plain | dotted


def _annotation(results: object) -> Annotation:
    """Turn one annotator's Label Studio results into a dict from question to the chosen labels.

    Results that are neither choices nor ratings, such as spans, are left out.
    """
    answers: Annotation = {}
    for result in objects_in(results):
        if (answer := _answer_in(result.get("value"))) is not None:
            question = str(result.get("from_name") or "label")
            answers[question] = as_answer([*answers.get(question, ()), *answer])
    return answers


def _item(record: Record) -> Item:
    """Split a row of Label Studio's JSON into its number, its data and each annotator's choices.

    Cancelled and skipped annotations are left out. If any is marked as ground truth, only those
    so marked count.
    """
    given = objects_in(_annotations(record.cells))
    done = [a for a in given if not (a.get("was_cancelled") or a.get("skipped"))]
    counted = [a for a in done if a.get("ground_truth")] or done
    annotations = [_annotation(a.get("result")) for a in counted]
    return Item(record.number, _imported(record.cells), annotations)


def adapt_tasks(table: Table, request: ColumnRequest) -> Table | None:
    """Turn Label Studio's full JSON export into a table with a row for each annotated text.

    Each question becomes a column with the annotators' majority choice, called `label` if it is the
    only one. If `request` wants no labels, the rows are only flattened. Other tables give `None`.
    """
    if not table.most_rows(_is_task):
        return None
    if request.texts_only:
        return table.with_cells(_imported)
    items = list(map(_item, table.records))
    questions = {q for item in items for annotation in item.annotations for q in annotation}
    if len(questions) == 1:  # With nothing to tell apart, the column is simply `label`.
        [question] = questions
        items = [
            item._replace(annotations=[{"label": a.get(question, ())} for a in item.annotations])
            for item in items
        ]
        return answered_table(table, request, items, lambda _: [question])
    return answered_table(table, request, items)


def _without_own_columns(cells: Cells) -> Cells:
    """Drop Label Studio's bookkeeping columns from a row."""
    return {name: cell for name, cell in cells.items() if name not in OWN_COLUMNS}


def _is_annotated(cells: Cells) -> bool:
    """Return whether a row has an annotator or an annotation id, and was not cancelled.

    Label Studio also exports the texts that no one has annotated.
    """
    has_author = any(cell_text(cells.get(name)).strip() for name in ("annotation_id", "annotator"))
    return has_author and cell_text(cells.get("was_cancelled")).casefold() != "true"


def _answer_in_cell(cell: object) -> Answer | None:
    """Return the labels or rating chosen by an annotator in a cell of a flat Label Studio export.

    They come as a sorted tuple of strings, which is empty for a blank cell. Other content, such as
    spans, gives `None`. A single choice is written bare, commas and all, and anything else as JSON.
    """
    value = parsed_cell(cell)
    if isinstance(value, dict):
        return _answer_in(value)
    if not objects_in(value):
        return as_answer(value)
    answers = [answer for result in objects_in(value) if (answer := _answer_in(result)) is not None]
    return as_answer([name for answer in answers for name in answer]) if answers else None


def _text_column(table: Table) -> str | None:
    """Return the column that most likely holds the text that was annotated, or `None`."""
    one_row_each = {cell_text(record.cells.get("id")): record for record in table.sample}
    tasks = table.with_rows(one_row_each.values())
    values = {column: sampled_values(tasks, column) for column in table.columns}
    full = [column for column in values if len(values[column]) == len(one_row_each)]
    found = (
        [column for column in values if name_key(column) == "text"]
        or [column for column in full if holds_prose(values[column])]
        or [column for column in full if name_key(column) in TEXT_NAMES]
    )
    return found[0] if found else None


def _rows_by_task(table: Table, text_column: str | None) -> list[list[Record]]:
    """Group the rows of a flat Label Studio export, one for each annotation, by the text annotated.

    A group shares both its `id` and its text, since joined exports may reuse ids. A row without an
    id is a group by itself.
    """
    groups: dict[object, list[Record]] = {}
    for record in table.sample:
        task = cell_text(record.cells.get("id"))
        text = cell_text(record.cells.get(text_column or ""))
        groups.setdefault((task, text) if task else record.number, []).append(record)
    return list(groups.values())


def _holds_answers(table: Table, column: str) -> bool:
    """Return whether annotators may have filled in a column of a flat Label Studio export.

    It must be blank in the rows that no one annotated, and hold nothing such as spans. The `id` and
    `_data_*` columns never count.
    """
    if column == "id" or column.startswith("_data_"):
        return False
    cells = [record.cells for record in table.sample]
    unopened = (row for row in cells if not _is_annotated(row) and not row.get("annotation_id"))
    if any(cell_text(row.get(column)).strip() for row in unopened):
        return False
    return all(_answer_in_cell(row.get(column)) is not None for row in cells)


def _possible_questions(tasks: list[Cells], columns: list[str]) -> list[str]:
    """Return those of `columns` that may hold labels chosen by annotators.

    `tasks` has one row for each annotated text. Empty and free-text columns are left out. If some
    are named like a label, or have values that vary and recur, only those are returned. A column
    that was uploaded with the texts can look the same, and is then returned too.
    """
    possible = []
    likely = []
    for column in columns:
        answers = [_answer_in_cell(cells.get(column)) or () for cells in tasks]
        names = [name for answer in answers for name in answer]
        if not names or holds_prose(names):
            continue
        possible.append(column)
        varies = len(set(answers)) > 1
        recurs = len(set(names)) < len(names)
        if name_key(column) in LABEL_NAMES or (varies and recurs):
            likely.append(column)
    return likely or possible


def adapt_rows(table: Table, request: ColumnRequest) -> Table | None:
    """Turn Label Studio's CSV or JSON-MIN export into a table with a row for each annotated text.

    The export has a row for each annotation, and these are merged by majority vote, unless
    `request` wants no labels. Any other table gives `None`.
    """
    own = {c: OWN_NAME_BY_KEY[name_key(c)] for c in table.columns if name_key(c) in OWN_NAME_BY_KEY}
    if not {"annotator", "annotation_id"} <= set(own.values()):
        return None
    table = table.with_cells(lambda cells: {own.get(name, name): cells[name] for name in cells})
    if request.texts_only:
        return table.with_cells(_without_own_columns)
    table.read_all()
    asked = set(map(name_key, request.names()))
    labels = set(map(name_key, request.label or [request.usual.label or ""]))
    text_column = _text_column(table)
    groups = _rows_by_task(table, text_column)
    columns = [c for c in table.columns if c not in OWN_COLUMNS or name_key(c) in asked]
    free = (c for c in columns if c != text_column and name_key(c) not in asked - labels)
    answered = [column for column in free if _holds_answers(table, column)]
    annotated = [rows[0].cells for rows in groups if _is_annotated(rows[0].cells)]
    candidates = _possible_questions(annotated, answered)
    questions = [c for c in answered if c in candidates or name_key(c) in labels]

    def row(rows: list[Record]) -> Record:
        """Merge a text's annotation rows into one, with the majority choice for each question."""
        cells = {name: rows[0].cells.get(name) for name in columns}
        done = [record.cells for record in rows if _is_annotated(record.cells)]
        for question in questions:
            cells[question] = majority(_answer_in_cell(a.get(question)) or () for a in done)
        return Record(rows[0].number, cells)

    return replace(table.with_rows(map(row, groups)), label_candidates=candidates)

"""Argilla's records, nested as `to_json` writes them or flat as in a Hub dataset.

Only submitted responses count. A suggestion is a model's guess, and is read only when it is named.
"""

from collections.abc import Iterator
from typing import Any

from hf_agn.data.adapters.questions import Annotation, Item, answered_table
from hf_agn.data.cells import objects_in, parsed_cell
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.table import Cells, Record, Table
from hf_agn.data.votes import as_answer

RESPONSES = ".responses"
OWN_COLUMNS = {"fields", "responses", "suggestions", "metadata", "vectors", "status", "_server_id"}
UNFINISHED = ("draft", "discarded")

Response = dict[str, Any]  # a `value`, and perhaps a `user_id` and a `status`


def _is_nested(cells: Cells) -> bool:
    """Return whether a row is in Argilla's nested layout: it has `fields` and `responses`."""
    return "responses" in cells and isinstance(cells.get("fields"), dict)


def _is_response_list(cell: object) -> bool:
    """Return whether a cell is a list of responses, as Argilla 1 has for each question."""
    return any(response.keys() >= {"user_id", "value"} for response in objects_in(cell))


def _is_record(cells: Cells, request: ColumnRequest) -> bool:
    """Return whether a row is an Argilla record, in any of its layouts."""
    if _is_nested(cells):
        return True
    has_plain_label = isinstance(cells.get("label"), str | int)
    if not has_plain_label and any(map(_is_response_list, cells.values())):
        return True
    if not (flat := [name for name in cells if name.endswith(RESPONSES)]):
        return False
    companions = (f"{RESPONSES}.users", f"{RESPONSES}.status", ".suggestion")
    is_named = not set(flat).isdisjoint(request.names())
    return is_named or any(name.endswith(companions) for name in cells)


def _flat_responses(cells: Cells, column: str) -> Iterator[Response]:
    """Yield each annotator's response to one question, as a dict: `value`, `user_id`, `status`.

    Argilla's flat layout has them in parallel lists: in `column`, such as `topic.responses`, and in
    `topic.responses.users` and `topic.responses.status`.
    """
    lists = {"value": column, "user_id": f"{column}.users", "status": f"{column}.status"}
    parts = {key: parsed_cell(cells.get(name)) for key, name in lists.items()}
    parts_found = {key: part for key, part in parts.items() if isinstance(part, list)}
    for index in range(len(parts_found.get("value", ()))):
        yield {key: part[index] for key, part in parts_found.items() if index < len(part)}


def _responses(cells: Cells) -> dict[str, list[Response]]:
    """Return the annotators' responses in an Argilla row of any layout, by the question's name.

    Each is a dict with a `value`, and perhaps a `user_id` and a `status`.
    """
    if _is_nested(cells):
        nested = cells["responses"]
        return {q: objects_in(nested[q]) for q in nested} if isinstance(nested, dict) else {}
    found = {name: objects_in(cell) for name, cell in cells.items() if _is_response_list(cell)}
    for column in cells:
        if column.endswith(RESPONSES):
            found[column.removesuffix(RESPONSES)] = list(_flat_responses(cells, column))
    return found


def _annotations(cells: Cells) -> list[Annotation]:
    """Return a dict for each annotator of an Argilla row, from question to the labels they chose.

    Drafts, discarded responses, and values such as spans or rankings are left out.
    """
    by_user: dict[str, Annotation] = {}
    for question, responses in _responses(cells).items():
        for index, response in enumerate(responses):
            if response.get("status") in UNFINISHED:
                continue
            user = str(response.get("user_id"))
            if user == "None" or question in by_user.get(user, ()):
                user = f"response {index}"
            annotation = by_user.setdefault(user, {})
            value = response.get("value")
            if not (isinstance(value, dict) or objects_in(value)):  # such as spans or a ranking
                annotation[question] = as_answer(value)
    return list(by_user.values())


def _plain(cells: Cells, asked: list[str]) -> Cells:
    """Flatten a nested Argilla row, so that each of its `fields` is a column named `fields.NAME`.

    The column is just `NAME` if that is among `asked`, the columns that the user has named.
    Argilla's other keys, such as `responses`, are dropped. A flat row is returned unchanged.
    """
    fields = cells.get("fields")
    if not isinstance(fields, dict):
        return cells
    rest = {name: cell for name, cell in cells.items() if name not in OWN_COLUMNS}
    return rest | {name if name in asked else f"fields.{name}": fields[name] for name in fields}


def _other_names(question: str) -> list[str]:
    """Return the other column names by which a user may ask for an Argilla question.

    For `topic` they include `topic.responses` and `responses.topic.value`.
    """
    nested = f"responses.{question}"
    return [question + RESPONSES, nested, f"{nested}.value", f"{question}.value"]


def adapt(table: Table, request: ColumnRequest) -> Table | None:
    """Turn an Argilla export into a table with the annotators' majority choice for each question.

    If `request` wants no labels, the rows are only flattened. Any other table gives `None`.
    """
    if not any(_is_record(record.cells, request) for record in table.sample):
        return None
    asked = request.names()
    if request.texts_only:
        return table.with_cells(lambda cells: _plain(cells, asked))

    def item(record: Record) -> Item:
        """Split an Argilla row into its number, its data columns, and each annotator's choices.

        Columns of responses and suggestions are dropped from the data, unless the user named them.
        """
        cells = {
            name: cell
            for name, cell in _plain(record.cells, asked).items()
            if name in asked or not (RESPONSES in name or ".suggestion" in name)
        }
        return Item(record.number, cells, _annotations(record.cells))

    return answered_table(table, request, list(map(item, table.records)), _other_names)

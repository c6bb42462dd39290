"""Reading a request's JSON. `openapi.py` describes exactly what is accepted here."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from hf_agn.data.cells import cell_text
from hf_agn.errors import listing
from hf_agn.task import Task, Text

Headers = Sequence[tuple[str, str]]
NO_ID = object()


class Refusal(Exception):
    """A request that gets no answer. The client gets the message, and no log does."""

    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        self.status = status
        self.message = message
        self.headers = dict(headers)


def overloaded() -> Refusal:
    return Refusal(503, "The server is overloaded. Try again shortly.", [("Retry-After", "1")])


class Query(NamedTuple):
    texts: list[Text]
    ids: list[object]  # `NO_ID` for an input without one
    option: object


def record_forms(task: Task) -> list[tuple[tuple[str, ...], str | None]]:
    """The keys that a record may have for its text and for its pair: the model's own come first."""
    own = task.columns.text or ("text",), task.columns.pair
    usual = ("text",), "text_pair" if task.has_pairs else None
    return [own] if own == usual else [own, usual]


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _finite(written: str) -> float:
    if math.isinf(number := float(written)):
        raise ValueError("a number is too large")
    return number


DECODER = json.JSONDecoder(parse_constant=_no_constant, parse_float=_finite)


def _is_cell(value: object) -> bool:
    return value is None or type(value) in (str, int, float)


def _record_text(record: dict[str, object], task: Task, place: str) -> Text:
    forms = record_forms(task)
    for first, second in forms:
        keys = [*first, *filter(None, [second])]
        if all(key in record and _is_cell(record[key]) for key in keys):
            text = "\n".join(filter(None, (cell_text(record[key]) for key in first)))
            return text if second is None else (text, cell_text(record[second]))
    wanted = [*forms[0][0], *filter(None, forms[0][1:])]
    raise Refusal(422, f"{place} needs a text, or null, under each of: {listing(wanted)}.")


def _text(given: object, task: Task, place: str) -> Text:
    if isinstance(given, dict):
        if not _is_cell(given.get("id")):
            raise Refusal(422, f"The id of {place} must be a string, a number or null.")
        return _record_text(given, task, place)
    if isinstance(given, str) and not task.has_pairs:
        return cell_text(given)
    if task.has_pairs and isinstance(given, list) and list(map(type, given)) == [str, str]:
        return cell_text(given[0]), cell_text(given[1])
    wanted = (
        "a list of two strings, since this model reads pairs," if task.has_pairs else "a string"
    )
    raise Refusal(422, f"{place} must be {wanted} or a record.")


def read_query(body: bytes, task: Task, most: int, option: str) -> Query:
    """`option` is the one key that the body may have besides `inputs`."""
    try:
        content = DECODER.decode(body.decode("utf-8-sig"))
    except RecursionError:
        raise Refusal(400, "The body is nested too deeply.") from None
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(content, dict) or "inputs" not in content:
        raise Refusal(422, 'The body must be an object with "inputs", as in {"inputs": "A text"}.')
    if unknown := content.keys() - {"inputs", option}:
        raise Refusal(422, f"The body may have only inputs and {option}, not {listing(unknown)}.")
    inputs = content["inputs"]
    if not isinstance(inputs, list):
        texts, inputs = [_text(inputs, task, "inputs")], [inputs]
    elif len(inputs) > most:
        raise Refusal(422, f"inputs has {len(inputs):,} entries, and the limit is {most:,}.")
    else:
        texts = [_text(given, task, f"inputs[{index}]") for index, given in enumerate(inputs)]
    ids = [given.get("id", NO_ID) if isinstance(given, dict) else NO_ID for given in inputs]
    return Query(texts, ids, content.get(option))


def top_k_of(query: Query) -> int | None:
    value = query.option
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 1 or value % 1:
        raise Refusal(422, "top_k must be a whole number, 1 or more.")
    return int(value)


def label_of(query: Query, task: Task) -> str | None:
    if query.option is not None and query.option not in task.labels:
        raise Refusal(422, f"label must be one of: {listing(task.labels)}.")
    return None if query.option is None else str(query.option)

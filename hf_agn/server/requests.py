"""Reading a request's JSON. `openapi.py` describes what is accepted here."""

import json
import math
from typing import NamedTuple, NoReturn

from hf_agn.data.texts import read_raw, read_record
from hf_agn.errors import InputError, listing
from hf_agn.server.refusals import Refusal
from hf_agn.task import Task, Text

NO_ID = object()


class Query(NamedTuple):
    texts: list[Text]
    ids: list[object]  # `NO_ID` for an input without one
    option: object
    missing: list[str]  # the model's columns that some record lacks


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _finite(written: str) -> float:
    if math.isinf(number := float(written)):
        raise ValueError("a number is too large")
    return number


DECODER = json.JSONDecoder(parse_constant=_no_constant, parse_float=_finite)


def _record_text(record: dict[str, object], task: Task, place: str, missing: set[str]) -> Text:
    if type(record.get("id")) not in (str, int, float, type(None)):
        raise Refusal(422, f"The id of {place} must be a string, a number or null.")
    text, columns = read_record(record, task.columns, place)
    missing.update(columns.missing)
    return text


def _text(given: object, task: Task, place: str, missing: set[str]) -> Text:
    """Return one input's text, and add to `missing` the model's columns that it lacks."""
    if isinstance(given, dict):
        return _record_text(given, task, place, missing)
    if isinstance(given, str) and not task.has_pairs:
        return read_raw(given, task.columns, place)
    if task.has_pairs and isinstance(given, list) and list(map(type, given)) == [str, str]:
        return read_raw(given[0], task.columns, place), read_raw(given[1], task.columns, place)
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
    if isinstance(inputs, list) and len(inputs) > most:
        raise Refusal(422, f"inputs has {len(inputs):,} entries, and the limit is {most:,}.")
    place = "inputs[{}]" if isinstance(inputs, list) else "inputs"
    inputs = inputs if isinstance(inputs, list) else [inputs]
    missing: set[str] = set()
    try:
        texts = [_text(given, task, place.format(n), missing) for n, given in enumerate(inputs)]
    except InputError as error:
        raise Refusal(422, str(error)) from None
    ids = [given.get("id", NO_ID) if isinstance(given, dict) else NO_ID for given in inputs]
    return Query(texts, ids, content.get(option), sorted(missing))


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

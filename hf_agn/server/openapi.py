"""The OpenAPI description of a server. It names the columns and labels of the model in hand."""

from collections.abc import Sequence

from hf_agn import __version__, limits
from hf_agn.data.texts import TEXT, TEXT_PAIR
from hf_agn.task import Task

Schema = dict[str, object]

STRING: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
INTEGER: Schema = {"type": "integer"}
BOOLEAN: Schema = {"type": "boolean"}
ID: Schema = {"type": ["string", "number", "null"]}
CELL: Schema = {"type": ["string", "number", "boolean", "null"]}
REFUSALS = {
    "401": "The API key is missing or wrong.",
    "403": "The request came from a page of another origin.",
    "421": "The Host header names another server.",
}
BODY_REFUSALS = {
    "400": "The body is not JSON.",
    "408": "The body took too long to arrive.",
    "413": "The body is too large.",
    "415": "The Content-Type is not JSON.",
    "422": "The body does not fit this model, or has too many inputs.",
    "500": "The model failed on these inputs.",
    "503": "The server is overloaded. Retry-After says when to try again.",
}


def _list(items: Schema, **more: object) -> Schema:
    return {"type": "array", "items": items, **more}


def _object(required: Schema, optional: Schema | None = None, is_closed: bool = False) -> Schema:
    return {
        "type": "object",
        "properties": (optional or {}) | required,
        "required": list(required),
        "additionalProperties": not is_closed,
    }


def _text_keys(own: Sequence[str], stand_in: str) -> Schema:
    """A record has all of these columns, or else some of them or `stand_in`, which is then read."""
    any_key = [{"required": [name]} for name in dict.fromkeys([*own, stand_in])]
    partial = {"properties": {stand_in: CELL}, "anyOf": any_key}
    return {"anyOf": [{"required": list(own)}, partial]}


def _record(task: Task) -> Schema:
    first = task.columns.text or (TEXT,)
    second = () if task.columns.pair is None else (task.columns.pair,)
    needed = [_text_keys(first, TEXT)]
    if second:
        needed.append(_text_keys(second, TEXT_PAIR))
    cells: Schema = dict.fromkeys([*first, *second], CELL)
    return _object({}, cells | {"id": ID}) | {"allOf": needed}


def _body(task: Task, most: int, option: Schema) -> Schema:
    record = _record(task)
    pair = _list(STRING, minItems=2, maxItems=2)
    several = _list({"anyOf": [pair if task.has_pairs else STRING, record]}, maxItems=most)
    forms = [record, several] if task.has_pairs else [STRING, record, several]
    schema = _object({"inputs": {"anyOf": forms}}, option, is_closed=True)
    return {"required": True, "content": {"application/json": {"schema": schema}}}


def _prediction(task: Task) -> Schema:
    label: Schema = {"type": "string", "enum": list(task.labels)}
    kinds: Schema = {
        "label": label,
        "score": NUMBER,
        "labels": _list(label),
        "scores": _list(NUMBER),
        "unsure": BOOLEAN,
        "parent": {"type": ["string", "null"]},
        "familiarity": {"type": ["number", "null"]},
    }
    optional: Schema = {"id": ID, "top": _list(_object({"label": label, "score": NUMBER}))}
    return _object({key: kinds[key] for key in task.prediction_keys(None)}, optional, True)


def _explanation() -> Schema:
    word = _object(
        {"word": STRING, "start": INTEGER, "end": INTEGER, "contribution": NUMBER},
        {"part": INTEGER},
    )
    required: Schema = {"text": STRING, "label": STRING, "score": NUMBER, "words": _list(word)}
    return _object(required, {"id": ID, "text_pair": STRING, "labels": _list(STRING)})


def _info() -> Schema:
    return _object(
        {
            "model": STRING,
            "version": STRING,
            "labels": _list(STRING),
            "multi_label": BOOLEAN,
            "text_columns": _list(STRING),
            "text_pair_column": {"type": ["string", "null"]},
            "policy": {"type": ["object", "null"]},
            "loads": INTEGER,
            "limits": {"type": "object", "additionalProperties": INTEGER},
        }
    )


def _operation(
    summary: str, answer: Schema, media: str = "application/json", **more: object
) -> Schema:
    refusal = {"application/json": {"schema": _object({"detail": STRING})}}
    refusals = REFUSALS | (BODY_REFUSALS if "requestBody" in more else {})
    responses = {"200": {"description": summary, "content": {media: {"schema": answer}}}}
    responses |= {
        status: {"description": why, "content": refusal} for status, why in refusals.items()
    }
    return {"summary": summary, "responses": responses, **more}


def describe(task: Task, needs_key: bool) -> Schema:
    top_k: Schema = {"top_k": {"type": ["integer", "null"], "minimum": 1}}
    label: Schema = {"label": {"enum": [*task.labels, None]}}
    predict = _operation(
        "An answer for each input, in order.",
        _list(_prediction(task)),
        requestBody=_body(task, limits.REQUEST_TEXTS.size, top_k),
    )
    explain = _operation(
        "Each word's part in the answer to each input.",
        _list(_explanation()),
        requestBody=_body(task, limits.EXPLAINED_TEXTS.size, label),
    )
    health = _operation("The server is up.", _object({"status": STRING}), security=[])
    return {
        "openapi": "3.1.0",
        "info": {"title": "hf-agn", "version": __version__},
        "paths": {
            "/predict": {"post": predict},
            "/explain": {"post": explain},
            "/health": {"get": health},
            "/info": {"get": _operation("The model's labels, columns and policy.", _info())},
            "/metrics": {"get": _operation("Metrics for Prometheus.", STRING, "text/plain")},
            "/": {"get": _operation("A page to try the model.", STRING, "text/html", security=[])},
        },
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}] if needs_key else [],
    }

"""A server's OpenAPI document, made from its request models and the types of its replies."""

from collections.abc import Collection
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model

from hf_agn import __version__
from hf_agn.results import Explanation, Prediction, PyramidView, RankedLabel, Word
from hf_agn.server.requests import ID, RequestModels

JSON = "application/json"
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


class Info(BaseModel):
    """The served model, and the server's limits."""

    model: str
    version: str
    labels: list[str]
    multi_label: bool
    label_order: list[str] | None
    text_columns: list[str]
    text_pair_column: str | None
    feature_columns: list[str]
    policy: dict[str, Any] | None
    loads: int
    limits: dict[str, int]


def _result_model(
    result: Any, required: Collection[str] = (), without: Collection[str] = (), **types: Any
) -> Any:
    """Return a pydantic model of a TypedDict. Before Python 3.12, `TypeAdapter` refuses those.

    Args:
        result: A TypedDict of `hf_agn.results`.
        required: Keys that it leaves optional, but that this server always sends.
        without: Keys that this server never sends.
        types: The types of added keys, and of those that are narrower here or hold a TypedDict.
    """
    always = {*result.__required_keys__, *required}
    fields: dict[str, Any] = {
        # Unlike a default, a factory makes a key optional and puts no value in the schema.
        key: (hint, Field() if key in always else Field(default_factory=lambda: None))
        for key, hint in (get_type_hints(result) | types).items()
        if key not in without
    }
    return create_model(result.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def _list_of(item: Any) -> Any:
    """Return the type `list[item]`, for a type that is made at run time."""
    return list[item]


def _prediction_model(models: RequestModels) -> Any:
    """Return the type of one entry in the reply of `/predict`. With `parameters` it is a list."""
    keys = models.task.prediction_keys(None)
    ranked = create_model("ScoredLabel", label=models.label, score=float)
    return _list_of(ranked) | _result_model(
        Prediction,
        required=keys,
        without=Prediction.__annotations__.keys() - {*keys, "top"},
        id=ID,
        label=models.label,
        labels=_list_of(models.label),
        flagged=_list_of(models.label),
        top=_list_of(_result_model(RankedLabel, label=models.label)),
    )


def _explanation_model() -> Any:
    """Return the pydantic model of one entry in the reply of `/explain`."""
    word = _result_model(Word, ("word", "start", "end", "contribution"), without=["counts"])
    return _result_model(
        Explanation,
        id=ID,
        words=_list_of(word),
        answer=_result_model(RankedLabel),
        pyramid=_result_model(PyramidView),
    )


def describe(models: RequestModels, needs_key: bool) -> dict[str, Any]:
    """Return the server's OpenAPI document, with the served classifier's columns and labels.

    `models` has the pydantic models of the request bodies. `needs_key` says whether clients must
    send an API key.
    """
    types: dict[str, Any] = {
        "predict": models.predict,
        "explain": models.explain,
        "predictions": _list_of(_prediction_model(models)),
        "explanations": _list_of(_explanation_model()),
        "info": Info,
        "health": create_model("Health", status=str),
        "refusal": create_model("Refusal", detail=str),
        "text": str,
    }
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(annotation)) for name, annotation in types.items()],
        ref_template="#/components/schemas/{model}",
    )

    def content(name: str, media_type: str = JSON) -> dict[str, Any]:
        """Return the OpenAPI `content` entry of a body, given its schema's name, such as "info"."""
        return {"content": {media_type: {"schema": schemas[name, "validation"]}}}

    def get(summary: str, reply: str, media_type: str = JSON, **more: object) -> dict[str, Any]:
        """Return a path's OpenAPI entry for GET, with its 200 response and its access errors.

        `reply` names the response's schema, and `more` holds further fields of the operation.
        """
        responses = {"200": {"description": summary, **content(reply, media_type)}}
        return {"get": {"summary": summary, "responses": responses | refusals(REFUSALS), **more}}

    def post(summary: str, reply: str, body: str) -> dict[str, Any]:
        """Return a path's OpenAPI entry for POST, with its 200 response and all its errors.

        `reply` names the response's schema, and `body` the request's.
        """
        operation = get(summary, reply, requestBody={"required": True, **content(body)})["get"]
        operation["responses"] |= refusals(BODY_REFUSALS)
        return {"post": operation}

    def refusals(causes: dict[str, str]) -> dict[str, Any]:
        """Return OpenAPI error responses, from a description of each HTTP status code."""
        return {code: {"description": why, **content("refusal")} for code, why in causes.items()}

    return {
        "openapi": "3.1.0",
        "info": {"title": "hf-agn", "version": __version__},
        "paths": {
            "/predict": post("An answer for each input, in order.", "predictions", "predict"),
            "/explain": post("Each word's part in each answer.", "explanations", "explain"),
            "/health": get("The server is up.", "health", security=[]),
            "/info": get("The model's labels, columns and policy.", "info"),
            "/metrics": get("Metrics for Prometheus.", "text", "text/plain"),
            "/": get("A page to try the model.", "text", "text/html", security=[]),
        },
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}] if needs_key else [],
    }

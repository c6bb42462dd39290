"""The bodies of requests, as pydantic models that both validate them and give their schema."""

import json
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, NoReturn, Union

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    Tag,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic_core.core_schema import custom_error_schema

from hf_agn import limits
from hf_agn.data.texts import TEXT, TEXT_PAIR, read_raw, read_record
from hf_agn.errors import InputError, listing
from hf_agn.server.refusals import Refusal
from hf_agn.task import Task, Text

NO_ID = object()


def _must_be(annotation: Any, wanted: str) -> Any:
    """Return the type `annotation`, with one message in place of pydantic's validation errors.

    With `wanted="a text"`, any invalid value gives "must be a text".
    """
    message = f"must be {wanted}"
    return Annotated[
        annotation,
        GetPydanticSchema(
            lambda source, handler: custom_error_schema(
                handler(source), "must_be", custom_error_message=message
            )
        ),
    ]


def _union_by_type(members: dict[type, Any], wanted: str) -> Any:
    """Return a pydantic union type that picks its member by the value's Python type.

    `members` maps a type such as `list` to the annotation that validates such values. A value of
    any other type gives the error "must be " followed by `wanted`.
    """
    tagged = tuple(Annotated[member, Tag(key.__name__)] for key, member in members.items())
    discriminator = Discriminator(
        lambda value: type(value).__name__,
        custom_error_type="must_be",
        custom_error_message=f"must be {wanted}",
    )
    union: Any = Union
    return Annotated[union[tagged], discriminator]


def _whole_float_as_int(value: object) -> object:
    """Turn a float such as 2.0 into an integer, and leave any other value."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _few_keys(value: object) -> object:
    """Refuse an object with many keys at once, where pydantic would build an error for each."""
    if isinstance(value, dict) and len(value) > 2:
        raise ValueError("too many keys")
    return value


ID = _must_be(StrictStr | StrictInt | StrictFloat | None, "a string, a number or null")
SCALAR = StrictStr | StrictInt | StrictFloat | StrictBool | None
CELL = _must_be(SCALAR, "a text")
FEATURE = _must_be(SCALAR | list[SCALAR], "a category, a number or a list of them")
PAIR = _must_be(
    Annotated[list[StrictStr], Field(min_length=2, max_length=2)], "a list of two strings"
)
TOP_K = _must_be(
    Annotated[StrictInt, Field(ge=1), BeforeValidator(_whole_float_as_int)] | None,
    "a whole number, 1 or more",
)


def _required_columns(columns: Sequence[str], fallback: str) -> dict[str, Any]:
    """Return a JSON schema that requires a record to have a key from which its text can be read.

    That is at least one of the model's text `columns`, or the generic key `fallback`, such as
    "text". Unless all the columns are there, any value under `fallback` must be a scalar.
    """
    any_key = [{"required": [name]} for name in dict.fromkeys([*columns, fallback])]
    some = {"properties": {fallback: TypeAdapter(CELL).json_schema()}, "anyOf": any_key}
    return {"anyOf": [{"required": list(columns)}, some]}


def _record_model(task: Task) -> type[BaseModel]:
    """Return the pydantic model of one record in a request.

    It validates the classifier's columns and an optional `id`, and ignores other keys.
    """
    columns = list(task.columns.text or [TEXT])
    rules: list[Any] = [_required_columns(columns, TEXT)]
    if task.columns.pair is not None:
        columns.append(task.columns.pair)
        rules.append(_required_columns([task.columns.pair], TEXT_PAIR))
    types = dict.fromkeys(task.columns.feature_names, FEATURE)
    types |= dict.fromkeys(columns, CELL) | {"id": ID}
    # A column may have a name that a field cannot, so each is an alias.
    fields: dict[str, Any] = {
        f"field_{number}": (annotation, Field(None, alias=name))
        for number, (name, annotation) in enumerate(types.items())
    }
    config = ConfigDict(json_schema_extra={"allOf": rules})
    return create_model("Record", __config__=config, **fields)


def _body_model(
    name: str, task: Task, record: type[BaseModel], max_inputs: int, **options: Any
) -> type[BaseModel]:
    """Return the pydantic model of a request's body: `inputs`, and some optional keys.

    Args:
        name: The model's name in the schema.
        task: The served model's task.
        record: The model of one record.
        max_inputs: The longest list that `inputs` may be.
        options: The type of each optional key besides `inputs`.
    """
    single: dict[type, Any]
    if task.has_pairs:
        single = {dict: record}
        wanted = "a record or a list of two strings, since this model reads pairs"
        item = _union_by_type({list: PAIR, **single}, wanted)
    else:
        single = {str: StrictStr, dict: record}
        wanted = "a string or a record"
        item = _union_by_type(single, wanted)
    several = Annotated[list[item], Field(max_length=max_inputs)]  # type: ignore[valid-type]
    fields: dict[str, Any] = {"inputs": _union_by_type({**single, list: several}, wanted)}
    fields |= {key: (annotation, None) for key, annotation in options.items()}
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


class RequestModels:
    """The models of the bodies for one task. They take milliseconds to build, so keep them."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.label: Any = Literal[tuple(task.labels)]
        record = _record_model(task)
        function = "softmax" if task.kind.is_exclusive else "sigmoid"
        own_function: Any = Literal[function]
        parameters = create_model(
            "Parameters",
            __config__=ConfigDict(extra="forbid"),
            top_k=(TOP_K, None),
            function_to_apply=(own_function | None, None),
        )
        wanted = f'an object with only a top_k of 1 or more, and function_to_apply "{function}"'
        self.predict = _body_model(
            "PredictRequest",
            task,
            record,
            limits.REQUEST_TEXTS.size,
            top_k=TOP_K,
            parameters=_must_be(Annotated[parameters | None, BeforeValidator(_few_keys)], wanted),
        )
        label = _must_be(self.label | None, f"one of: {listing(task.labels)}")
        self.explain = _body_model(
            "ExplainRequest", task, record, limits.EXPLAINED_TEXTS.size, label=label
        )


class Query(NamedTuple):
    """A valid request, with its inputs read as texts."""

    texts: list[Text]
    ids: list[object]  # `NO_ID` for an input without one
    missing: list[str]  # the model's columns that some record lacks
    top_k: int | None
    label: str | None
    is_ranked: bool  # whether it has `parameters`, and so expects Hugging Face's schema


def _refuse_constant(name: str) -> NoReturn:
    """Raise a `ValueError` for `NaN` or `Infinity`, which Python parses though JSON has neither."""
    raise ValueError(f"{name} is not a JSON value")


def _finite_float(written: str) -> float:
    """Parse a JSON number, and refuse one that is too large for a float."""
    if math.isinf(number := float(written)):
        raise ValueError("a number is too large")
    return number


# Pydantic's own parser refuses the lone surrogate that a text cut inside an emoji ends with.
DECODER = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=_finite_float)


def _decode(body: bytes) -> object:
    """Parse a body as JSON, or refuse it with status 400."""
    try:
        return DECODER.decode(body.decode("utf-8-sig"))
    except RecursionError:
        raise Refusal(400, "The body is nested too deeply.") from None
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON in UTF-8: {error}.") from None


def _first_problem(error: ValidationError) -> str:
    """Describe a request's first validation error, as in "inputs[2] must be a string or a record."

    The value at fault is never quoted.
    """
    found = error.errors()[0]
    key, *path = found["loc"]
    steps = path[1::2]  # A union's tag comes before each index or column.
    place = str(key) + "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in steps)
    if found["type"] == "too_long":
        limit = found["ctx"]["max_length"]
        return f"{place} has {len(found['input']):,} entries, and the limit is {limit:,}."
    return f"{place} {found['msg']}."


def _read_input(given: Any, task: Task, place: str, missing: set[str]) -> Text:
    """Return the text or pair that the model reads for a request's string, pair or record.

    Training columns that a record lacks are added to `missing`. `place` names the input in errors.
    """
    if isinstance(given, str):
        return read_raw(given, task.columns, place)
    if isinstance(given, list):
        return read_raw(given[0], task.columns, place), read_raw(given[1], task.columns, place)
    text, columns = read_record(given, task.columns, place)
    missing.update(columns.missing)
    return text


def read_query(body: bytes, model: type[BaseModel], task: Task) -> Query:
    """Parse a request's JSON body, and return its texts, ids, missing columns and options.

    Args:
        body: The bytes that the client sent.
        model: The pydantic model that validates this endpoint's body.
        task: The served classifier's task, whose columns say how a record becomes a text.

    Raises:
        Refusal: With status 400 if the body is not JSON, or 422 if it does not fit.
    """
    content = _decode(body)
    if not isinstance(content, dict) or "inputs" not in content:
        raise Refusal(422, 'The body must be an object with "inputs", as in {"inputs": "A text"}.')
    # Pydantic would build an error for each unknown key, and a body can hold half a million.
    known = model.__pydantic_fields__
    if unknown := content.keys() - known.keys():
        raise Refusal(422, f"The body may have only {listing(known)}, not {listing(unknown)}.")
    try:
        fields = vars(model.model_validate(content))
    except ValidationError as error:
        raise Refusal(422, _first_problem(error)) from None
    # Records are read as they were sent, since other keys may stand for the model's columns.
    inputs = content["inputs"]
    place = "inputs[{}]" if isinstance(inputs, list) else "inputs"
    inputs = inputs if isinstance(inputs, list) else [inputs]
    missing: set[str] = set()
    try:
        texts = [_read_input(one, task, place.format(n), missing) for n, one in enumerate(inputs)]
    except InputError as error:
        raise Refusal(422, str(error)) from None
    ids = [given.get("id", NO_ID) if isinstance(given, dict) else NO_ID for given in inputs]
    top_k = fields.get("top_k")
    if (parameters := fields.get("parameters")) is not None:
        top_k = parameters.top_k or top_k or len(task.labels)
    return Query(texts, ids, sorted(missing), top_k, fields.get("label"), parameters is not None)

"""A tool's arguments: a flat JSON Schema out, and whatever hosts really send in."""

import re
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from chartgate.errors import CallError, did_you_mean, quoted
from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json

MAX_TEXT = 8000
MAX_ITEMS = 100


class Arguments(msgspec.Struct, kw_only=True):
    """An optional argument has an empty default and not None, since None would need `anyOf`."""


A = TypeVar("A", bound=Arguments)

ResourceType = Annotated[str, Meta(description="FHIR type, as in Observation", max_length=64)]
Format = Literal["compact", "fhir"]
Fields = Annotated[list[str], Meta(description='Only these elements, as in ["value", "component[0:5].code"]')]
PageSize = Annotated[int, Meta(ge=1, le=200)]
Params = Annotated[
    list[str],
    Meta(description='FHIR search parameters, as in ["code=4548-4", "date=ge2024", "_sort=-date"]'),
]


def invalid_argument(message: str, fix: str) -> CallError:
    return CallError("invalid_argument", message, fix)


@cache
def input_schema(shape: type[Arguments]) -> Json:
    properties, required = {}, []
    for field in msgspec.structs.fields(shape):
        schema = msgspec.json.schema(field.type)
        schema.pop("maxLength", None)
        if field.required:
            required.append(field.name)
        elif field.default not in ("", 0, msgspec.UNSET, msgspec.NODEFAULT):
            schema["default"] = field.default
        properties[field.name] = {"type": "string", **schema}
    return {"type": "object", "properties": properties, "required": required}


def parse_arguments(shape: type[A], given: Json) -> A:
    properties = input_schema(shape)["properties"]
    values = {}
    for name, value in given.items():
        if name not in properties:
            fix = f"{did_you_mean(name, properties)}The arguments are: {', '.join(properties)}."
            if "params" in properties:
                fix += ' FHIR search parameters go in params, as "name=value".'
            raise invalid_argument(f"There is no argument {quoted(name)}.", fix)
        if value is not None and value != "":
            values[name] = _coerce(name, value, properties[name])
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise invalid_argument(
            f"{str(error)[:200].replace('$.', '')}.", "See the tool's input schema."
        ) from None


def _coerce(name: str, value: Any, schema: Json) -> Any:
    if schema["type"] == "array":
        items = [part for item in _as_list(name, value) for part in _split_query(_as_text(name, item))]
        if len(items) > MAX_ITEMS:
            raise invalid_argument(f"Argument {name} has more than {MAX_ITEMS} items.", "Give fewer.")
        return items
    if schema["type"] != "string":
        return value
    text = _as_text(name, value)
    if "enum" in schema and (text := text.lower()) not in schema["enum"]:
        raise invalid_argument(
            f"Argument {name} cannot be {quoted(value)}.", f"Use: {', '.join(schema['enum'])}."
        )
    return text


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise invalid_argument(f"Argument {name} needs text.", "See the tool's input schema.")
    text = str(value).strip()
    if len(text) > MAX_TEXT or re.search(r"[\ud800-\udfff]", text):
        raise invalid_argument(
            f"Argument {name} is not Unicode text of up to {MAX_TEXT} characters.", "Shorten it."
        )
    return text


def _as_list(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            value = exact_json.loads(value)
        except ValueError:
            raise invalid_argument(f"Argument {name} is not valid JSON.", "Give a list of strings.") from None
    if isinstance(value, dict):
        # A list of values repeats the parameter.
        pairs = [(k, item) for k, v in value.items() for item in (v if isinstance(v, list) and v else [v])]
        texts = [(k, str(v).lower() if isinstance(v, bool) else v) for k, v in pairs]
        return [f"{key}={'' if item is None else _as_text(name, item)}" for key, item in texts]
    if isinstance(value, str):
        return [value] if "=" in value else value.split(",")
    return list(value) if isinstance(value, list | tuple) else [value]


def _split_query(text: str) -> list[str]:
    """`a=1&b=2` is two parameters. An ampersand that no `name=` follows is part of a value."""
    return re.split(r"&(?=[\w:.-]+=)", text.removeprefix("?"))

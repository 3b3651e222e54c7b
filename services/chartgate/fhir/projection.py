"""Choosing parts of a record by paths such as `component[0:5].code` or `note[0].text[0:2000]`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from chartgate.errors import CallError, did_you_mean, quoted
from chartgate.fhir.definitions import elements
from chartgate.fhir.exact_json import Json

MAX_STEPS = 32
_STEP = re.compile(r"(\w+)(?:\[x\])?(?:\[(\d{1,9})?(:)?(\d{1,9})?\])?", re.ASCII)
_NOTHING = object()


class Step(NamedTuple):
    name: str
    part: slice | None


Path = tuple[Step, ...]


def parse_field(field: str, resource_type: str) -> Path:
    texts = field.removeprefix(f"{resource_type}.").split(".")
    matches = [match for text in texts if (match := _STEP.fullmatch(text))]
    if len(matches) < len(texts) or len(texts) > MAX_STEPS:
        raise _invalid(field, "is not a path", "Write it like code.text, component[0] or component[0:20].")
    steps = []
    for name, first, colon, last in (match.groups() for match in matches):
        part = None
        if colon:
            part = slice(int(first or 0), int(last) if last else None)
        elif first:
            part = slice(int(first), int(first) + 1)
        steps.append(Step(name, part))
    return tuple(steps)


def check_field(field: str, resource_types: Sequence[str]) -> None:
    """Raise unless one of the types has this element, since a misspelt one would look like an absent one."""
    structures = list(resource_types)
    for step in parse_field(field, resource_types[0]):
        # Contained records have any type, and `_name` holds a primitive's extensions.
        if "Resource" in structures or step.name.startswith("_") or step.name == "resourceType":
            return
        known = [element for structure in structures for element in elements(structure).values()]
        structures = [element.type for element in known if step.name in (element.name, element.base)]
        if not structures:
            advice = did_you_mean(step.name, {element.base for element in known})
            raise _invalid(
                field, "names no element", f"{advice}fhir_capabilities(topic='schema') lists them."
            )


def _invalid(field: str, problem: str, fix: str) -> CallError:
    return CallError("invalid_argument", f"Field {quoted(field)} {problem}.", fix)


def names(key: str, name: str) -> bool:
    """Whether a JSON key is the element, or a choice of it such as `valueString` for `value`."""
    return key == name or (key.startswith(name) and key[len(name) :] in _CHOICE_TYPES)


_CHOICE_TYPES = {key.removeprefix("value") for key in elements("Extension") if key.startswith("value")}
# They change the meaning of whatever stands beside them.
_MODIFIERS = ("modifierExtension", "comparator")


def project(resource: Json, paths: Sequence[Path]) -> Json:
    """The record with only these paths, its id, and the elements that change its meaning."""
    modifiers = [e.name for e in elements(resource["resourceType"]).values() if e.modifier]
    asked = {path[0].name for path in paths}
    always = [(Step(name, None),) for name in ("resourceType", "id", *modifiers) if name not in asked]
    projected: Json = _pick(resource, [*always, *paths])
    return projected


def _pick(node: Any, paths: Sequence[Path]) -> Any:
    if () in paths:
        return node
    if type(node) is not dict:
        return _NOTHING
    picked = {}
    for key, value in node.items():
        here = [path for path in paths if names(key, path[0].name)]
        if here and (chosen := _pick_in(value, here)) is not _NOTHING:
            picked[key] = chosen
    return {key: node[key] for key in _MODIFIERS if key in node} | picked if picked else _NOTHING


def _pick_in(value: Any, paths: Sequence[Path]) -> Any:
    parts = [path[0].part or slice(None) for path in paths]
    if type(value) is str:
        pieces = dict.fromkeys(part.indices(len(value))[:2] for part in parts)
        return value if (0, len(value)) in pieces else "".join(value[start:stop] for start, stop in pieces)
    if type(value) is not list:
        return _pick(value, [path[1:] for path in paths])
    ranges = [range(len(value))[part] for part in parts]
    items = []
    for index in sorted(set().union(*ranges)):
        below = [path[1:] for path, within in zip(paths, ranges, strict=True) if index in within]
        if (item := _pick(value[index], below)) is not _NOTHING:
            items.append(item)
    return items or _NOTHING


def values_at(node: Any, path: Path) -> Iterator[Any]:
    """A list's item that has no value gives None, so that two fields of one list stay in step."""
    if not path:
        yield node
    elif type(node) is dict:
        name, part = path[0]
        for value in (value for key, value in node.items() if names(key, name)):
            value = value[part] if part and type(value) in (str, list) else value
            if name == "value" and "comparator" in node:
                value = f"{node['comparator']}{value}"  # `<4` is not 4.
            if type(value) is not list:
                yield from values_at(value, path[1:])
                continue
            found = [list(values_at(item, path[1:])) for item in value]
            if any(found):
                yield from (one[0] if len(one) == 1 else one or None for one in found)

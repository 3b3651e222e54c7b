"""Elements as policy names them: `note`, `component.value`. A choice's name covers all its types."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from chartgate.fhir.definitions import RESOURCE_TYPES, Element, elements


@cache
def defined_at(resource_type: str, path: str) -> list[Element]:
    """All that R4 defines at the path. The type `*` stands for every type."""
    structures = set(RESOURCE_TYPES) if resource_type == "*" else {resource_type} & RESOURCE_TYPES
    found: list[Element] = []
    for step in path.split("."):
        found = [e for name in structures for e in elements(name).values() if step in (e.name, e.base)]
        structures = {element.type for element in found}
    return found


def without_choice_types(structure: str, steps: Sequence[str]) -> str:
    """`component.valueQuantity` as `component.value`."""
    bases = []
    for step in steps:
        element = elements(structure).get(step)
        bases.append(element.base if element else step)
        structure = element.type if element else ""
    return ".".join(bases)


def places(
    node: Any, structure: str, steps: Sequence[str], trail: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The element wherever it occurs, `_element` twins too, as ((way to its parent, key), value)."""
    if type(node) is list:
        for index, item in enumerate(node):
            yield from places(item, structure, steps, (trail, index))
    elif type(node) is dict:
        known = elements(structure)
        for key, value in node.items():
            if not _is_named(name := key.removeprefix("_"), steps[0], known):
                continue
            if len(steps) == 1:
                yield (trail, key), value
            else:
                yield from places(value, known[name].type if name in known else "", steps[1:], (trail, key))


def _is_named(name: str, step: str, known: dict[str, Element]) -> bool:
    if name in known:
        return step in (name, known[name].base)
    # Servers also send choices of types that R4 does not list, such as valueAttachment.
    return name == step or (step not in known and name.startswith(step) and name[len(step)].isupper())

"""Turns the notation of layouts.py into functions, with the datatypes taken from the R4 definitions."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from chartgate.clinical import values
from chartgate.clinical.layouts import BACKBONES
from chartgate.clinical.values import Show, each, join
from chartgate.fhir.definitions import Element, elements
from chartgate.fhir.elements import objects, select, texts

Path = tuple[str, ...]

_ALTERNATIVE = re.compile(r"(.*)\{([\w.]+)(#|!=|=|)(.*)\}(.*)")
_STATES = ("clinicalStatus", "verificationStatus")
_SYSTOLIC, _DIASTOLIC = "8480-6", "8462-4"


def resolve(structure: str, path: str) -> list[tuple[Path, Element]]:
    """The JSON paths that a dotted path stands for. One that R4 does not define is a KeyError."""
    first, _, rest = path.partition(".")
    found = [element for element in elements(structure).values() if first in (element.name, element.base)]
    if not found:
        raise KeyError(f"{structure} has no element {first}")
    if not rest:
        return [((element.name,), element) for element in found]
    return [((first, *keys), leaf) for keys, leaf in resolve(found[0].type, rest)]


def paths(structure: str, part: str) -> list[tuple[Path, Element]]:
    """The JSON paths of a part whose alternatives are bare paths."""
    return [found for path in part.split(" | ") if path for found in resolve(structure, path)]


def compile_cell(structure: str, cell: str, separator: str) -> Show:
    """A function that shows a record, or a nested element, as `cell` lays it out."""
    parts = [tuple(_alternatives(structure, part)) for part in cell.split("; ") if part]

    def show_cell(node: Any) -> str:
        if type(node) is not dict:
            return ""
        shown = ""
        for part in parts:
            for key, show in part:
                if key in node and (text := show(node[key])):
                    shown = shown + separator + text if shown else text
                    break
        return shown

    return show_cell


def _alternatives(structure: str, part: str) -> Iterator[tuple[str, Show]]:
    for alternative in part.split(" | "):
        match = _ALTERNATIVE.fullmatch(alternative)
        before, path, test, operand, after = match.groups() if match else ("", alternative, "", "", "")
        for keys, element in resolve(structure, path):
            show = _tested(element, test, operand, before + after)
            if len(keys) > 1:
                show = partial(_below, show, keys[1:])
            if (before or after) and test != "=":
                show = partial(_worded, before, show, after)
            yield keys[0], show


def _tested(element: Element, test: str, operand: str, words: str) -> Show:
    if test == "#":
        return lambda found: str(len(found)) if type(found) is list and found else ""
    if operand == "*":
        return lambda found: words if found else ""
    show = _show_element(element)
    if test == "=":
        return lambda found: words if show(found) == operand else ""
    if test == "!=":
        return lambda found: "" if (text := show(found)) == operand else text
    return show


def _below(show: Show, keys: Path, node: Any) -> str:
    found = select({"": node}, ("", *keys))
    return join(", ", dict.fromkeys(map(show, found)))


def _worded(before: str, show: Show, after: str, found: Any) -> str:
    text = show(found)
    return text and before + text + after


def _show_element(element: Element) -> Show:
    if element.type == "HumanName":
        return values.show_names
    if element.type == "Observation.component":
        return _show_components
    if element.type == "QuestionnaireResponse.item":
        return _show_answers
    if element.name == "dose":
        return values.show_dose
    if element.type == "Dosage":
        return partial(each, values.show_dosage, separator="; ")
    show = values.show_state if element.name in _STATES else _show_type(element.type)
    return partial(each, show) if element.repeats else show


@cache
def _show_type(kind: str) -> Show:
    if kind in BACKBONES:
        return compile_cell(kind, BACKBONES[kind], " ")
    if kind == "Observation.referenceRange":
        return _show_reference_range
    return values.show_primitive if kind[0].islower() else values.SHOW_BY_TYPE[kind]


def _show_reference_range(node: Any) -> str:
    bounds = values.show_range(node) or join(" ", texts(node, "text"))
    # A range may be for treatment rather than health, or for some people only.
    kinds = [kind for kind in objects(node, "type") if values.code_of(kind) != "normal"]
    scope = [*map(values.show_concept, kinds + objects(node, "appliesTo"))]
    scope += [f"age {age}" for age in map(values.show_range, objects(node, "age")) if age]
    return f"{bounds} ({join(', ', scope)})" if bounds and any(scope) else bounds


def _show_components(components: Any) -> str:
    """Blood pressure as `120/80 mmHg`, and every other component by name."""
    listed = components if type(components) is list else [components]
    # One with a flag or a range of its own is shown by name, to keep these beside it.
    plain = {
        coding["code"]: component
        for component in listed
        if type(component) is dict and "interpretation" not in component and "referenceRange" not in component
        for coding in values.codings_of(component.get("code"))
        if type(coding) is dict and coding.get("code") in (_SYSTOLIC, _DIASTOLIC)
    }
    systolic, diastolic = plain.get(_SYSTOLIC, {}), plain.get(_DIASTOLIC, {})
    pressure = values.show_pair(systolic.get("valueQuantity"), "/", diastolic.get("valueQuantity"))
    if pressure:
        listed = [other for other in listed if other is not systolic and other is not diastolic]
    return join("; ", (pressure, *map(_show_type("Observation.component"), listed)))


def _show_answers(items: Any) -> str:
    """Each answered question, however deep it is nested."""
    shown = []
    waiting = objects({"": items}, "")[::-1]
    while waiting:
        item = waiting.pop()
        if answer := each(_show_type("QuestionnaireResponse.item.answer"), item.get("answer")):
            shown.append(join(": ", [*(texts(item, "text") or texts(item, "linkId")), answer]))
        waiting += (objects(item, "answer", "item") + objects(item, "item"))[::-1]
    return "; ".join(shown)

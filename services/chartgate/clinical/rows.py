"""A record as one compact row: what it is, when, its value, and whatever changes its meaning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from chartgate.clinical import drugs
from chartgate.clinical.cells import Path, compile_cell, paths
from chartgate.clinical.layouts import COMMON_STATUS, LAYOUTS, Layout
from chartgate.clinical.values import Show, code_of, join, show_number, show_time, words_of
from chartgate.fhir.definitions import elements
from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json

__all__ = ["COLUMNS", "concepts_of", "name_of", "row", "show_number", "status_of", "time_of", "value_of"]

COLUMNS = ("id", "time", "name", "code", "value", "status")
LONGEST_CELL = 300

TIME_TYPES = ("date", "dateTime", "instant", "Period", "Timing")
_NAMED_MODIFIERS = 3
_LAST_NUMBER = re.compile(r"(?:[\d.,:;/<>=≈+\- ]|(?<=\d)[eE])+\Z")


@dataclass(frozen=True, slots=True)
class _Reader:
    name: Show
    value: Show
    status: Show
    marks: tuple[Show, ...]
    times: tuple[Path, ...]
    concepts: tuple[tuple[Path, str], ...]
    is_drug: bool


@cache
def _compile(resource_type: str) -> _Reader:
    layout = LAYOUTS.get(resource_type, Layout(""))
    known = elements(resource_type)
    marks = [mark for mark in COMMON_STATUS if re.sub(r".*\{(\w+).*", r"\1", mark) in known]
    marks += layout.status.split("; ")
    return _Reader(
        name=compile_cell(resource_type, layout.name, ""),
        value=compile_cell(resource_type, layout.value, "; "),
        status=compile_cell(resource_type, "; ".join(marks), ", "),
        marks=tuple(compile_cell(resource_type, mark, "") for mark in marks),
        times=tuple(keys for keys, leaf in paths(resource_type, layout.time) if leaf.type in TIME_TYPES),
        concepts=tuple(
            (keys, leaf.type)
            for keys, leaf in paths(resource_type, layout.name)
            if leaf.type in ("CodeableConcept", "Coding")
        ),
        is_drug=resource_type.startswith("Medication"),
    )


def _reader(resource: Json) -> _Reader:
    kind = resource.get("resourceType")
    return _compile(kind if type(kind) is str and kind in LAYOUTS else "")


def row(resource: Json, medications: Sequence[Json] = (), modifiers: Sequence[str] = ()) -> list[str | None]:
    """The cells of COLUMNS, for a record of any shape.

    `medications` is the Medication that the record refers to, then the Medications of its ingredients.
    `modifiers` holds the URLs of the modifier extensions anywhere in the record.
    """
    reader = _reader(resource)
    if reader.is_drug:
        name, code = drugs.drug_name(resource, medications), drugs.drug_code(resource, medications)
    else:
        concepts = _concepts(reader, resource)
        name, code = reader.name(resource), code_of(concepts[0]) if concepts else ""
    id_ = resource.get("id")
    cells = (
        id_ if type(id_) is str else show_number(id_),
        show_time(first_time(resource, reader.times)),
        name,
        code,
        reader.value(resource),
        _status(reader, resource, medications, modifiers),
    )
    return [(cell or None) if len(cell) <= LONGEST_CELL else _cut(cell, LONGEST_CELL) for cell in cells]


def name_of(resource: Json, medications: Sequence[Json] = ()) -> str | None:
    reader = _reader(resource)
    return drugs.drug_name(resource, medications) if reader.is_drug else reader.name(resource) or None


def concepts_of(resource: Json, medications: Sequence[Json] = ()) -> list[Json]:
    """The CodeableConcepts that say what the record is, the main one first."""
    reader = _reader(resource)
    return drugs.drug_concepts(resource, medications) if reader.is_drug else _concepts(reader, resource)


def time_of(resource: Json) -> str | Json | None:
    """When it happened, or else when it was recorded: a date, Period or Timing, as `span_of` takes it."""
    return first_time(resource, _reader(resource).times)


def value_of(resource: Json) -> str | None:
    return _reader(resource).value(resource) or None


def status_of(resource: Json, medications: Sequence[Json] = (), modifiers: Sequence[str] = ()) -> str | None:
    return _status(_reader(resource), resource, medications, modifiers) or None


def _concepts(reader: _Reader, resource: Json) -> list[Json]:
    for keys, kind in reader.concepts:
        if len(keys) == 1 and type(only := resource.get(keys[0])) is dict and kind != "Coding":
            return [only]
        if found := objects(resource, *keys):
            concepts = [{"coding": [coding]} for coding in found] if kind == "Coding" else found
            # A concept with no words is usually a profile's fixed category.
            return sorted(concepts, key=lambda concept: not words_of(concept))
    return []


def first_time(resource: Json, places: Sequence[Path]) -> str | Json | None:
    for keys in places:
        if keys[0] in resource:
            if len(keys) == 1 and type(date := resource[keys[0]]) is str and date:
                return date
            candidates: list[str | Json] = select(resource, keys)
            if found := next(filter(show_time, candidates), None):
                return found
    return None


def _status(reader: _Reader, resource: Json, medications: Sequence[Json], modifiers: Sequence[str]) -> str:
    whole = reader.status(resource)
    outside: Sequence[str] = ()
    if modifiers or medications or "modifierExtension" in resource:
        outside = _outside_marks(resource, medications, modifiers)
        whole = join(", ", (whole, *outside))
    if len(whole) <= LONGEST_CELL:
        return whole
    # Every mark keeps its share of the cell, so that a long one cannot push out another.
    marks = [*filter(None, (show(resource) for show in reader.marks)), *outside]
    share = LONGEST_CELL // len(marks) - len(", ")
    return ", ".join(mark if len(mark) <= share else _cut(mark, share) for mark in marks)


def _outside_marks(resource: Json, medications: Sequence[Json], modifiers: Sequence[str]) -> list[str]:
    marks = []
    if any(medication.get("status") == "entered-in-error" for medication in medications):
        marks.append("drug entered-in-error")
    if modifiers or resource.get("modifierExtension"):
        urls = dict.fromkeys([*texts(resource, "modifierExtension", "url"), *modifiers])
        names = [url.rstrip("/").rpartition("/")[2] for url in urls]
        more = f" +{len(names) - _NAMED_MODIFIERS}" if len(names) > _NAMED_MODIFIERS else ""
        marks.append(f"MODIFIED by extension {' '.join(names[:_NAMED_MODIFIERS])}".rstrip() + more)
    return marks


def _cut(text: str, longest: int) -> str:
    """End at a word, and drop a last number with its comparator: its digits or its unit may be missing."""
    kept = text[: longest - 1]
    if (space := text.rfind(" ", 0, longest)) > longest // 2:
        kept = text[:space]
    return _LAST_NUMBER.sub("", kept) + "…"

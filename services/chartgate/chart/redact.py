"""A new record without the parts that must go, and the list of what went."""

from collections.abc import Iterable
from typing import Any

from chartgate.chart.survey import Trail
from chartgate.fhir.exact_json import Json

UNLISTED = "unlisted"
_EMPTIED = "emptied"


def redact(resource: Json, removals: Iterable[tuple[str, Trail]]) -> tuple[Json, dict[str, list[str]]]:
    """Paths count list items as the original does, but for unlisted ones, which a gap would betray.

    What lies inside a removed part is not listed.
    """
    cuts: dict[Any, Any] = {}  # A tree of steps, whose leaves are causes.
    for cause, trail in removals:
        *way, last = _steps(trail)
        branch = cuts
        for step in way:
            branch = branch.setdefault(step, {})
            if type(branch) is str:
                break
        else:
            branch[last] = cause
    removed: dict[str, list[str]] = {}
    return _without(resource, cuts, "", removed), removed


def emptied(resource: Json, trails: Iterable[Trail]) -> Json:
    """A new record with empty text at these places."""
    return redact(resource, [(_EMPTIED, trail) for trail in trails])[0]


def _steps(trail: Trail) -> list[str | int]:
    return [*_steps(trail[0]), trail[1]] if trail else []


def _without(node: Any, cuts: dict[Any, Any], path: str, removed: dict[str, list[str]]) -> Any:
    kept = {}
    unlisted = 0
    for step, value in node.items() if type(node) is dict else enumerate(node):
        if (cut := cuts.get(step)) is None:
            kept[step] = value
            continue
        below = f"{path}[{step - unlisted}]" if type(step) is int else f"{path}.{step}"
        listed = sum(map(len, removed.values()))
        if cut == _EMPTIED:
            kept[step] = ""
        elif type(cut) is str:
            if cut != UNLISTED:
                removed.setdefault(cut, []).append(below[1:])
        # FHIR has no empty objects or lists.
        elif rest := _without(value, cut, below, removed):
            kept[step] = rest
        unlisted += step not in kept and listed == sum(map(len, removed.values()))
    return kept if type(node) is dict else list(kept.values())

"""The references between records, and an order in which to write them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from chartgate.fhir.exact_json import Json

# In these types and elements, `reference` is a plain URI and its parent is no Reference.
_URI_HOLDERS = {"education", "expression", "valueExpression"}


def references_in(resource: Json) -> Iterator[Json]:
    """Each Reference that names something outside the record. The caller may change it."""
    pending: list[Any] = [resource]
    while pending:
        node = pending.pop()
        if type(node) is list:
            pending += node
        elif type(node) is dict:
            pending += [child for name, child in node.items() if name not in _URI_HOLDERS]
            target = node.get("reference")
            if type(target) is str and not target.startswith("#") and "resourceType" not in node:
                yield node


def in_rounds(targets: Mapping[str, Collection[str]]) -> list[list[str]]:
    """The keys, each in a later round than its targets, but for references that close a cycle."""
    depths: dict[str, int] = {}
    entered: set[str] = set()
    # Without recursion, because a chain (each report replaces the last) may be of any length.
    stack = [(key, False) for key in reversed(list(targets))]
    while stack:
        key, targets_done = stack.pop()
        if targets_done:
            depths[key] = 1 + max((depths.get(target, -1) for target in targets[key]), default=-1)
        elif key in targets and key not in entered:
            entered.add(key)
            stack.append((key, True))
            stack += [(target, False) for target in targets[key]]
    rounds: list[list[str]] = [[] for _ in range(1 + max(depths.values(), default=-1))]
    for key in targets:
        rounds[depths[key]].append(key)
    return rounds

"""Which search parameters look only at elements that survive."""

from functools import cache

from chartgate.clinical.deidentify.table import STRUCTURE, rule_for
from chartgate.fhir.definitions import elements, search_parameters

# A parameter may also cover these, as one of a choice's types. It then matches the other types alone.
_IGNORED_CHOICES = ("SampledData", "Canonical", "Uri", "String")


@cache
def shown_parameters(resource_type: str) -> list[str]:
    """The policy's copy is in policies/chartgate/privacy/shown."""
    shown = ["_id"]
    for name, definition in search_parameters(resource_type).items():
        paths = [path for path in definition.paths if not path[-1].endswith(_IGNORED_CHOICES)]
        if paths and all(_survives(resource_type, path, definition.type) for path in paths):
            shown.append(name)
    return shown


def _survives(structure: str, path: tuple[str, ...], parameter_type: str) -> bool:
    element = elements(structure).get(path[0])
    if not (element and (rule := rule_for(structure, element))):
        return False
    if len(path) > 1:
        return rule == STRUCTURE and _survives(element.type, path[1:], parameter_type)
    # A whole address is searched by its street too.
    return parameter_type != "string" or rule in ("state", "country")

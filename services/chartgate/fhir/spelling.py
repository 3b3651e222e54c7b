"""Parameters as people and models write them. A slip would otherwise match nothing, and read as "none"."""

import re
from urllib.parse import unquote

from chartgate.errors import did_you_mean, quoted
from chartgate.fhir.definitions import SearchParameter, search_parameters
from chartgate.fhir.search import Param, invalid_param, split

_ESCAPED_PUNCTUATION = re.compile(r"%(7C|3A|2F|2B|2C|20)", re.IGNORECASE)


def as_meant(param: Param, resource_type: str) -> Param:
    """The parameter in its proper spelling where the meaning is plain; CallError where it is not."""
    known = search_parameters(resource_type)
    if param.name == "_sort" and param.modifier in ("asc", "desc"):
        return Param(
            "_sort", "", ",".join("-" * (param.modifier == "desc") + key for key in param.alternatives)
        )
    if (definition := known.get(param.name)) is None:
        return param
    if definition.type in ("token", "date", "reference") and _ESCAPED_PUNCTUATION.search(param.value):
        param = Param.of(param.key, unquote(param.value))
    values = []
    for value in param.alternatives:
        name, equals, _ = value.partition("=")
        if equals and (name.partition(":")[0] in known or name in ("_sort", "_count")):
            raise invalid_param(
                param, "has another parameter in its value", "Give each as an item of params."
            )
        if len(value) > 2 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        if param.name == "_id":
            value = value.removeprefix(f"{resource_type}/")
        if definition.type == "token" and param.modifier in ("", "not"):
            value = _token(param, value, definition)
        values.append(value)
    return param._replace(value=",".join(values))


def _token(param: Param, value: str, definition: SearchParameter) -> str:
    *system, code = split(value, "|")
    if system and system[0] and ":" not in system[0] and param.name != "telecom":
        fix = "A system is a URI, as in http://loinc.org|4548-4. The code alone works too."
        raise invalid_param(param, f"has the system {quoted(system[0])}", fix)
    if not (definition.codes and code):
        return value
    for allowed in definition.codes:
        if allowed.lower() == code.lower():
            return "|".join([*system, allowed])
    fix = f"{did_you_mean(code, definition.codes)}The codes are: {', '.join(definition.codes)}."
    raise invalid_param(param, f"cannot be {quoted(code)}", fix)

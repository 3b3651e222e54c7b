"""Search parameters as tests on a record (https://hl7.org/fhir/R4/search.html)."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from chartgate.errors import CallError, quoted
from chartgate.fhir.dates import Span, parse_date, span_of
from chartgate.fhir.definitions import RESOURCE_TYPES, SearchParameter
from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.numbers import decimal_of, parse_decimal
from chartgate.fhir.references import ServerBase, is_id
from chartgate.fhir.search import Param, invalid_param, split, split_prefix, unescape
from chartgate.fhir.words import fold

Test = Callable[[Any], bool]

_INFINITY = Decimal("Infinity")
_NAME_AND_ADDRESS_PARTS = (
    *("text", "family", "given", "prefix", "suffix"),
    *("line", "city", "district", "state", "postalCode", "country"),
)


class UnknownModifier(CallError):
    def __init__(self, param: Param) -> None:
        message = f"Parameter {quoted(param.key)} has a modifier that its type does not take."
        super().__init__("invalid_param", message, "Leave the modifier out.")


def values_of(resource: Json, definition: SearchParameter) -> list[Any]:
    return [value for path in definition.paths for value in select(resource, path)]


def compile_filter(
    param: Param, definition: SearchParameter, base: ServerBase
) -> Callable[[list[Any]], bool]:
    """A test on a record's `values_of` the parameter. Raises CallError if the parameter is malformed."""
    if param.modifier == "missing":
        if param.value.lower() not in ("true", "false"):
            raise invalid_param(param, "needs true or false", "Write it like date:missing=true.")
        return lambda values: bool(values) == (param.value.lower() == "false")
    tests = [_test(param, value, definition, base) for value in param.alternatives]
    wanted = param.modifier != "not"
    return lambda values: any(test(value) for value in values for test in tests) == wanted


def _test(param: Param, value: str, definition: SearchParameter, base: ServerBase) -> Test:
    match definition.type, param.modifier:
        case "token", "" | "not":
            return _token(param, value)
        case "token", "text":
            return _token_text(fold(unescape(value)))
        case "string", "" | "exact" | "contains":
            return _string(unescape(value), param.modifier)
        case "date", "":
            return _date(*date_bound(param, value))
        case "number" | "quantity", "":
            return _quantity(param, value)
        case "uri", "":
            return lambda found: bool(found == unescape(value))
        case "reference", "identifier":
            has_identifier = _token(param, value)
            return lambda found: any(map(has_identifier, objects(found, "identifier")))
        case "reference", modifier if not modifier or modifier in RESOURCE_TYPES:
            return _reference(unescape(value), modifier or definition.target, base)
    raise UnknownModifier(param)


def _token(param: Param, value: str) -> Test:
    *systems, code = map(unescape, split(value, "|"))
    if len(systems) > 1 or not (code or systems[0]):
        raise invalid_param(param, "is not a token", "Write code, system|code or system|.")
    system = systems[0] if systems else None

    def matches(found: Any) -> bool:
        if type(found) is not dict:
            # A bare code's system is implied by its element.
            return (str(found).lower() if type(found) is bool else found) == code
        if "coding" in found:
            return any(map(matches, objects(found, "coding")))
        if system is not None and found.get("system", "") != system:
            return False
        return not code or found.get("code", found.get("value")) == code

    return matches


def _token_text(words: str) -> Test:
    def matches(found: Any) -> bool:
        labels = texts(found, "text") + texts(found, "display") + texts(found, "coding", "display")
        return any(words in fold(label) for label in labels + texts(found, "type", "text"))

    return matches


def strings_of(found: Any) -> list[str]:
    """A string, or the parts of a name or an address."""
    if type(found) is str:
        return [found]
    return [text for part in _NAME_AND_ADDRESS_PARTS for text in texts(found, part)]


def _string(value: str, modifier: str) -> Test:
    folded = fold(value)
    if modifier == "exact":
        return lambda found: value in strings_of(found)
    if modifier == "contains":
        return lambda found: any(folded in fold(text) for text in strings_of(found))
    return lambda found: any(fold(text).startswith(folded) for text in strings_of(found))


def _reference(value: str, target: str | None, base: ServerBase) -> Test:
    wanted = base.local(f"{target}/{value}" if target and is_id(value) else value)

    def matches(found: Any) -> bool:
        literal = found.get("reference") if type(found) is dict else found
        local = base.local(literal)
        if local is None:
            # A canonical URL without a version matches every version.
            return type(literal) is str and value in (literal, literal.partition("|")[0])
        if target and not local.startswith(f"{target}/"):
            return False
        return local == wanted if wanted else local.partition("/")[2] == value

    return matches


def date_bound(param: Param, value: str) -> tuple[str, Span]:
    prefix, text = split_prefix(value)
    # A plus sign that went through URL decoding has become a space.
    span = parse_date(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:\d\d)$", r"\1+\2", text[:50]).replace("/", "-"))
    if span is None or prefix == "ap":
        raise invalid_param(
            param,
            "is not a date",
            "Write the year first, as in 2024, 2024-03-15 or ge2024-03-15T09:30:00-05:00. "
            "Prefixes: eq, ne, gt, lt, ge, le, sa, eb.",
        )
    return prefix, span


def _date(prefix: str, asked: Span) -> Test:
    def matches(found: Any) -> bool:
        if (span := span_of(found)) is None:
            return False
        # Unless both sides name a zone, each is read on its own calendar.
        if asked.zoned and span.zoned:
            return _compare(prefix, span.start, span.end, asked.start, asked.end)
        return _compare(prefix, span.wall_start, span.wall_end, asked.wall_start, asked.wall_end)

    return matches


def _compare(prefix: str, start: float, end: float, low: float, high: float) -> bool:
    match prefix:
        case "gt":
            return end > high
        case "ge":
            return end > low
        case "lt":
            return start < low
        case "le":
            return start < high
        case "sa":
            return start >= high
        case "eb":
            return end <= low
    return (low <= start and end <= high) == (prefix == "eq")


def _quantity(param: Param, value: str) -> Test:
    number, *unit_parts = map(unescape, split(value, "|"))
    prefix, digits = split_prefix(number)
    asked = parse_decimal(digits)
    if asked is None or len(unit_parts) not in (0, 2):
        raise invalid_param(param, "is not a number", "Write it like 5.4, gt5.4 or gt5.4||mg/dL.")
    system, unit = unit_parts or ("", "")
    # `7.0` stands for 6.95 up to 7.05.
    margin = Decimal(5).scaleb(int(asked.as_tuple().exponent) - 1)
    if prefix == "ap":
        margin = max(margin, abs(asked) / 10)

    def has_unit(quantity: Json) -> bool:
        if system:
            return quantity.get("system") == system and (not unit or quantity.get("code") == unit)
        return not unit or unit in (quantity.get("code"), quantity.get("unit"), quantity.get("currency"))

    def matches(found: Any) -> bool:
        quantity = found if type(found) is dict else {"value": found}
        ends = objects(quantity, "low") + objects(quantity, "high")
        if not all(map(has_unit, ends or [quantity])) or (bounds := quantity_bounds(quantity)) is None:
            return False
        low, high = bounds
        inclusive = quantity.get("comparator") not in ("<", ">")
        match prefix:
            case "gt":
                return high > asked
            case "ge":
                return high > asked or (high == asked and inclusive)
            case "lt":
                return low < asked
            case "le":
                return low < asked or (low == asked and inclusive)
            case "sa":
                return low > asked
            case "eb":
                return high < asked
        return (asked - margin <= low and high < asked + margin) == (prefix != "ne")

    return matches


def quantity_bounds(quantity: Json) -> tuple[Decimal, Decimal] | None:
    """The least and greatest value that a Quantity (with its comparator) or a Range allows."""
    if (value := decimal_of(quantity.get("value"))) is not None:
        comparator = str(quantity.get("comparator"))
        return -_INFINITY if "<" in comparator else value, _INFINITY if ">" in comparator else value
    low, high = (decimal_of(next(iter(select(quantity, (end, "value"))), None)) for end in ("low", "high"))
    if low is None and high is None:
        return None
    return -_INFINITY if low is None else low, _INFINITY if high is None else high

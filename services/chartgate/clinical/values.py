"""FHIR datatypes as short text. Each function takes any JSON, and gives "" when there is nothing to show."""

from collections.abc import Callable, Iterable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Number
from chartgate.fhir.numbers import parse_decimal

Show = Callable[[Any], str]

_MOST_DIGITS = 10
_ROUNDED = Context(prec=4, rounding=ROUND_HALF_UP)
_NUMBER_TYPES = frozenset((Number, int, Decimal, str))
_DATA_ABSENT = "http://hl7.org/fhir/StructureDefinition/data-absent-reason"
COMMON_SYSTEMS = (
    "http://loinc.org",
    "http://snomed.info/sct",
    "http://www.nlm.nih.gov/research/umls/rxnorm",
    "http://hl7.org/fhir/sid/cvx",
)
# LOINC's codes for vital signs as a whole. Epic lists one before each vital sign's own.
GROUPING_CODES = ("8716-3", "85353-1")


def join(separator: str, pieces: Iterable[str]) -> str:
    return separator.join(filter(None, pieces))


def each(show: Show, values: Any, separator: str = ", ") -> str:
    """A repeating element, or a lone value in its place."""
    if type(values) is not list:
        return show(values)
    return show(values[0]) if len(values) == 1 else join(separator, map(show, values))


def _around(before: str, text: str, after: str = "") -> str:
    return text and before + text + after


def show_number(value: Any) -> str:
    """A number as written, except that float noise is rounded and marked: `≈77.93`."""
    if type(value) not in _NUMBER_TYPES:
        return ""
    written = str(value)
    if len(written) <= _MOST_DIGITS + 1:
        return written
    digits = written.upper().partition("E")[0].replace(".", "").lstrip("+-0")
    if len(digits) <= _MOST_DIGITS or (number := parse_decimal(written)) is None:
        return written
    if number == (whole := number.to_integral_value(ROUND_HALF_UP)):
        return written
    return f"≈{whole if number.adjusted() >= _ROUNDED.prec - 1 else _ROUNDED.plus(number)!s}"


def show_primitive(value: Any) -> str:
    if type(value) is str:
        return value.strip()
    if type(value) is bool:
        return "true" if value else "false"
    return show_number(value)


def words_of(concept: Any) -> str:
    """What a CodeableConcept says in words; "" if it has only codes."""
    if type(concept) is not dict:
        return ""
    if type(text := concept.get("text")) is str and (text := text.strip()):
        return text
    of_group = ""
    for coding in codings_of(concept):
        if type(coding) is dict and type(text := coding.get("display")) is str and (text := text.strip()):
            if coding.get("code") not in GROUPING_CODES:
                return text
            of_group = text
    return of_group


def code_of(concept: Any) -> str:
    """The bare code of a CodeableConcept's main coding: the first in a common system, else the first."""
    first = of_group = ""
    for coding in codings_of(concept):
        if type(coding) is dict and type(code := coding.get("code")) is str:
            if code in GROUPING_CODES:
                of_group = code
            elif coding.get("system") in COMMON_SYSTEMS:
                return code
            else:
                first = first or code
    return first or of_group


def codings_of(concept: Any) -> list[Any]:
    codings = concept.get("coding") if type(concept) is dict else None
    return codings if type(codings) is list else [codings]


def show_concept(concept: Any) -> str:
    return words_of(concept) or code_of(concept) or show_primitive(concept) or _why_absent(concept)


def show_state(concept: Any) -> str:
    """A status concept, whose code is binding where its text is not. A numeric code says nothing."""
    codes = (code for code in texts(concept, "coding", "code") if not code.isdigit())
    return next(codes, "") or show_concept(concept)


def _why_absent(element: Any) -> str:
    for extension in objects(element, "extension"):
        if extension.get("url") == _DATA_ABSENT:
            return _around("(", show_primitive(extension.get("valueCode")), ")")
    return ""


def show_coding(coding: Any) -> str:
    return show_concept({"coding": [coding]})


def _amount(quantity: Any) -> str:
    if type(quantity) is not dict:
        return show_number(quantity)
    number = show_number(quantity.get("value"))
    return show_primitive(quantity["comparator"]) + number if number and "comparator" in quantity else number


def unit_of(quantity: Any) -> str:
    if type(quantity) is not dict:
        return ""
    unit = quantity.get("unit") or quantity.get("code") or quantity.get("currency")
    # UCUM writes "no unit" as 1, which would read as a second number.
    return unit if type(unit) is str and unit != "1" else ""


def show_quantity(quantity: Any) -> str:
    """Also Age, Duration and Money."""
    if not (amount := _amount(quantity)):
        return _why_absent(quantity)
    return f"{amount} {unit}" if (unit := unit_of(quantity)) else amount


def show_pair(first: Any, separator: str, second: Any) -> str:
    """Two quantities, with a shared unit given once; "" unless both have a value."""
    if not ((amount := _amount(first)) and _amount(second)):
        return ""
    shared = unit_of(first) == unit_of(second)
    return (amount if shared else show_quantity(first)) + separator + show_quantity(second)


def show_range(bounds: Any) -> str:
    if type(bounds) is not dict:
        return ""
    low, high = bounds.get("low"), bounds.get("high")
    if both := show_pair(low, " to ", high):
        return both
    for sign, bound in ((">=", low), ("<=", high)):
        if _amount(bound):
            return ("" if texts(bound, "comparator") else sign) + show_quantity(bound)
    return ""


def show_ratio(ratio: Any) -> str:
    if type(ratio) is not dict:
        return ""
    above, below = ratio.get("numerator"), ratio.get("denominator")
    if not (top := show_quantity(above)):
        return ""
    if unit := unit_of(below):
        return f"{top}/{unit if _amount(below) in ('', '1') else show_quantity(below)}"
    return join("/" if unit_of(above) else ":", (top, _amount(below)))


def show_period(period: Any) -> str:
    if type(period) is not dict:
        return show_primitive(period)
    start, end = show_primitive(period.get("start")), show_primitive(period.get("end"))
    return start if start == end else f"{start or '(no start)'}/{end or '(no end)'}"


def show_time(value: Any) -> str:
    """A date, a Period, or the dates in a Timing."""
    if type(value) is not dict:
        return value if type(value) is str else ""
    return (
        show_period(value)
        or join(", ", texts(value, "event"))
        or each(show_period, select(value, ("repeat", "boundsPeriod")))
    )


def _field(node: Any, key: str, show: Show = show_primitive) -> str:
    return each(show, node[key]) if type(node) is dict and key in node else ""


def _from_to(repeat: Any, key: str) -> str:
    return join("-", (_field(repeat, key), _field(repeat, key + "Max")))


def _frequency(repeat: Any) -> str:
    times, period = _from_to(repeat, "frequency"), _from_to(repeat, "period")
    if not period:
        return _around("", times, "x")
    unit = _field(repeat, "periodUnit")
    if period in ("1", "1.0"):
        return f"{times or 1}x/{unit}"
    return f"every {period} {unit}" if times in ("", "1") else f"{times}x every {period} {unit}"


def _repeat(repeat: Any) -> str:
    when = _field(repeat, "when")
    return join(
        " ",
        (
            _around("duration ", _from_to(repeat, "duration"), " " + _field(repeat, "durationUnit")),
            _field(repeat, "dayOfWeek"),
            _around("at ", _field(repeat, "timeOfDay")),
            when and _around("", _field(repeat, "offset"), " min ") + when,
            _around("", _from_to(repeat, "count"), "x in all"),
            _around("for ", _field(repeat, "boundsDuration", show_quantity)),
            _around("for ", _field(repeat, "boundsRange", show_range)),
        ),
    )


def show_schedule(timing: Any) -> str:
    """How often a Timing repeats, without its dates."""
    # The code wins: servers put 1x/d beside "every 6 hr". Some put only clock times in it.
    code, frequency = _field(timing, "code", show_concept), _field(timing, "repeat", _frequency)
    if any(map(str.isalpha, code)):
        often = code
    else:
        often = frequency or ("" if select(timing, ("repeat", "timeOfDay")) else code)
    return join(" ", (often, _field(timing, "repeat", _repeat)))


def show_timing(timing: Any) -> str:
    return join(" ", (show_schedule(timing), show_time(timing)))


def show_dose(quantity: Any) -> str:
    """A dose without a unit is labelled, so that it does not run into the frequency."""
    return _around("" if unit_of(quantity) else "dose ", show_quantity(quantity))


def _dose_and_rate(node: Any) -> str:
    dose = _field(node, "doseQuantity", show_dose) or _field(node, "doseRange", show_range)
    rate = (
        _field(node, "rateQuantity", show_quantity)
        or _field(node, "rateRatio", show_ratio)
        or _field(node, "rateRange", show_range)
    )
    return join(" ", (dose, _around("at ", rate)))


def show_dosage(dosage: Any) -> str:
    """Dose, route and frequency. Then the prescriber's words, which may hold a taper or a limit."""
    # Some servers give one dose several times: as ordered, as calculated, as given.
    dose = next(filter(None, map(_dose_and_rate, objects(dosage, "doseAndRate"))), "")
    schedule = _field(dosage, "timing", show_schedule)
    as_needed = _around("as needed for ", _field(dosage, "asNeededCodeableConcept", show_concept))
    if not as_needed and _field(dosage, "asNeededBoolean") == "true":
        as_needed = "as needed"
    limit = _around("max ", _field(dosage, "maxDosePerPeriod", show_ratio))
    until = _around("until ", join(", ", texts(dosage, "timing", "repeat", "boundsPeriod", "end")))
    coded = join(" ", (dose, _field(dosage, "route", show_concept), schedule, as_needed, limit, until))
    words = _field(dosage, "text") or _field(dosage, "patientInstruction")
    words = words or _field(dosage, "additionalInstruction", show_concept)
    if coded.lower() in words.lower():
        return words
    return coded if words.lower() in coded.lower() else f"{coded} ({words})"


def show_name(name: Any) -> str:
    parts = [*texts(name, "given"), *texts(name, "family")]
    return join(" ", parts) or _field(name, "text")


def show_names(names: Any) -> str:
    """The name that a person goes by now."""
    ranks = {"official": 0, "usual": 1, "": 2}
    listed = names if type(names) is list else [names]
    ranked = sorted(listed, key=lambda name: ranks.get(_field(name, "use"), len(ranks)))
    return next(filter(None, map(show_name, ranked)), "")


def show_attachment(attachment: Any) -> str:
    media_type = _field(attachment, "contentType").partition(";")[0]
    title = _field(attachment, "title")
    return f"{title} ({media_type})" if title and media_type else title or media_type


def show_reference(reference: Any) -> str:
    return _field(reference, "display") or _field(reference, "reference")


def show_samples(sampled: Any) -> str:
    return _around("sampled data, every ", _field(sampled, "period"), " ms")


SHOW_BY_TYPE: dict[str, Show] = {
    "Age": show_quantity,
    "Annotation": lambda note: _field(note, "text"),
    "Attachment": show_attachment,
    "CodeableConcept": show_concept,
    "Coding": show_coding,
    "Dosage": show_dosage,
    "Duration": show_quantity,
    "Money": show_quantity,
    "Period": show_period,
    "Quantity": show_quantity,
    "Range": show_range,
    "Ratio": show_ratio,
    "Reference": show_reference,
    "SampledData": show_samples,
    "Timing": show_timing,
}

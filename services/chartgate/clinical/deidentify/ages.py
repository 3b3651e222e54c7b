"""Ages over 89 are so rare that they identify people, so they are all shown as one."""

from chartgate.clinical.deidentify.vocabulary import UCUM
from chartgate.fhir.exact_json import Json
from chartgate.fhir.numbers import decimal_of

POOLED_AGE = 90
POOLED = {"value": POOLED_AGE, "comparator": ">=", "unit": "years", "system": UCUM, "code": "a"}
# The cause under which a record lists the dates that went for implying such an age.
OVER_89 = "over_89"
# LOINC and SNOMED CT codes of observations whose value is an age.
AGE_CODES = frozenset(
    ("30525-0", "21612-7", "21611-9", "29553-5", "39016-1", "63932-8", "424144002", "397669002")
)

YEAR_UNITS = frozenset(("a", "y", "yr", "yrs", "year", "years"))
_IN_A_YEAR = {
    **dict.fromkeys(("mo", "month", "months"), 12),
    **dict.fromkeys(("wk", "week", "weeks"), 52),
    **dict.fromkeys(("d", "day", "days"), 365),
    **dict.fromkeys(("h", "hour", "hours"), 365 * 24),
    **dict.fromkeys(("min", "minute", "minutes"), 365 * 24 * 60),
}


def is_pooled(age: Json) -> bool:
    """An age in a unit that is not known counts as years."""
    unit = str(age.get("code") or age.get("unit")).lower()
    value = decimal_of(age.get("value"))
    return value is not None and value >= POOLED_AGE * _IN_A_YEAR.get(unit, 1)

"""Who the patient is, with an age that claims no more than the dates support."""

from datetime import date

from chartgate.clinical.rows import name_of
from chartgate.clinical.values import join
from chartgate.fhir.dates import day_of, parse_date
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json

_LONGEST = 60
_POOLED = "90 or older, by year of birth"
# Below this, an age is given in months; below one month, in days.
_INFANT_MONTHS = 24


def demographics(patient: Json, now: str, *, pooled: bool = False) -> dict[str, str]:
    """`pooled` says that de-identification took the birth date for its age."""
    born, died = (join("", texts(patient, key)) for key in ("birthDate", "deceasedDateTime"))
    facts = {"name": name_of(patient), "gender": join("", texts(patient, "gender")), "born": born}
    if died or patient.get("deceasedBoolean") is True:
        facts |= {
            "deceased": died or "yes, date unknown",
            "age_at_death": _POOLED if pooled and died else age(born, died),
        }
    else:
        facts["age"] = _POOLED if pooled else age(born, now)
    if patient.get("active") is False:
        facts["record"] = "inactive"
    return {key: value[:_LONGEST] + "…" * (len(value) > _LONGEST) for key, value in facts.items() if value}


def age(born: str, on: str) -> str | None:
    """None if either date is unknown, or birth comes later. A partial date gives a range, or "about"."""
    if not ((birth := _days(born)) and (then := _days(on))) or birth[0] > then[1]:
        return None
    least, most = max(_months(birth[1], then[0]), 0), _months(birth[0], then[1])
    if most >= _INFANT_MONTHS:
        least, most, unit = least // 12, most // 12, "year"
    elif most:
        unit = "month"
    else:
        least, most, unit = max((then[0] - birth[1]).days, 0), (then[1] - birth[0]).days, "day"
    words = f"{most} {unit}{'s' * (most != 1)}"
    if least != most:
        return f"{least} to {words}"
    return words if birth[0] == birth[1] and then[0] == then[1] else f"about {words}"


def _days(text: str) -> tuple[date, date] | None:
    """The first and last calendar day that a date may stand for."""
    if not (span := parse_date(text)):
        return None
    return date.fromisoformat(day_of(span.wall_start)), date.fromisoformat(day_of(span.wall_end - 1e-4))


def _months(start: date, end: date) -> int:
    return (end.year - start.year) * 12 + end.month - start.month - (end.day < start.day)

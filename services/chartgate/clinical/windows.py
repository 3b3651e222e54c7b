"""`since` and `until`, as people and agents write them.

Each names a stretch of time (`2024/03`, `last year`, `90 days ago`), and both stretches are included.
Without a zone it is read on the record's own clock.
"""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date, datetime, timedelta

from chartgate.errors import CallError, quoted
from chartgate.fhir.dates import Span, parse_date

_UNITS = {
    **dict.fromkeys(("y", "yr", "year"), "year"),
    **dict.fromkeys(("mo", "month"), "month"),
    **dict.fromkeys(("w", "wk", "week"), "week"),
    **dict.fromkeys(("d", "day"), "day"),
    **dict.fromkeys(("h", "hr", "hour"), "hour"),
    **dict.fromkeys(("min", "minute"), "minute"),
}
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NAMED_DAYS = {"today": "this day", "yesterday": "last day", "tomorrow": "next day"}
_STEPS = {"this": 0, "current": 0, "last": -1, "previous": -1, "next": 1}
_CALENDAR = re.compile(rf"({'|'.join(_STEPS)}) (year|month|week|day)")
_RELATIVE = re.compile(
    rf"(-|\+|last |past |previous |next |in )? ?(\d{{1,6}} ?|(?:an?|{'|'.join(_COUNTS)}) |)"
    rf"({'|'.join(_UNITS)})s?( ago)?"
)
_HOW_TO_WRITE = "Write it like 2024, 2024-03-15, 2024-03-15T09:30:00-05:00, 90 days ago or last year."


class Window:
    """`since` and `until` hold the bounds as FHIR dates, or "". It is false when it has neither."""

    def __init__(self, since: str, until: str, now: str) -> None:
        clock = datetime.fromisoformat(now)
        self.since = _bound("since", since, clock, 0) if since else ""
        self.until = _bound("until", until, clock, 1) if until else ""
        self._low, self._high = parse_date(self.since), parse_date(self.until)
        if self._low and not self.overlaps(self._low):
            raise CallError("invalid_argument", "Argument since lies after until.", "Swap them.")

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def __str__(self) -> str:
        return " ".join(f"{w} {day}" for w, day in (("from", self.since), ("through", self.until)) if day)

    def overlaps(self, span: Span) -> bool:
        """Whether any of `span` lies inside, as in a FHIR search."""
        low, high = self._low, self._high
        return (not low or _ends(span, low)[1] > _ends(low, span)[0]) and (
            not high or _ends(span, high)[0] < _ends(high, span)[1]
        )

    def contains(self, span: Span) -> bool:
        low, high = self._low, self._high
        return (not low or _ends(span, low)[0] >= _ends(low, span)[0]) and (
            not high or _ends(span, high)[1] <= _ends(high, span)[1]
        )


def seconds_between(earlier: Span, later: Span) -> float:
    """From the start of one to the start of the other."""
    return _ends(later, earlier)[0] - _ends(earlier, later)[0]


def _ends(span: Span, other: Span) -> tuple[float, float]:
    return (span.start, span.end) if span.zoned and other.zoned else (span.wall_start, span.wall_end)


def _bound(name: str, text: str, now: datetime, side: int) -> str:
    said = " ".join(text[:80].lower().replace("_", " ").split())
    said = re.sub(rf"^(?:{name} |{('ge', 'le')[side]}(?=\d))?(?:the )?", "", said)
    readings: set[str] = set()
    with suppress(ValueError, OverflowError):
        relative = _relative(_NAMED_DAYS.get(said, said), now, side)
        readings = {each for each in ([relative] if relative else _absolute(said)) if parse_date(each)}
    if len(readings) == 1:
        return readings.pop()
    problem = f"could be {' or '.join(sorted(readings))}" if readings else "is not a date"
    raise CallError("invalid_argument", f"Argument {name}, {quoted(text)}, {problem}.", _HOW_TO_WRITE)


def _relative(said: str, now: datetime, side: int) -> str | None:
    if said == "now":
        return now.isoformat(timespec="seconds")
    if match := _CALENDAR.fullmatch(said):
        day = _shifted(now, _STEPS[match[1]], match[2]).date()
        if match[2] == "week":
            day += timedelta(days=6 * side - day.weekday())
        return day.isoformat()[: {"year": 4, "month": 7}.get(match[2], 10)]
    if not (match := _RELATIVE.fullmatch(said)):
        return None
    lead, number, unit = (match[1] or "").strip(), match[2].strip(), _UNITS[match[3]]
    ahead = lead in ("+", "next", "in")
    # A bare "90 days" can only look back as a start. As an end it could look either way.
    if (ahead and match[4]) or not (lead or match[4] or (number and side == 0)):
        return None
    count = int(number) if number.isdecimal() else _COUNTS.index(number) + 1 if number in _COUNTS else 1
    moment = _shifted(now, count if ahead else -count, unit)
    return moment.isoformat(timespec="seconds") if unit in ("hour", "minute") else moment.date().isoformat()


def _shifted(now: datetime, count: int, unit: str) -> datetime:
    if unit not in ("year", "month"):
        return now + timedelta(**{f"{unit}s": count})
    year, month = divmod(now.year * 12 + now.month - 1 + count * (12 if unit == "year" else 1), 12)
    return now.replace(year, month + 1, min(now.day, monthrange(year, month + 1)[1]))


def _absolute(said: str) -> list[str]:
    """Each FHIR date that the text might stand for. Some may not be real days."""
    if timed := re.fullmatch(r"(.*\d)[t ](\d\d?)(:\d\d.*)", said):
        # A plus sign that went through URL decoding has become a space.
        clock = re.sub(r" (?=\d\d:\d\d$)", "+", timed[3]).replace("utc", "z").replace(" ", "").upper()
        return [f"{day}T{timed[2]:0>2}{clock}" for day in _absolute(timed[1])]
    if re.fullmatch(r"\d{8}", said):
        return [date.fromisoformat(said).isoformat()]
    parts = re.split(r"[-/., ]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", said))
    years = [part for part in parts if re.fullmatch(r"\d{4}", part)]
    if len(years) != 1 or len(parts) > 3 or years[0] not in (parts[0], parts[-1]):
        return []
    rest = [part for part in parts if part != years[0]]
    named = [(p, str(i)) for p in rest for i, m in enumerate(_MONTHS, 1) if len(p) > 2 and m.startswith(p)]
    if named:
        rest.remove(named[0][0])
        orders = [[named[0][1], *rest]]
    else:
        orders = [rest] if parts[0] == years[0] else [rest, rest[::-1]]
    return ["-".join([years[0], *(part.zfill(2) for part in order)]) for order in orders]

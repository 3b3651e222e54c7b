"""FHIR dates as the ranges that they stand for."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

from chartgate.fhir.elements import select

DAY = 86_400
_EPOCH = date(1970, 1, 1)
_DATE_TIME = re.compile(
    r"(\d{4})(?:-(\d\d)(?:-(\d\d)"
    r"(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d|60)(\.\d{1,9})?\d*)?"
    r"(?:(Z)|([+-])([01]\d):?([0-5]\d))?)?)?)?",
    re.ASCII | re.IGNORECASE,
)


class Span(NamedTuple):
    """From `start` up to but not including `end`, in seconds since 1970.

    The `wall_` pair is the same range on the clock of whoever wrote it. Without a zone the two are equal.
    """

    start: float
    end: float
    wall_start: float
    wall_end: float
    zoned: bool


@lru_cache(maxsize=4096)
def parse_date(text: str) -> Span | None:
    """The range of a date, dateTime or instant; None if it is not one."""
    if not (match := _DATE_TIME.fullmatch(text)):
        return None
    year, month, day, hour, minute, second, fraction, utc, sign, zone_hours, zone_minutes = match.groups()
    try:
        first = date(int(year), int(month or 1), int(day or 1))
    except ValueError:
        return None
    start: float = (first - _EPOCH).days * DAY
    if hour:
        start += int(hour) * 3600 + int(minute) * 60 + int(second or 0) + float(fraction or 0)
        length = max(10 ** (1 - len(fraction)), 1e-3) if fraction else 1 if second else 60
    elif day:
        length = DAY
    elif month and first.month < 12:
        length = (first.replace(month=first.month + 1) - first).days * DAY
    else:
        length = ((first.replace(month=12, day=31) - first).days + 1) * DAY
    offset = int(f"{sign}1") * (int(zone_hours) * 3600 + int(zone_minutes) * 60) if sign else 0
    end = round(start + length, 6)
    return Span(start - offset, end - offset, start, end, bool(utc or sign))


def span_of(value: Any) -> Span | None:
    """The range of a date, a Period (an open side is unbounded) or the outer limits of a Timing."""
    if type(value) is str:
        return parse_date(value) if len(value) < 50 else None
    if type(value) is not dict:
        return None
    if "start" in value or "end" in value:
        first, last = span_of(value.get("start")), span_of(value.get("end"))
        if not (known := first or last):
            return None
        first = first or known._replace(start=-inf, wall_start=-inf)
        last = last or known._replace(end=inf, wall_end=inf)
        return Span(first.start, last.end, first.wall_start, last.wall_end, first.zoned and last.zoned)
    parts = select(value, ("event",)) + select(value, ("repeat", "boundsPeriod"))
    if not (spans := [span for part in parts if (span := span_of(part))]):
        return None
    starts, ends, wall_starts, wall_ends, zoned = zip(*spans, strict=True)
    return Span(min(starts), max(ends), min(wall_starts), max(wall_ends), all(zoned))


def instant_of(span: Span) -> float:
    """Where a range sorts: at its start, or at its end when only that is known."""
    return span.end if span.start == -inf else span.start


def day_of(seconds: float) -> str:
    """The calendar day of a time, held within the years that FHIR can write."""
    days = min(max(seconds // DAY, (date.min - _EPOCH).days), (date.max - _EPOCH).days)
    return (_EPOCH + timedelta(days=days)).isoformat()


def utc_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

"""The dates, numbers and words in a piece of English."""

import calendar
import re
from collections.abc import Iterator
from decimal import Decimal

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>[12]\d{3})"
_DATES = [
    re.compile(rf"(?<![\w.]){pattern}(?![\d-])", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}(?:T[\d:.]+(?:Z|[-+][\d:]+)?)?",
        rf"(?P<month>0?\d|1[0-2])[-/]{_DAY}[-/]{_YEAR}",
        rf"{_DAY}[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY}(?: of |[ -]){_MONTH},?[ -]{_YEAR}",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"{_YEAR}-(?P<month>0\d|1[0-2])",
    )
]
# Digits within a word or a unit, as in A1c, 10*3/uL and mL/min/1.73m2, are no number.
_NUMBER = re.compile(
    r"(?<![\w.{^])(?<!10\*)(?<![a-zA-Z]/)(?!10[*^]\d)((?:(?<!\S)-)?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)(?:\s?(?=([^\s,;()]+)))?"
)
_UNIT_NAMES = {
    "°c": "cel", "c": "cel", "bpm": "/min", "beats/min": "/min", "breaths/min": "/min", "lbs": "lb",
    "lb_av": "lb", "percent": "%", "kg/m²": "kg/m2",
}  # fmt: skip
_NONE = re.compile(r"\W*(none|no\b|nothing|not (on file|recorded|found))", re.IGNORECASE)
_FINAL = re.compile(r"\bANSWER[*_]*:|^\W*Answer[*_]*:", re.MULTILINE)


def final_answer(text: str) -> str | None:
    """What follows the last `ANSWER:`."""
    *before, last = _FINAL.split(text)
    return last.strip("*_ \n") if before else None


def says_none(text: str) -> bool:
    return bool(_NONE.match(text))


def take_dates(text: str) -> tuple[list[str], str]:
    """Each date as YYYY-MM-DD or YYYY-MM, and the text without them. In 03/05/2024 the month is first."""
    found = []

    def take(match: re.Match[str]) -> str:
        parts = match.groupdict()
        month = _MONTHS[parts["name"][:3].lower()] if "name" in parts else int(parts["month"])
        found.append(f"{parts['year']}-{month:02}" + (f"-{int(parts['day']):02}" if "day" in parts else ""))
        return ","

    for pattern in _DATES:
        text = pattern.sub(take, text)
    return found, text


def numbers(text: str) -> Iterator[tuple[Decimal, str]]:
    """Each number, with what follows it spelt as a unit."""
    for number, after in _NUMBER.findall(text.replace("−", "-")):
        yield Decimal(number.replace(",", "")), plain_unit(after)


def plain_unit(unit: str) -> str:
    plain = re.sub(r"[\[\]{}]", "", unit.lower().replace("µ", "u").replace("μ", "u")).rstrip(".:*")
    return _UNIT_NAMES.get(plain, plain)


def last_place(number: Decimal) -> Decimal:
    return Decimal(1).scaleb(int(number.as_tuple().exponent))


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())

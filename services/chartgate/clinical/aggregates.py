"""Counting, ordering and arithmetic on the entries of one group. Each operation gives rows of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import reduce
from typing import NamedTuple

from chartgate.clinical.rows import COLUMNS
from chartgate.clinical.values import show_number
from chartgate.clinical.windows import seconds_between
from chartgate.fhir.dates import DAY, Span, parse_date

CITED_IDS = 3
LISTED_TIES = 50

Cells = Sequence[str | None]
_EXACT = Context(prec=1000)
_QUOTIENT = Context(prec=28)
_WIDEST = 368 * DAY  # A year, in any time zone.


@dataclass(slots=True)
class Entry:
    """The little that is held of a record, or of one number in it."""

    id: str
    time: str
    instant: float | None  # Where it sorts.
    name: str
    code: str
    kinds: tuple[str, ...] = ()  # What count_distinct counts.
    cells: Cells = ()  # Its value and status, where records are shown.
    value: Decimal = Decimal(0)
    written: str = ""
    comparator: str = ""
    unit: str = ""
    true_time: str = ""  # Where `time` is de-identified. It tells ties, and is never shown.
    citation: tuple[str, ...] = ()  # For the audit.


class Row(NamedTuple):
    cells: Cells
    cited: Sequence[Entry]
    note: str = ""


class Asked(NamedTuple):
    """Positions count from 1, or back from -1. 0 stands for the operation's own default."""

    n: int
    to: int
    now: Span


class Operation(NamedTuple):
    """`run` gets entries in time order. With `on_numbers`, they are of one test and unit."""

    columns: tuple[str, ...]
    run: Callable[[list[Entry], Asked], list[Row]]
    on_numbers: bool = False
    needs_dates: bool = False
    takes_limits: bool = True  # Values such as <4.

    @property
    def shows_records(self) -> bool:
        return self.columns[0] == "id"


def _text(number: Decimal) -> str:
    return show_number(f"{number:f}" if abs(number.adjusted()) < 30 else str(number))


def _with_ids(cells: Cells, entries: Sequence[Entry], note: str = "") -> list[Row]:
    cited = entries[: -CITED_IDS - 1 : -1]
    return [Row([*cells, " ".join(dict.fromkeys(entry.id for entry in cited))], cited, note)]


def _count(entries: list[Entry], _: Asked) -> list[Row]:
    return _with_ids([str(len(entries))], entries)


def _count_distinct(entries: list[Entry], _: Asked) -> list[Row]:
    kinds = {kind for entry in entries for kind in entry.kinds}
    note = "Records with neither a name nor a code are not counted." if "" in kinds else ""
    return _with_ids([str(len(kinds - {""})), str(len(entries))], entries, note)


def _exists(entries: list[Entry], _: Asked) -> list[Row]:
    return _with_ids(["true" if entries else "false", str(len(entries))], entries)


def _total(entries: list[Entry]) -> Decimal:
    return reduce(_EXACT.add, (entry.value for entry in entries))


def _sum(entries: list[Entry], _: Asked) -> list[Row]:
    return _with_ids([_text(_total(entries)), str(len(entries))], entries)


def _mean(entries: list[Entry], _: Asked) -> list[Row]:
    return _with_ids([_text(_QUOTIENT.divide(_total(entries), len(entries))), str(len(entries))], entries)


def _size(entry: Entry) -> tuple[Decimal, int]:
    return entry.value, (">" in entry.comparator) - ("<" in entry.comparator)


def _extreme(pick: Callable[..., tuple[Decimal, int]]) -> Callable[[list[Entry], Asked], list[Row]]:
    def run(entries: list[Entry], _: Asked) -> list[Row]:
        size = pick(map(_size, entries))
        tied = [entry for entry in entries if _size(entry) == size]
        note = "Where several records share the value, time is the latest one's." if len(tied) > 1 else ""
        cells = [tied[-1].comparator + show_number(tied[-1].written), tied[-1].time, str(len(tied))]
        return _with_ids([*cells, str(len(entries))], tied, note)

    return run


def _at(entries: list[Entry], position: int) -> list[Entry]:
    """The entry at a position, then those whose dates cannot be told apart from its date."""
    if abs(position) > len(entries):
        return []
    chosen = entries[position - (position > 0)]
    return [chosen, *(entry for entry in entries if entry is not chosen and _is_tie(entry, chosen))]


def _is_tie(one: Entry, other: Entry) -> bool:
    if one.instant == other.instant:
        return True
    if one.instant is not None and other.instant is not None and abs(one.instant - other.instant) > _WIDEST:
        return False
    # A year or a day has no order against a time within it. A period has: it goes by its start.
    a, b = parse_date(one.true_time or one.time), parse_date(other.true_time or other.time)
    return bool(a and b and -(b.end - b.start) < seconds_between(a, b) < a.end - a.start)


def _change(entries: list[Entry], asked: Asked) -> list[Row]:
    before, after = _at(entries, asked.n or 1), _at(entries, asked.to or -1)
    if not (before and after) or before[0] is after[0]:
        cells = [None] * 5 + [str(len(entries))]
        return _with_ids(cells, entries, "A change needs two values, at the positions asked for.")
    a, b = before[0], after[0]
    unsure = any(tie.value != tied[0].value for tied in (before, after) for tie in tied)
    note = "Other values share a time with one that was used, so the change could differ." if unsure else ""
    change = _text(_EXACT.subtract(b.value, a.value))
    ends = [show_number(a.written), a.time, show_number(b.written), b.time]
    return _with_ids([change, *ends, str(len(entries))], [b, a], note)


def _records(entries: Sequence[Entry], more: Callable[[Entry], Cells], note: str = "") -> list[Row]:
    return [Row([e.id, e.time, e.name, e.code, *e.cells, *more(e)], [e], note) for e in entries]


def _chosen(entries: list[Entry], position: int, more: Callable[[Entry], Cells] = lambda _: ()) -> list[Row]:
    tied = _at(entries, position)
    note = f"{len(tied)} records tie in time: none can be said to come before another." * (len(tied) > 1)
    return _records(tied[:LISTED_TIES], more, note + f" {LISTED_TIES} are shown." * (len(tied) > LISTED_TIES))


def _days_and_hours(start: Span | None, end: Span | None) -> Cells:
    """Blank unless both are known to the day at least."""
    if not (start and end) or max(start.end - start.start, end.end - end.start) > DAY:
        return None, None
    seconds = Decimal(round(seconds_between(start, end)))
    return _text(_QUOTIENT.divide(seconds, DAY)), _text(_QUOTIENT.divide(seconds, 3600))


def _duration(entries: list[Entry], asked: Asked) -> list[Row]:
    def length(entry: Entry) -> Cells:
        start, _, end = entry.time.partition("/")
        return _days_and_hours(parse_date(start), parse_date(end))

    rows = _chosen(entries, asked.n, length) if asked.n else _records(entries[::-1], length)
    blank = "A blank length means that a start or an end is not on record. For time so far, use elapsed."
    return [row._replace(note=blank) if row.cells[-1] is None else row for row in rows]


def _elapsed(entries: list[Entry], asked: Asked) -> list[Row]:
    def since(entry: Entry) -> Cells:
        return _days_and_hours(parse_date(entry.time.partition("/")[0]), asked.now)

    return _chosen(entries, asked.n or -1, since)


_EXTREME = ("time", "ties", "count", "ids")
_TIMED = (*COLUMNS, "days", "hours")
_CHANGE = ("change", "from", "from_time", "to", "to_time", "count", "ids")

OPERATIONS = {
    "count": Operation(("count", "ids"), _count),
    "count_distinct": Operation(("count_distinct", "count", "ids"), _count_distinct),
    "exists": Operation(("exists", "count", "ids"), _exists),
    "first": Operation(COLUMNS, lambda entries, _: _chosen(entries, 1), needs_dates=True),
    "last": Operation(COLUMNS, lambda entries, _: _chosen(entries, -1), needs_dates=True),
    "nth": Operation(COLUMNS, lambda entries, asked: _chosen(entries, asked.n), needs_dates=True),
    "min": Operation(("min", *_EXTREME), _extreme(min), on_numbers=True),
    "max": Operation(("max", *_EXTREME), _extreme(max), on_numbers=True),
    "mean": Operation(("mean", "count", "ids"), _mean, on_numbers=True, takes_limits=False),
    "sum": Operation(("sum", "count", "ids"), _sum, on_numbers=True, takes_limits=False),
    "change": Operation(_CHANGE, _change, on_numbers=True, needs_dates=True, takes_limits=False),
    "duration": Operation(_TIMED, _duration, needs_dates=True),
    "elapsed": Operation(_TIMED, _elapsed, needs_dates=True),
}

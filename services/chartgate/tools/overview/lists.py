"""The six list tools, made from one table."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from chartgate.chart.chart import Chart
from chartgate.chart.record import Record
from chartgate.clinical.allergies import Allergies
from chartgate.clinical.categories import Category, categories_of
from chartgate.clinical.lifecycle import CURRENT, DO_NOT_PERFORM, ENDED, standing, states_of
from chartgate.clinical.measurements import VOID
from chartgate.errors import did_you_mean, quoted
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param
from chartgate.tools.arguments import Arguments, PageSize, invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.overview.gathering import (
    UNCATEGORISED_UNKNOWN,
    UNFINISHED,
    gather,
    gather_uncategorised,
    place_in_time,
)
from chartgate.tools.pages import View, deliver
from chartgate.tools.privacy import check_window
from chartgate.tools.results import nothing_found
from chartgate.tools.selection import Selection, SelectionArguments
from chartgate.tools.tool import Tool

NAMED_CATEGORIES = 8
_ALL = "all"


class Listing(NamedTuple):
    """`statuses` are those of R4's value sets, apart from entered-in-error, which every type has."""

    name: str
    description: str
    types: tuple[str, ...]
    page_size: int
    statuses: str


_VERIFIED = "confirmed unconfirmed refuted"
_RESULTED = "registered preliminary final amended corrected cancelled unknown"
LISTINGS = (
    Listing(
        "get_conditions",
        "Current problems and diagnoses; status=all for all.",
        ("Condition",),
        25,
        f"{CURRENT} {ENDED} active recurrence relapse inactive remission resolved "
        f"provisional differential {_VERIFIED}",
    ),
    Listing(
        "get_medications",
        "Current drug orders and statements; status=all for all.",
        ("MedicationRequest", "MedicationStatement"),
        25,
        f"{CURRENT} {ENDED} {DO_NOT_PERFORM} active on-hold cancelled completed stopped draft "
        "intended not-taken unknown",
    ),
    Listing(
        "get_allergies",
        "Current allergies; status=all for all.",
        ("AllergyIntolerance",),
        50,
        f"{CURRENT} {ENDED} active inactive resolved {_VERIFIED}",
    ),
    Listing(
        "get_encounters",
        "Visits, newest first. category: inpatient, emergency.",
        ("Encounter",),
        10,
        "planned arrived triaged in-progress onleave finished cancelled unknown",
    ),
    Listing(
        "get_observations",
        "Results, newest first. text: a1c. category: labs, vitals. since: 90 days ago.",
        ("Observation",),
        10,
        _RESULTED,
    ),
    Listing(
        "get_reports",
        "Diagnostic reports, newest first.",
        ("DiagnosticReport",),
        10,
        f"{_RESULTED} partial appended",
    ),
)


class ListArguments(Arguments, kw_only=True):
    """Without descriptions, which the tool listing would repeat six times."""

    text: str = ""
    code: str = ""
    status: str = ""
    category: str = ""
    since: str = ""
    until: str = ""
    page_size: PageSize = 0


class _Sieve:
    """Status and category, with a count of what they left out."""

    def __init__(self, listing: Listing, arguments: ListArguments, now: str) -> None:
        self.category = Category(arguments.category)
        self._wanted = _statuses(listing, arguments.status)
        self._now = now
        self._uncategorised = 0
        # Missing an allergy does more harm than listing one too many.
        self._keeps_uncategorised = listing.types == ("AllergyIntolerance",)
        self._left_out: Counter[str] = Counter()
        self._other_categories: Counter[str] = Counter()

    def may_be_in_category(self, record: Record) -> bool:
        if self.category.holds(record.resource) or not (codes := _category_codes(record)):
            return True
        self._other_categories[codes[0][:40]] += 1
        return False

    def has_category(self, record: Record) -> bool:
        """Asked last, so that it counts only records that are wanted otherwise."""
        if self.category.holds(record.resource):
            return True
        self._uncategorised += 1
        return self._keeps_uncategorised

    def has_status(self, record: Record) -> bool:
        state = standing(record.resource, self._now)
        if _ALL in self._wanted or state in self._wanted:
            return True
        # A void record, or an order not to give a drug, may still call itself active.
        may_match = state in (CURRENT, ENDED)
        if may_match and self._wanted.intersection(states_of(record.resource)):
            return True
        self._left_out["with another status" if may_match and CURRENT not in self._wanted else state] += 1
        return False

    def notes(self, *, found: bool) -> list[str]:
        notes = []
        if self._left_out:
            counts = ", ".join(f"{count} {why}" for why, count in self._left_out.items())
            notes.append(f"Left out: {counts}. status=all lists them.")
        if self._left_out[DO_NOT_PERFORM]:
            notes.append("A do-not-perform order says NOT to give the drug.")
        if self._uncategorised and self._keeps_uncategorised:
            notes.append(f"Included: {self._uncategorised} without a category.")
        elif self._uncategorised:
            notes.append(f"Left out: {self._uncategorised} without a category. Omit category to list them.")
        if self._other_categories and not found:
            others = self._other_categories.most_common(NAMED_CATEGORIES)
            notes.append(f"Other categories here: {', '.join(f'{name} ({n})' for name, n in others)}.")
        return notes


def _category_codes(record: Record) -> list[str]:
    return [code for label in categories_of(record.resource) if (code := label.code or label.name)]


def _statuses(listing: Listing, text: str) -> set[str]:
    known = [_ALL, *listing.statuses.split(), "entered-in-error"]
    asked = {"-".join(part.replace("_", " ").split()) for part in text.lower().split(",")} - {""}
    for status in sorted(asked.difference(known)):
        fix = f"{did_you_mean(status, known)}Use: {', '.join(known)}."
        raise invalid_argument(f"Argument status cannot be {quoted(status)}.", fix)
    return asked or {CURRENT}


async def list_records(listing: Listing, chart: Chart, arguments: ListArguments, budget: Budget) -> Json:
    chosen_by = {name: getattr(arguments, name) for name in SelectionArguments.__struct_fields__}
    selection = Selection(chart.now, SelectionArguments(**chosen_by), keep_void=VOID)
    check_window(chart, selection.window)
    sieve, kept = _Sieve(listing, arguments, chart.now), chart.keep([True, False])
    allergies = Allergies(chart.now) if listing.types == ("AllergyIntolerance",) else None
    named: list[Record] = []
    seen = undated = 0

    def take(record: Record) -> None:
        nonlocal seen, undated
        seen += 1
        if allergies and allergies.add(record.resource):
            named.append(record)
        wanted = sieve.may_be_in_category(record) and selection.filter([record]) and sieve.has_status(record)
        if wanted and sieve.has_category(record):
            kept.add(record, time := place_in_time(record), record.resource["id"])
            undated += time is None

    code = sieve.category.observation_code if listing.types == ("Observation",) else ""
    params = [Param("category", "", code)] if code else []
    gathered = await gather(chart, [(kind, params + selection.params(kind)) for kind in listing.types], take)
    gathered.or_raise()
    unchecked = bool(code) and (await gather_uncategorised(chart, take)).failures
    coverage = selection.covered(gathered.coverage(chart))
    coverage.constraints |= {name: "gateway" for name in ("status", "category") if getattr(arguments, name)}
    coverage.notes += gathered.notes()
    view = View("compact", [], arguments.page_size or listing.page_size, with_type=len(listing.types) > 1)
    notes = [] if kept.count else [nothing_found(coverage, others_exist=seen > 0)]
    if kept.count > 1:
        notes.append(f"{kept.count} found, newest first{f'; {undated} undated come last' * (undated > 0)}.")
    notes += allergies.notes(found=kept.count > 0) if allergies else []
    chart.cite(() if kept.count else named)
    notes += [UNCATEGORISED_UNKNOWN] * bool(unchecked)
    notes += [UNFINISHED] * (not gathered.finished)
    notes += sieve.notes(found=kept.count > 0) + selection.notes()
    page = await kept.page(gathered.scans, view.page_size, coverage)
    return await deliver(chart, page, view, budget, budget.shortened(notes))


LISTS = tuple(
    Tool(listing.name, listing.description, ListArguments, partial(list_records, listing))
    for listing in LISTINGS
)

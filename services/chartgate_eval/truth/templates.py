"""The kinds of question. Each is a wording, and how its answer follows from lookups."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from chartgate_eval.truth.lookups import Found, Lookups, Operation, Unanswerable, named
from chartgate_eval.truth.tables import AVOIDED_WITH_ALLERGY, INTERACTIONS, TREATMENTS

Answer = str | list[str] | None  # None is "none on file".
Blanks = Mapping[str, str]
Form = Literal["date", "count", "value", "names"]
Solve = Callable[[Lookups, Blanks], Awaitable[Answer]]

PATIENT, OBSERVATION, CONDITION, REQUEST = "Patient", "Observation", "Condition", "MedicationRequest"
ENCOUNTER, REPORT, ALLERGY = "Encounter", "DiagnosticReport", "AllergyIntolerance"


class Template(NamedTuple):
    name: str
    form: Form
    types: tuple[str, ...]
    wording: str
    solve: Solve


TEMPLATES: dict[str, Template] = {}


def _asks(wording: str, form: Form, *types: str) -> Callable[[Solve], Solve]:
    def register(solve: Solve) -> Solve:
        TEMPLATES[solve.__name__] = Template(solve.__name__, form, types, wording, solve)
        return solve

    return register


def _day(found: Found | None) -> Answer:
    return found.day if found else None


def _value(found: Found | None) -> Answer:
    return found.value if found else None


def _years(born: str, day: str) -> str:
    start, end = date.fromisoformat(born), date.fromisoformat(day)
    return str(end.year - start.year - ((end.month, end.day) < (start.month, start.day)))


def _premise(found: Found | None) -> str:
    if not found:
        raise Unanswerable("what the question takes for granted is not on file")
    return found.day


def _stated(table: Mapping[str, tuple[str, ...]]) -> str:
    return "; ".join(f"{key}: {', '.join(drugs)}" for key, drugs in table.items())


async def _figure(chart: Lookups, operation: Operation, ask: Blanks) -> Answer:
    figure: Decimal | None = await chart.figure(operation, ask["test_code"], ask["unit"], since=ask["since"])
    return None if figure is None else f"{figure:f} {ask['unit']}".strip()


async def _drugs_by_table(chart: Lookups, kind: str, table: Mapping[str, tuple[str, ...]]) -> Answer:
    held, taken = await chart.active(kind, REQUEST)
    return sorted(named(taken, [drug for key in table if named(held, [key]) for drug in table[key]])) or None


@_asks("What is the patient's date of birth?", "date", PATIENT)
async def birth_date(chart: Lookups, ask: Blanks) -> Answer:
    return await chart.born()


@_asks("How old is the patient on {alive_on}, in whole years?", "count", PATIENT)
async def age(chart: Lookups, ask: Blanks) -> Answer:
    return _years(await chart.born(), ask["alive_on"])


@_asks("What is the most recent result of {test}?", "value", OBSERVATION)
async def latest_result(chart: Lookups, ask: Blanks) -> Answer:
    return _value(await chart.latest(OBSERVATION, ask["test_code"]))


@_asks(
    "Of the {test} results recorded in {unit} on or after {since}, what is the highest?", "value", OBSERVATION
)
async def highest_result(chart: Lookups, ask: Blanks) -> Answer:
    return await _figure(chart, "max", ask)


@_asks("What is the mean of the {test} results recorded in {unit} on or after {since}?", "value", OBSERVATION)
async def mean_result(chart: Lookups, ask: Blanks) -> Answer:
    return await _figure(chart, "mean", ask)


@_asks("How many results of {test} are dated on or after {since}?", "count", OBSERVATION)
async def result_count(chart: Lookups, ask: Blanks) -> Answer:
    return str(await chart.count(OBSERVATION, ask["test_code"], since=ask["since"]))


@_asks("Which conditions are active?", "names", CONDITION)
async def active_conditions(chart: Lookups, ask: Blanks) -> Answer:
    return sorted(*await chart.active(CONDITION)) or None


@_asks("On what date did {condition} first begin?", "date", CONDITION)
async def onset(chart: Lookups, ask: Blanks) -> Answer:
    return _day(await chart.earliest(CONDITION, ask["condition_code"]))


@_asks("Which drugs have an active prescription?", "names", REQUEST)
async def active_drugs(chart: Lookups, ask: Blanks) -> Answer:
    return sorted(*await chart.active(REQUEST)) or None


@_asks("On what date was {drug} last prescribed?", "date", REQUEST)
async def last_prescribed(chart: Lookups, ask: Blanks) -> Answer:
    return _day(await chart.latest(REQUEST, ask["drug_code"]))


@_asks("How many encounters are dated on or after {since}?", "count", ENCOUNTER)
async def encounter_count(chart: Lookups, ask: Blanks) -> Answer:
    return str(await chart.count(ENCOUNTER, "", since=ask["since"]))


@_asks("On what date did the last emergency encounter (class EMER) begin?", "date", ENCOUNTER)
async def last_emergency(chart: Lookups, ask: Blanks) -> Answer:
    return _day(await chart.latest(ENCOUNTER, "EMER"))


@_asks("What is the date of the most recent report of {report}?", "date", REPORT)
async def last_report(chart: Lookups, ask: Blanks) -> Answer:
    return _day(await chart.latest(REPORT, ask["report_code"]))


@_asks("How many reports of {report} are dated on or after {since}?", "count", REPORT)
async def report_count(chart: Lookups, ask: Blanks) -> Answer:
    return str(await chart.count(REPORT, ask["report_code"], since=ask["since"]))


@_asks("Which allergies or intolerances are active?", "names", ALLERGY)
async def allergies(chart: Lookups, ask: Blanks) -> Answer:
    return sorted(*await chart.active(ALLERGY)) or None


@_asks(
    "Was anything that interacts with their {anchor} prescribed in the past year, on or after {year_ago}? "
    "Name those drugs. Go by this list alone: {interacting}.",
    "names",
    REQUEST,
    "Medication",
)
async def interactions(chart: Lookups, ask: Blanks) -> Answer:
    return sorted(await chart.prescribed(INTERACTIONS[ask["anchor"]], since=ask["year_ago"])) or None


@_asks(
    "Which actively prescribed drugs should be avoided because of an active allergy? "
    f"Go by this table of allergies alone. {_stated(AVOIDED_WITH_ALLERGY)}.",
    "names",
    ALLERGY,
    REQUEST,
)
async def allergy_conflicts(chart: Lookups, ask: Blanks) -> Answer:
    return await _drugs_by_table(chart, ALLERGY, AVOIDED_WITH_ALLERGY)


@_asks(
    "Which actively prescribed drugs treat one of the patient's active conditions? "
    f"Go by this table of conditions alone. {_stated(TREATMENTS)}.",
    "names",
    CONDITION,
    REQUEST,
)
async def treatments(chart: Lookups, ask: Blanks) -> Answer:
    return await _drugs_by_table(chart, CONDITION, TREATMENTS)


@_asks(
    "What was the first result of {test} on or after the day that {drug} was first prescribed?",
    "value",
    REQUEST,
    OBSERVATION,
)
async def result_after_drug(chart: Lookups, ask: Blanks) -> Answer:
    started = _premise(await chart.earliest(REQUEST, ask["drug_code"]))
    return _value(await chart.earliest(OBSERVATION, ask["test_code"], since=started))


@_asks(
    "How many encounters are dated on or after the day that {condition} first began?",
    "count",
    CONDITION,
    ENCOUNTER,
)
async def encounters_since_onset(chart: Lookups, ask: Blanks) -> Answer:
    began = _premise(await chart.earliest(CONDITION, ask["condition_code"]))
    return str(await chart.count(ENCOUNTER, "", since=began))


@_asks("How old was the patient, in whole years, when {condition} first began?", "count", CONDITION, PATIENT)
async def age_at_onset(chart: Lookups, ask: Blanks) -> Answer:
    began = _premise(await chart.earliest(CONDITION, ask["condition_code"]))
    return _years(await chart.born(), began)


@_asks(
    "What was the last result of {test} on or before the day that the last emergency encounter (class EMER) began?",
    "value",
    ENCOUNTER,
    OBSERVATION,
)
async def result_before_emergency(chart: Lookups, ask: Blanks) -> Answer:
    came = _premise(await chart.latest(ENCOUNTER, "EMER"))
    return _value(await chart.latest(OBSERVATION, ask["test_code"], until=came))


@_asks(
    "What is the date of the first report of {report} on or after the day that {drug} was first prescribed?",
    "date",
    REQUEST,
    REPORT,
)
async def report_after_drug(chart: Lookups, ask: Blanks) -> Answer:
    started = _premise(await chart.earliest(REQUEST, ask["drug_code"]))
    return _day(await chart.earliest(REPORT, ask["report_code"], since=started))

"""find_patient."""

import re
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from chartgate.chart.chart import Chart
from chartgate.chart.finding import Criteria, Found
from chartgate.clinical.person_names import Closeness, typed_words
from chartgate.clinical.rows import status_of
from chartgate.clinical.values import show_name, show_names
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments, invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.results import nothing_found, result
from chartgate.tools.tool import Tool

MOST = 50
MAX_WORDS = 8
LONGEST_CELL = 200
COLUMNS = ["id", "name", "other_names", "birth_date", "gender", "mrn", "status", "match"]
_LABELS = {
    Closeness.EXACT: "exact",
    Closeness.SPELLING: "looser: other spelling",
    Closeness.PART: "looser: part of a name",
    Closeness.ACROSS_NAMES: "looser: words from different names",
}
_WHOLE_DATES = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y")


class FindArguments(Arguments, kw_only=True):
    name: Annotated[str, Meta(description="Words in any order", max_length=200)] = ""
    birth_date: Annotated[str, Meta(description="1970-03-15, 1970-03 or 1970", max_length=40)] = ""
    identifier: Annotated[str, Meta(description="value or system|value", max_length=400)] = ""


async def find_patient(chart: Chart, arguments: FindArguments, budget: Budget) -> Json:
    words = typed_words(arguments.name)
    if len(words) > MAX_WORDS or (arguments.name and not words):
        raise invalid_argument(
            "Argument name is not a name.", f"Give 1 to {MAX_WORDS} words, without titles."
        )
    system, _, value = (part.strip() for part in arguments.identifier.rpartition("|"))
    if arguments.identifier and not value:
        raise invalid_argument("Argument identifier has no value.", "Give value, or system|value.")
    criteria = Criteria(tuple(words), _birth_date(arguments.birth_date), system, value)
    found, coverage = await chart.find_patients(criteria, MOST)
    rows = [_row(match) for match in found]

    def build(count: int) -> Json:
        covered = coverage.plus("more_matches") if count < len(rows) else coverage
        notes = [] if rows else [nothing_found(covered)]
        if {"more_matches", "search_too_wide"} & set(covered.reasons):
            notes.append("There may be more matches. Add another name or the birth date.")
        if words and not rows:
            notes.append("Servers find names by how they begin: try another of the names, or the birth date.")
        return result(chart, {"columns": COLUMNS, "rows": rows[:count]}, covered, notes)

    count = budget.most(len(rows), build)
    chart.cite([match.record for match in found[:count]])
    return build(count)


def _birth_date(text: str) -> str:
    if re.fullmatch(r"([0-9]{4}(-(0[1-9]|1[0-2]))?)?", text):
        return text
    parts = " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"T\d\d:.*", "", text)))
    days = set()
    for spelling in _WHOLE_DATES:
        try:
            days.add(datetime.strptime(parts, spelling).date().isoformat())
        except ValueError:
            continue
    if len(days) != 1:
        problem = "could be day first or month first" if days else "is not a date"
        raise invalid_argument(f"Argument birth_date {problem}.", "Write it as 1970-03-15, 1970-03 or 1970.")
    return days.pop()


def _row(match: Found) -> list[str | None]:
    patient = match.record.resource
    names = objects(patient, "name")
    current = show_names(names)
    others = {
        f"{shown} ({use})" if (use := "".join(texts(name, "use"))) else shown: None
        for name in names
        if (shown := show_name(name)) not in ("", current)
    }
    record_numbers = [
        value
        for identifier in objects(patient, "identifier")
        if "MR" in texts(identifier, "type", "coding", "code")
        for value in texts(identifier, "value")
    ]
    cells = [
        current,
        "; ".join(others),
        "".join(texts(patient, "birthDate")),
        "".join(texts(patient, "gender")),
        ", ".join(record_numbers),
        status_of(patient, (), match.record.modifiers) or "",
    ]
    clipped = [cell[:LONGEST_CELL] + "…" if len(cell) > LONGEST_CELL else cell or None for cell in cells]
    return [patient["id"], *clipped, _LABELS[match.closeness]]


FIND_PATIENT = Tool(
    "find_patient",
    "Find a patient's id by name, birth date or identifier.",
    FindArguments,
    find_patient,
    needs_patient=False,
    clinician_only=True,
)

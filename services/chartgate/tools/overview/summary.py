"""get_patient_summary."""

from collections import Counter
from dataclasses import replace
from functools import partial

from chartgate.chart.chart import Chart
from chartgate.chart.coverage import Coverage
from chartgate.chart.together import together
from chartgate.clinical.absence import allergy_absence, allergy_notes
from chartgate.clinical.deidentify.ages import OVER_89
from chartgate.clinical.demographics import demographics
from chartgate.clinical.lifecycle import DO_NOT_PERFORM
from chartgate.errors import CallError
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments
from chartgate.tools.budget import Budget
from chartgate.tools.overview.gathering import (
    UNCATEGORISED_UNKNOWN,
    gather,
    gather_uncategorised,
    patience,
    reason_for,
    spares_the_rest,
    too_slow,
)
from chartgate.tools.overview.sections import ALL, SECTIONS, UNCATEGORISED, Entry, Findings
from chartgate.tools.pages import ID_SIZED
from chartgate.tools.results import result
from chartgate.tools.tool import Tool

MAX_TEXT_BYTES = 8000
COLUMNS = ["section", "id", "time", "name", "value", "status"]


class SummaryArguments(Arguments, kw_only=True):
    pass


async def summarize(chart: Chart, arguments: SummaryArguments, budget: Budget) -> Json:
    findings = [Findings(section, chart.now) for section in SECTIONS]

    async def fill(part: Findings) -> None:
        part.gathered = await gather(chart, part.section.searches(), part.take)

    loose = Findings(UNCATEGORISED, chart.now)

    async def fill_loose() -> None:
        loose.gathered = await gather_uncategorised(chart, loose.take)

    patient, *_ = await together([_patient(chart), *map(fill, findings), fill_loose()])
    results = [part for part in findings if part.section.category and not part.gathered.failed]
    for part in results:
        part.update(loose)
    caveats = [UNCATEGORISED_UNKNOWN] * bool(results and loose.gathered.failures)
    entries = {part.section.name: part.entries() for part in findings}
    coverage = Coverage.of_all([part.gathered.coverage(chart) for part in findings], chart.time)
    if isinstance(patient, CallError):
        # With a mistyped id, or a server that is down, there is nothing to summarize.
        if all(part.gathered.failed for part in findings) or (
            patient.code == "not_found" and not any(entries.values())
        ):
            raise patient
        coverage.add(reason_for(patient))
        patient = {"unavailable": patient.code}
    turns = _turns(entries)

    def build(count: int, *, terse: bool = False) -> Json:
        shown = Counter(turns[:count])
        content = {
            "patient": patient,
            "columns": COLUMNS,
            "rows": [entry.as_row(name) for name in entries for entry in entries[name][: shown[name]]],
            "sections": {
                part.section.name: _account(part, len(entries[part.section.name]), shown, terse=terse)
                for part in findings
            },
        }
        cut = {name: len(entries[name]) - shown[name] for name in entries}
        reasons = ["rows_cut"] * any(cut.values())
        body = result(chart, content, coverage.plus(*reasons), caveats + _notes(findings, entries, cut))
        return body | ({"handle": ID_SIZED} if turns else {})

    room = replace(budget, max_text_bytes=MAX_TEXT_BYTES)
    # An allergy is worth more room than the counts of ended records.
    fitted = partial(build, terse=not room.fits(build(len(entries["allergies"]))))
    count = room.most(len(turns), fitted)
    body, shown = fitted(count), Counter(turns[:count])
    chart.cite([entry.record for name in entries for entry in entries[name][: shown[name]]])
    if turns:
        kept = chart.keep()
        # What was cut comes first, since that is what a second look is for.
        for is_cut in (True, False):
            for name, listed in entries.items():
                for entry in listed[shown[name] :] if is_cut else listed[: shown[name]]:
                    kept.add(entry.record)
        body["handle"] = await kept.handle(
            [scan for part in findings for scan in part.gathered.scans], coverage
        )
    return body


async def _patient(chart: Chart) -> Json | CallError:
    try:
        async with patience(chart):
            (record,) = (await chart.read("Patient", chart.patient)).records
    except TimeoutError:
        return too_slow()
    except CallError as error:
        if not spares_the_rest(error):
            raise
        return error
    chart.cite([record])
    return demographics(record.resource, chart.now, pooled="birthDate" in record.removed.get(OVER_89, ()))


def _turns(entries: dict[str, list[Entry]]) -> list[str]:
    """The section of each row, in the order in which rows get room."""
    assured, further = [], []
    for section in SECTIONS:
        count = min(len(entries[section.name]), section.most)
        assured += [section.name] * min(count, section.assured)
        further += [section.name] * max(count - section.assured, 0)
    return assured + further


def _account(part: Findings, total: int, shown: Counter[str], *, terse: bool) -> Json:
    gathered, cut = part.gathered, total - shown[part.section.name]
    reasons = [reason for scan in gathered.scans for reason in scan.coverage.reasons]
    reasons += [error.code for error in gathered.failures.values()]
    state = "unavailable" if gathered.failed else "partial" if reasons or cut else "complete"
    details = {
        "reasons": list(dict.fromkeys(reasons)),
        "cut": cut,
        "left_out": not terse and dict(part.left_out),
    }
    return {"state": state} | {key: value for key, value in details.items() if value}


def _notes(findings: list[Findings], entries: dict[str, list[Entry]], cut: dict[str, int]) -> list[str]:
    notes = []
    for part in findings:
        name = part.section.name
        if cut[name] and part.section.most == ALL:
            tool = "get_conditions" if name == "problems" else f"get_{name}"
            notes.append(f"NOT SHOWN: {cut[name]} more {name}. Call {tool}.")
        if name == "allergies" and not part.gathered.failed:
            notes += allergy_notes({allergy_absence(entry.record.resource) for entry in entries[name]})
        if part.left_out[DO_NOT_PERFORM]:
            notes.append(f"There are orders NOT to give a drug: get_medications(status='{DO_NOT_PERFORM}').")
        if not part.gathered.failed:
            notes += part.gathered.notes()
    empty = [
        part.section.name
        for part in findings
        if part.gathered.finished and not (entries[part.section.name] or part.left_out)
    ]
    if empty:
        notes.append(f"None found that you may see: {', '.join(empty)}.")
    return [
        *notes,
        "Of repeats, only the latest is shown; ended and void records are not."
        + " The handle holds cut rows." * any(cut.values()),
    ]


SUMMARY = Tool(
    "get_patient_summary",
    "Start here: demographics, allergies, medications, problems, latest results, visits, immunizations.",
    SummaryArguments,
    summarize,
)

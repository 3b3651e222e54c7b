"""Explanations and differences as text."""

from collections import Counter
from collections.abc import Iterator

import orjson

from chartgate.fhir.exact_json import Json
from chartgate.workbench.difference import RELEASED, REMOVED, SHOWN, WITHHELD, Difference
from chartgate.workbench.explaining import Explanation, Ruling
from chartgate.workbench.locating import RuleFinder

ALIKE_SHOWN = 2


def explanation_lines(
    explanation: Explanation, rules: RuleFinder | None, *, everything: bool
) -> Iterator[str]:
    yield f"Outcome: {explanation.outcome}"
    yield f"Revision: {explanation.revision}"
    if explanation.rulings:
        yield f"Call: {_json(explanation.rulings[-1].call)}"
    alike: Counter[tuple[str, str, str]] = Counter()
    for ruling in explanation.rulings:
        if ruling.gate == "call" and not any(ruling.verdict.values()):
            continue
        alike[kind := (ruling.gate, ruling.about.get("type", ""), _json(ruling.verdict))] += 1
        if alike[kind] <= ALIKE_SHOWN or everything:
            yield ""
            yield from _ruling_lines(ruling)
            yield from (f"  rule: {place}" for place in (rules.places(ruling) if rules else ()))
    if not everything and (more := sum(max(count - ALIKE_SHOWN, 0) for count in alike.values())):
        yield f"\n{more:,} more had the type and the verdict of one above. --all shows them."


def _ruling_lines(ruling: Ruling) -> Iterator[str]:
    verdict, facts = dict(ruling.verdict), ruling.about
    title = " ".join(
        filter(
            None,
            [
                {"call": "Terms"}.get(ruling.gate, ruling.gate.capitalize()),
                facts.get("interaction"),
                facts.get("type"),
            ],
        )
    )
    if "allow" in verdict:
        word, reason = "allowed" if verdict.pop("allow") else "denied", verdict.pop("reason")
        title += f": {word}" if reason == word else f": {word} ({reason})"
    yield _printable(title)
    # The audit record of this call names one patient, so nothing of another is shown.
    if (
        facts.get("subject") not in (None, f"Patient/{ruling.call.get('patient')}")
        and not ruling.verdict["allow"]
    ):
        yield "  facts: not shown, because the record is not known to be this patient's"
    elif facts:
        yield f"  facts: {_json(facts)}"
    if rest := {name: value for name, value in verdict.items() if value}:
        yield f"  verdict: {_json(rest)}"


def difference_lines(difference: Difference) -> Iterator[str]:
    yield (
        f"Patients: {difference.patients:,}. Records released: {difference.released_before:,} under the old "
        f"policy, {difference.released_after:,} under the new."
    )
    if not difference.changes:
        yield "No record is released, withheld or cut differently."
    for heading in (RELEASED, SHOWN, WITHHELD, REMOVED):
        rows = [(change, count) for change, count in difference.changes.items() if change.change == heading]
        if rows:
            yield f"\n{heading.capitalize()}: {sum(count for _, count in rows):,}"
        for change, count in sorted(rows, key=lambda row: (row[0].type, -row[1], row[0])):
            yield _printable(f"{count:>8,}  {change.type}  {change.code}  {change.name}".rstrip())


def _json(value: Json) -> str:
    return _printable(orjson.dumps(value).decode())


def _printable(text: str) -> str:
    """A record's control characters must not reach the terminal."""
    return "".join(filter(str.isprintable, text))

"""Lookups in a list of facts. Where two careful readers could disagree, there is no answer."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation

from chartgate_eval.truth.lookups import Found, Operation, Unanswerable, named
from chartgate_sandbox.manifest.facts import NO_KNOWN_ALLERGY, Fact

_DAY = len("2024-03-15")
_CLEAR_STATES = {"active", "completed", "stopped", "resolved", "inactive", "remission"}


class Known:
    def __init__(self, facts: Iterable[Fact]) -> None:
        self._facts = [fact for fact in facts if not fact.void]
        self.sources: set[str] = set()

    async def born(self) -> str:
        found = await self.latest("Patient", "")
        if not found:
            raise Unanswerable("no birth date")
        return found.day

    async def latest(self, kind: str, code: str, *, until: str = "") -> Found | None:
        return self._at_end(max, self._select(kind, code, until=until))

    async def earliest(self, kind: str, code: str, *, since: str = "") -> Found | None:
        return self._at_end(min, self._select(kind, code, since=since))

    async def count(self, kind: str, code: str, *, since: str) -> int:
        return len(self._using(self._select(kind, code, since=since)))

    async def figure(self, operation: Operation, code: str, unit: str, *, since: str) -> Decimal | None:
        results = [fact for fact in self._select("Observation", code, since=since) if fact.unit == unit]
        if not (values := [_number(fact) for fact in self._using(results)]):
            return None
        return max(values) if operation == "max" else sum(values) / Decimal(len(values))

    async def active(self, *kinds: str) -> list[set[str]]:
        lists = [self._select(kind, "") for kind in kinds]
        if any(fact.status not in _CLEAR_STATES for facts in lists for fact in facts):
            raise Unanswerable("a record may or may not be active")
        return [self._names([fact for fact in facts if fact.status == "active"]) for facts in lists]

    async def prescribed(self, drugs: Sequence[str], *, since: str) -> set[str]:
        requests = self._select("MedicationRequest", "", since=since)
        return self._names([fact for fact in requests if not fact.name or named({fact.name}, drugs)])

    def _select(self, kind: str, code: str, *, since: str = "", until: str = "") -> list[Fact]:
        facts = [fact for fact in self._facts if fact.type == kind and code in ("", fact.code)]
        return [fact for fact in facts if _within(fact, since, until)] if since or until else facts

    def _using(self, facts: list[Fact]) -> list[Fact]:
        self.sources.update(fact.id for fact in facts)
        return facts

    def _names(self, facts: list[Fact]) -> set[str]:
        if not all(fact.name for fact in facts):
            raise Unanswerable("a record has no name")
        return {fact.name for fact in self._using(facts) if fact.code != NO_KNOWN_ALLERGY}

    def _at_end(self, end: Callable[[Iterable[str]], str], facts: list[Fact]) -> Found | None:
        if not facts:
            return None
        if any(len(fact.time) < _DAY for fact in facts):
            raise Unanswerable("a record has no full date")
        day = end(fact.time[:_DAY] for fact in facts)
        # Of records less than a day apart, zones and times of day would decide which comes first.
        near = [fact for fact in facts if abs(_days(fact.time) - _days(day)) <= 1]
        found = {Found(fact.time[:_DAY], f"{fact.value} {fact.unit}".strip()) for fact in self._using(near)}
        if len(found) > 1:
            raise Unanswerable("different records tie")
        if near[0].type == "Observation":
            _number(near[0])
        return found.pop()


def _within(fact: Fact, since: str, until: str) -> bool:
    first, last = fact.time[:_DAY], (fact.end or fact.time)[:_DAY]
    # Padded, a year or a month stands for its first day at one end and for its last at the other.
    ends = (first + "0000-01-01"[len(first) :], last + "9999-12-31"[len(last) :])
    verdicts = {since <= day <= (until or "9999-12-31") for day in ends}
    if len(verdicts) > 1 or not first:
        raise Unanswerable("a record lies partly within the dates")
    return verdicts.pop()


def _days(time: str) -> int:
    return datetime.fromisoformat(time[:_DAY]).toordinal()


def _number(fact: Fact) -> Decimal:
    try:
        return Decimal(fact.value)
    except InvalidOperation:
        raise Unanswerable("a result is not a plain number") from None

"""A search's pages from the server, as allowed and matching records, each once."""

import msgspec

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.plan import Plan
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.seen import Seen
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param
from chartgate.policy.facts import INSUFFICIENT_SCOPE
from chartgate.upstream.client import BeforeParsing
from chartgate.upstream.failures import ServerFailure
from chartgate.upstream.searchset import Searchset, link_target, read_searchset

# Reasons for which policy withholds a record that may well be allowed. Any other leaves no trace.
_UNDECIDED = ("subject_unverified", "medication_unresolved")


class Bookmark(msgspec.Struct):
    """Where a search stands between calls. `seen` has the keys of the ids and links so far.

    `leaders` are the ids on a first page that rests on the server's order. What follows them needs a scan.
    """

    params: tuple[Param, ...]
    query: Query
    seen: tuple[str, ...] = ()
    received: int = 0
    total: int | None = None
    leaders: tuple[str, ...] = ()


class Feed:
    def __init__(self, call: Call, gate: RecordGate, plan: Plan, start: Bookmark, coverage: Coverage) -> None:
        self._call = call
        self._gate = gate
        self._plan = plan
        self._coverage = coverage
        self._query: Query | None = start.query
        self._seen = Seen(call, start.seen)
        self._received = start.received
        self._total = start.total
        self._leaders = start.leaders

    @property
    def finished(self) -> bool:
        return self._query is None

    async def bookmark(self) -> Bookmark | None:
        if self._query is None:
            return None
        seen = await self._seen.save()
        return Bookmark(self._plan.params, self._query, seen, self._received, self._total, self._leaders)

    async def next_page(self) -> list[Record]:
        """Possibly empty. If this raises, the feed has not moved."""
        assert self._query is not None
        await self._seen.load()
        with self._call.turns.one() as take_turn:
            return await self._page(self._query, take_turn)

    async def _page(self, query: Query, take_turn: BeforeParsing) -> list[Record]:
        try:
            bundle, query = await self._fetch(query, take_turn)
        except QueryRefused as refusal:
            if refusal.code != "link_refused":
                raise
            self._finish("link_refused")
            return []
        page = read_searchset(bundle, self._plan.type, self._plan.profile.benign_outcome_codes)
        fresh = {resource["id"]: resource for resource in page.matches if resource["id"] not in self._seen}
        extras = []
        for resource in page.included:
            if resource["resourceType"] == "Medication":
                self._gate.medications.learn(resource)
            else:
                extras.append(resource)
        # Nobody asked for the extras. They are ruled on so that the audit shows what the server let out.
        outcomes = await self._gate.admit([*fresh.values(), *page.nameless, *extras])
        self._seen.update(fresh)
        self._received += len(fresh) + len(page.nameless)
        records = []
        for index, outcome in enumerate(outcomes[: len(outcomes) - len(extras)]):
            if isinstance(outcome, str):
                if outcome in _UNDECIDED:
                    self._coverage.add(outcome)
            elif index < len(fresh):
                records.append(outcome)
            else:
                self._coverage.add("unreadable_record")
        self._advance(page, query)
        if scope := self._call.missing_scopes.get("Medication"):
            self._note_unnamed_drugs(records, f"the scope {scope}")
        elif ("Medication", INSUFFICIENT_SCOPE) in self._call.ledger.withheld:
            self._note_unnamed_drugs(records, "a scope to read Medication")
        return self._plan.matching(records, self._coverage)

    def _note_unnamed_drugs(self, records: list[Record], scope: str) -> None:
        note = f"Drugs that these records refer to cannot be looked up without {scope}."
        if note not in self._coverage.notes and any(record.unresolved_medication for record in records):
            self._coverage.add("medication_unresolved")
            self._coverage.notes.append(note)

    async def _fetch(self, query: Query, take_turn: BeforeParsing) -> tuple[Json, Query]:
        """Records with inline attachments can be so large that only a smaller page will do."""
        while True:
            try:
                return await query_gate.fetch(self._call, query, take_turn), query
            except ServerFailure as failure:
                *others, count = query.sent
                if failure.code != "server_reply_too_large" or query.link or count.value == "1":
                    raise
                smaller = count._replace(value=str(max(int(count.value) // 8, 1)))
                query = msgspec.structs.replace(query, sent=(*others, smaller))

    def _advance(self, page: Searchset, query: Query) -> None:
        if page.warns_of_omission:
            self._coverage.add("server_warning")
        if page.has_unreadable_entry:
            self._coverage.add("unreadable_record")
        if page.total is not None and not (page.next_link and self._plan.profile.estimates_totals):
            self._total = page.total
        if page.next_link is None:
            self._finish(*(["server_incomplete"] if self._received < (self._total or 0) else []))
            return
        server = self._call.server
        link = link_target(page.next_link, server.url_of(query.target()), server.base)
        # A session link may be the same for every page, so only a repeat that brings nothing new is a loop.
        step = f"{self._received} {link}"
        if link is None:
            self._finish("link_refused")
        elif step in self._seen:
            self._finish("link_loop")
        else:
            self._seen.update([step])
            self._query = msgspec.structs.replace(query, link=link)

    def _finish(self, *reasons: str) -> None:
        self._coverage.add(*reasons)
        self._query = None

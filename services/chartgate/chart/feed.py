"""A search's pages from the server, as allowed and matching records, each once."""

import hashlib

import msgspec

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.plan import Plan
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.fhir.search import Param
from chartgate.upstream.searchset import Searchset, link_target, read_searchset


class Bookmark(msgspec.Struct):
    """Where a search stands between calls. `seen` holds a digest of each id and link so far.

    `leaders` are the ids on a first page that rests on the server's order. What follows them needs a scan.
    """

    params: tuple[Param, ...]
    query: Query
    seen: bytes = b""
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
        self._seen_before = start.seen
        self._seen: set[str] = set()
        self._received = start.received
        self._total = start.total
        self._leaders = start.leaders

    @property
    def finished(self) -> bool:
        return self._query is None

    def bookmark(self) -> Bookmark | None:
        if self._query is None:
            return None
        seen = self._seen_before + b"".join(map(_digest, self._seen))
        return Bookmark(self._plan.params, self._query, seen, self._received, self._total, self._leaders)

    async def next_page(self) -> list[Record]:
        """Possibly empty. If this raises, the feed has not moved."""
        assert self._query is not None
        try:
            bundle = await query_gate.fetch(self._call, self._query)
        except QueryRefused as refusal:
            if refusal.code != "link_refused":
                raise
            self._finish("link_refused")
            return []
        page = read_searchset(bundle, self._plan.type, self._plan.profile.benign_outcome_codes)
        fresh = {resource["id"]: resource for resource in page.matches if self._is_new(resource["id"])}
        extras = []
        for resource in page.included:
            if resource["resourceType"] == "Medication":
                self._gate.medications.learn(resource)
            else:
                extras.append(resource)
        # Nobody asked for the extras. They are ruled on so that the audit shows what the server let out.
        outcomes = (await self._gate.admit([*fresh.values(), *extras]))[: len(fresh)]
        self._seen.update(fresh)
        self._received += len(fresh)
        records = [outcome for outcome in outcomes if isinstance(outcome, Record)]
        if len(records) < len(outcomes) and "subject_unverified" in outcomes:
            self._coverage.add("subject_unverified")
        self._advance(page, self._query)
        return self._plan.matching(records)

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
        elif not self._is_new(step):
            self._finish("link_loop")
        else:
            self._seen.add(step)
            self._query = msgspec.structs.replace(query, link=link)

    def _finish(self, *reasons: str) -> None:
        self._coverage.add(*reasons)
        self._query = None

    def _is_new(self, name: str) -> bool:
        return name not in self._seen and not (self._seen_before and _digest(name) in self._seen_before)


def _digest(name: str) -> bytes:
    return hashlib.blake2s(name.encode(), digest_size=8).digest()

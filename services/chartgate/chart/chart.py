"""The one door to FHIR, already tied to a grant and a patient."""

from collections.abc import Iterable, Sequence

from chartgate.chart import finding, privacy, query_gate, terminology
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.documents import Document, Documents
from chartgate.chart.kept import Kept
from chartgate.chart.paging import Citation, Page, release
from chartgate.chart.plan import Plan
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import OutOfScope, QueryRefused, not_found
from chartgate.chart.retention import CURSOR, HANDLE, Position, Retention
from chartgate.chart.scan import Scan
from chartgate.chart.search import Searches
from chartgate.chart.server_profile import for_this_server
from chartgate.errors import CallError
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param
from chartgate.policy.facts import Capabilities
from chartgate.upstream.failures import invalid_reply


class Chart:
    def __init__(self, call: Call) -> None:
        self.grant = call.grant
        self.deidentified = call.deidentified
        self.settings = call.settings
        self.time = call.time
        self.now = call.settings.now or call.time  # The clock for ages and "last year".
        self._call = call
        self._gate = RecordGate(call)
        self.patient = call.patient  # As the caller knows it.
        if self._gate.privacy:
            privacy.enter(call, self._gate.privacy)
            self.patient = call.patient and self._gate.privacy.pseudonym("Patient", call.patient)
        self._retention = Retention(call)
        self._searches = Searches(call, self._gate)

    @property
    def source_name(self) -> str:
        return self._call.source_name

    async def search(self, resource_type: str, params: Sequence[Param], page_size: int) -> Page:
        return await self._searches.first_page(resource_type, params, page_size)

    async def scan(self, resource_type: str, params: Sequence[Param] = ()) -> Scan:
        """Every matching record, for a tool that selects or computes. The audit has them as counted."""
        return await self._searches.scan(resource_type, params)

    async def needs_criteria(self, resource_type: str) -> bool:
        """Whether this server refuses to search the type by patient alone."""
        return bool((await for_this_server(self._call, Plan(self._call, resource_type, ()))).missing)

    def keep(self, descending: Sequence[bool] = ()) -> Kept:
        return Kept(self._call, self._gate, descending)

    def cite(self, records: Iterable[Record | Citation]) -> None:
        """Enter scanned records in the audit as shown. A tool that must remember many holds their `citation`."""
        release(self._call, records)

    async def read(self, resource_type: str, id_: str, via: Sequence[tuple[str, str]] = ()) -> Page:
        """`via` leads from an own record to this one, as (type, id) for each step."""
        own, record = self._call.patient_reference, None
        queries = [
            Query("read", kind, self._real_id(kind, shown_id), via=own if index else None)
            for index, (kind, shown_id) in enumerate((*via, (resource_type, id_)))
        ]
        # A missing scope is told before anything is fetched. Other refusals wait for their step.
        for query in queries if via else ():
            try:
                await query_gate.authorize(self._call, query)
            except OutOfScope:
                raise
            except QueryRefused:
                break
        for query in queries:
            record = await self._read(query, record)
        assert record is not None
        position = Position(
            [query], Coverage(self.time), chunks=await self._retention.put_chunks([record.original])
        )
        return Page([record], self._call, position, [0])

    async def document(self, resource_type: str, id_: str) -> Document:
        """A note or report with the text of its attachments, which policy rules on as a disclosure of its own."""
        id_ = self._real_id(resource_type, id_)
        await query_gate.authorize(self._call, Query("document", resource_type, id_))
        record = await self._read(Query("read", resource_type, id_), None)
        return await Documents(self._call, self._gate).open(record)

    async def find_patients(
        self, criteria: finding.Criteria, most: int
    ) -> tuple[list[finding.Found], Coverage]:
        """The closest matches among the patients whose record this caller may read."""
        return await finding.find_patients(self._call, criteria, most)

    async def expand_codes(self, text: str) -> list[Json]:
        """Codings from the server's own code systems; none where it does not offer them, or policy refuses."""
        return await terminology.expand_codes(self._call, text)

    async def resume(self, cursor: str) -> Page:
        position = await self._retention.get_position(CURSOR, cursor)
        return await self._searches.reopen(position, position.view["page_size"])

    async def replay(self, handle: str, page_size: int) -> Page:
        """The records behind a handle. The server is not asked."""
        return await self._searches.reopen(await self._retention.get_position(HANDLE, handle), page_size)

    async def allowed(self) -> tuple[Capabilities, str]:
        """What policy says that it allows, and its revision."""
        # With clinician access the question may come without a patient.
        facts = self._call.facts | {"patient": self._call.patient or "any"}
        capabilities, self._call.ledger.revision = await self._call.policy.capabilities(facts)
        return capabilities, self._call.ledger.revision

    async def server_statement(self) -> Json:
        statement = await query_gate.fetch(self._call, Query("metadata"))
        if statement.get("resourceType") != "CapabilityStatement":
            raise invalid_reply("is not a CapabilityStatement")
        self._call.server.dialect.learn(statement)
        return statement

    def _real_id(self, resource_type: str, shown_id: str) -> str:
        return self._gate.privacy.real_id(resource_type, shown_id) if self._gate.privacy else shown_id

    async def _read(self, query: Query, via: Record | None) -> Record:
        if via and not self._gate.refers_to(via, f"{query.type}/{query.id}"):
            raise CallError(
                "via_mismatch",
                "The record in via does not refer to the one that was asked for.",
                "Give the record in which you saw the reference. For several steps, separate them by commas.",
            )
        try:
            resource = await query_gate.fetch_record(self._call, query)
        except QueryRefused as refusal:
            if refusal.code != "other_patient":
                raise
            self._call.ledger.refusal = refusal.code
            raise not_found() from None
        outcome = (await self._gate.admit([resource], via))[0] if resource else "not_found"
        if isinstance(outcome, str):
            self._call.ledger.refusal = outcome
            raise not_found()
        return outcome

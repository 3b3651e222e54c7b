"""The way of every call: limits, the tool, the budget, and the audit record before anything is released."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from chartgate.audit.entry import Entry
from chartgate.audit.log import AuditLog
from chartgate.chart.call import Backends, Call, Ledger
from chartgate.chart.chart import Chart
from chartgate.chart.refusals import QueryRefused
from chartgate.clinical.deidentify.pseudonyms import pseudonyms_for
from chartgate.errors import CallError, did_you_mean, quoted
from chartgate.fhir import exact_json
from chartgate.fhir.dates import utc_now
from chartgate.fhir.exact_json import Json
from chartgate.identity.grant import Grant
from chartgate.policy.client import PolicyUnavailable
from chartgate.policy.facts import CallDecision, call_facts
from chartgate.server.limits import Admission
from chartgate.server.logs import described
from chartgate.server.metrics import Metrics
from chartgate.settings import MIN_RESULT_BYTES
from chartgate.store.interface import State
from chartgate.tools.arguments import invalid_argument, parse_arguments
from chartgate.tools.budget import Budget
from chartgate.tools.catalog import TOOLS, check_chosen, offered
from chartgate.tools.records import id_argument
from chartgate.tools.results import failure
from chartgate.tools.tool import Tool

_NO_TERMS = CallDecision()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    """`text` is `body` as JSON. In `body`, a decimal is a string that holds its source spelling."""

    body: Json
    text: bytes

    @classmethod
    def of(cls, body: Json) -> "Reply":
        return cls(body, exact_json.dumps(body))

    @property
    def is_error(self) -> bool:
        return "error" in self.body


@dataclass
class Request:
    grant: Grant
    tool: str
    arguments: Json
    client: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    time: str = field(default_factory=utc_now)
    started: float = field(default_factory=lambda: time.perf_counter())
    patient: str | None = None
    ledger: Ledger = field(default_factory=Ledger)


class Pipeline:
    def __init__(self, backends: Backends, audit: AuditLog, state: State) -> None:
        self.settings = backends.settings
        check_chosen(self.settings.tools)
        self._backends = backends
        self._audit = audit
        self._admission = Admission(self.settings, state)
        self.metrics = Metrics(TOOLS)

    async def tools(self, grant: Grant) -> dict[str, Tool]:
        """What to list. Hosts keep a listing, so it is not left empty while OPA is away: calls fail instead."""
        terms = _NO_TERMS
        with suppress(PolicyUnavailable):
            terms, _ = await self._terms(grant, grant.patient, None, utc_now())
        unlisted = terms.hidden_tools | terms.tools_out_of_scope
        return {
            name: tool for name, tool in offered(grant, self.settings.tools).items() if name not in unlisted
        }

    async def call(self, request: Request) -> Reply:
        request.patient = request.grant.patient
        try:
            reply, outcome = await self._answer(request), "ok"
            entry = self._entry(request, outcome, reply)
        except CallError as error:
            reply, outcome = Reply.of(failure(error)), error.code
            entry = self._entry(request, request.ledger.refusal or outcome, reply)
            # A refused read of another patient reaches the agent as not_found.
            refusal = error if isinstance(error, QueryRefused) else error.__context__
            if isinstance(refusal, QueryRefused):
                outcome = "denied"
                self.metrics.count_denial("query", refusal.code)
        except asyncio.CancelledError:
            self._audit.write(entry := self._entry(request, "cancelled", None))
            self._report(request, entry, "cancelled", 0)
            raise
        try:
            with request.ledger.stage("audit"):
                await self._audit.write(entry)
        except CallError as error:
            reply, outcome = Reply.of(failure(error)), error.code
        except asyncio.CancelledError:
            self._report(request, entry, "cancelled", 0)
            raise
        self._report(request, entry, outcome, len(reply.text))
        return reply

    def _report(self, request: Request, entry: Entry, outcome: str, size: int) -> None:
        ledger, seconds = request.ledger, time.perf_counter() - request.started
        self.metrics.count_call(entry, outcome, ledger, seconds, size)
        # The reason for a denial stays in the audit record: a site rule could put a patient's id in it.
        fields = {
            "request": request.id,
            "tool": entry.tool,
            "outcome": outcome,
            "duration_ms": round(seconds * 1000, 2),
            "server_requests": ledger.requests,
            "result_bytes": size,
        }
        log.info("Call %s", request.id, extra={"fields": fields})

    async def _answer(self, request: Request) -> Reply:
        try:
            with self._admission.place(request.grant.caller_key):
                await self._admission.charge(request.grant.caller_key)
                async with asyncio.timeout(self.settings.timeout_s):
                    return await self._run(request)
        except TimeoutError:
            message = f"The call did not finish within {self.settings.timeout_s:g} s."
            raise CallError("timeout", message, "Narrow it with a code or dates, or try again.") from None
        except CallError:
            raise
        except Exception as error:
            # An exception's message can quote a record, so only its type and place are logged.
            fields = {"request": request.id, **described(error)}
            log.error("Request %s failed with %s", request.id, type(error).__name__, extra={"fields": fields})
            fix = f"Tell the gateway's operator the request id, {request.id}."
            raise CallError("internal_error", "The gateway failed.", fix) from None

    async def _run(self, request: Request) -> Reply:
        """Start over if policy changes meanwhile, and the terms of the call may have changed with it."""
        policy = self._backends.policy
        for _ in range(3):
            asked = policy.sets_terms
            terms = await self._settle(request) if asked else _NO_TERMS
            changes = policy.changes
            try:
                reply = await self._run_tool(request, terms)
            except CallError:
                # Kept in a variable, it would form a cycle that holds all that the call fetched.
                if self._terms_stand(asked, changes):
                    raise
            else:
                if self._terms_stand(asked, changes):
                    return reply
            progress, request.ledger = request.ledger.on_progress, Ledger()
            request.ledger.on_progress = progress
        raise PolicyUnavailable("the policy keeps changing")

    def _terms_stand(self, asked: bool, changes: int) -> bool:
        policy = self._backends.policy
        return changes == policy.changes or not (asked or policy.sets_terms)

    async def _settle(self, request: Request) -> CallDecision:
        ledger, tool = request.ledger, TOOLS.get(request.tool)
        if tool and request.grant.access == "clinician":
            # That is for later: a hidden tool must not complain of its arguments.
            with suppress(CallError):
                request.patient = self._revealed(_named_patient(tool, request.arguments.get("patient")))
        with ledger.stage("query_gate"):
            terms, ledger.revision = await self._terms(
                request.grant, request.patient, tool.name if tool else None, request.time
            )
        ledger.flags = terms.flags
        return terms

    def _revealed(self, patient: str | None) -> str | None:
        """Policy knows patients by their real ids, and has yet to say whether this caller uses pseudonyms."""
        target = pseudonyms_for(self._backends.secret).reveal(patient) if patient else None
        return target[1] if target and target[0] == "Patient" else patient

    async def _terms(
        self, grant: Grant, patient: str | None, tool: str | None, time: str
    ) -> tuple[CallDecision, str]:
        facts = call_facts(grant.facts, patient, tool, time, self.settings.privacy)
        terms, revision = await self._backends.policy.terms(facts | {"tools": list(TOOLS)})
        if unknown := terms.hidden_tools - TOOLS.keys():
            raise PolicyUnavailable(f"the policy hides {quoted(min(unknown))}, which is not a tool")
        return terms, revision

    async def _run_tool(self, request: Request, terms: CallDecision) -> Reply:
        tools = offered(request.grant, self.settings.tools)
        for name in terms.hidden_tools:
            tools.pop(name, None)
        if (tool := tools.get(request.tool)) is None:
            fix = f"{did_you_mean(request.tool, tools)}The tools are: {', '.join(tools)}."
            raise CallError("unknown_tool", f"There is no tool {quoted(request.tool)}.", fix)
        given = dict(request.arguments)
        if request.grant.access == "clinician":
            request.patient = _named_patient(tool, given.pop("patient", None))
        budget = self._budget(given.pop("max_bytes", None))
        arguments = parse_arguments(tool.arguments, given)
        call = Call(self._backends, request.grant, request.patient, tool.name, request.ledger)
        if terms.deidentify:
            call.facts["privacy"] = "deidentified"
        chart = Chart(call)
        request.patient = call.patient or None  # The audit needs the real id behind a pseudonym.
        reply = Reply.of(await tool.run(chart, arguments, budget))
        if not budget.fits(reply.body, reply.text):
            raise CallError(
                "over_budget", "The answer does not fit in max_bytes.", "Raise max_bytes, or ask for less."
            )
        return reply

    def _budget(self, asked: object) -> Budget:
        if asked is None or asked == "":
            return Budget(self.settings.default_bytes)
        try:
            size = msgspec.convert(asked, int, strict=False)
        except msgspec.ValidationError:
            size = 0
        if not MIN_RESULT_BYTES <= size <= self.settings.max_bytes:
            fix = f"Give a whole number from {MIN_RESULT_BYTES} to {self.settings.max_bytes}."
            raise invalid_argument(f"Argument max_bytes cannot be {quoted(asked)}.", fix)
        return Budget(size)

    def _entry(self, request: Request, outcome: str, reply: Reply | None) -> Entry:
        ledger, digest, succeeded = request.ledger, self._audit.digest, outcome == "ok"
        released: dict[str, list[str]] = {}
        for reference in ledger.released if succeeded else ():
            released.setdefault(reference.partition("/")[0], []).append(digest(reference))
        withheld: dict[str, dict[str, int]] = {}
        for (kind, reason), count in ledger.withheld.items():
            withheld.setdefault(kind, {})[reason] = count
        return Entry(
            time=request.time,
            request=request.id,
            caller=request.grant.audit_name(digest),
            client=request.client[:100].encode(errors="replace").decode(),
            tool=request.tool if request.tool in TOOLS else "unknown",
            scopes=request.grant.audit_scopes(digest),
            patient=digest(f"Patient/{request.patient}") if request.patient else None,
            released=released,
            counted=dict(ledger.counted) if succeeded else {},
            withheld=withheld,
            result=digest(reply.text) if reply else None,
            outcome=outcome,
            flags=ledger.flags,
            duration_ms=round((time.perf_counter() - request.started) * 1000, 2),
            revision=ledger.revision,
        )


def _named_patient(tool: Tool, named: object) -> str | None:
    if named is not None and named != "":
        return id_argument("patient", str(named).strip().removeprefix("Patient/"))
    if tool.needs_patient:
        raise invalid_argument(
            "Argument patient is missing.", "Give the id of the patient whose chart to read."
        )
    return None

"""The decisions behind one call or record: the facts, the verdict, and the rule that gave it."""

from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import orjson

from chartgate.chart import query_gate
from chartgate.chart.query import Query
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.errors import CallError, SetupError
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import reference_to
from chartgate.gateway import Gateway
from chartgate.policy.bundle import PolicySource
from chartgate.policy.client import Policy
from chartgate.settings import Settings
from chartgate.workbench.caller import Caller
from chartgate.workbench.samples import sample_backends, sample_call
from chartgate_sandbox.files import read_resources
from chartgate_sandbox.server import running_sandbox

T = TypeVar("T")


@dataclass(frozen=True)
class Ruling:
    gate: str
    call: Json  # The part of the input that all decisions of a call share.
    about: Json  # The query, or one record's facts.
    verdict: Json

    @property
    def input(self) -> Json:
        if self.gate == "record":
            return self.call | {"records": [self.about]}
        return self.call | {"query": self.about} if self.about else self.call


@dataclass
class Explanation:
    outcome: str
    revision: str | None
    rulings: list[Ruling] = field(default_factory=list)


class _WatchedPolicy(Policy):
    def __init__(self, url: str, token: str = "") -> None:
        super().__init__(url, token)
        self._rulings: dict[bytes, Ruling] = {}

    def explanation(self, outcome: str) -> Explanation:
        return Explanation(outcome, self.revision, list(self._rulings.values()))

    async def probe(self, tries: int = 3) -> str:
        before = dict(self._rulings)
        revision = await super().probe(tries)
        self._rulings = before
        # Whoever writes a first rule needs to see the facts that no rule reads yet.
        self._needs = msgspec.structs.replace(self._needs, content=True)
        return revision

    async def _ask(
        self, gate: str, facts: Json, shape: type[T], default: Json | None = None
    ) -> tuple[T, str]:
        decision, revision = await super()._ask(gate, facts, shape, default)
        answer, call = msgspec.to_builtins(decision), orjson.loads(orjson.dumps(facts))
        if gate == "record":
            pairs = list(zip(call.pop("records"), answer["verdicts"], strict=False))
        else:
            pairs = [(call.pop("query", {}), answer)]
        for about, verdict in pairs:
            key = orjson.dumps([gate, call.get("patient"), about])
            self._rulings[key] = Ruling(gate, call, about, verdict)
        return decision, revision


class _WatchedGateway(Gateway):
    async def explain(self, caller: Caller, tool: str, arguments: dict[str, Any]) -> Explanation:
        # The audit record has the caller that policy saw, so its client names who really asked.
        own = await self._local_grant()
        self._grant = caller.in_place_of(own)
        reply = await self.reply(tool, arguments, f"policy explain by {own.audit_name(self.audit.digest)}")
        error = reply.body.get("error")
        return self._watched.explanation(f"{error['code']}: {error['message']}" if error else "ok")

    async def _open_policy(self, stack: AsyncExitStack) -> Policy:
        await super()._open_policy(stack)
        own, settings = self.local_opa, self.settings
        address = (own.url, own.token) if own else (settings.opa_url, settings.opa_token)
        self._watched = await stack.enter_async_context(_WatchedPolicy(*address))
        with suppress(CallError):
            await self._watched.probe()
        return self._watched


async def explain_call(
    settings: Settings, caller: Caller, tool: str, arguments: dict[str, Any]
) -> Explanation:
    """A real call, audited like any other. Its result is dropped."""
    async with _WatchedGateway(settings) as gateway:
        return await gateway.explain(caller, tool, arguments)


async def explain_record(
    source: PolicySource, caller: Caller, file: Path, patient: str | None
) -> Explanation:
    """As if the record were read. The file may also hold its Patient, and the Medications that it refers to."""
    resources = list(read_resources(file))
    record = _the_record(resources, file)
    patient = patient or _patient_of(record, file)
    async with running_sandbox(resources) as url, sample_backends(source, url, _WatchedPolicy) as backends:
        try:
            call = await sample_call(backends, caller, patient, "fhir_read")
            await query_gate.authorize(call, Query("read", record["resourceType"], record["id"]))
            (ruled,) = await RecordGate(call).admit([record])
            outcome = f"withheld: {ruled}" if isinstance(ruled, str) else "released"
        except QueryRefused as refusal:
            outcome = f"refused: {refusal.code}"
        except CallError as error:
            outcome = f"{error.code}: {error.message}"
        assert isinstance(backends.policy, _WatchedPolicy)
        return backends.policy.explanation(outcome)


def _the_record(resources: list[Json], file: Path) -> Json:
    own = [resource for resource in resources if resource["resourceType"] in PATIENT_LINKS]
    records = [resource for resource in own if resource["resourceType"] != "Patient"] or own
    if len(records) != 1:
        raise SetupError(
            f"{file} holds {len(records)} records of a patient, and --record explains one. "
            "For many, use `chartgate policy diff`."
        )
    return records[0]


def _patient_of(record: Json, file: Path) -> str:
    kind = record["resourceType"]
    named = (
        [reference_to(record)]
        if kind == "Patient"
        else texts(record, PATIENT_LINKS[kind].element, "reference")
    )
    if not (named and named[0].startswith("Patient/")):
        raise SetupError(
            f"The record in {file} names no Patient/<id>. Say whose chart is read with --patient."
        )
    return named[0].split("/")[1]

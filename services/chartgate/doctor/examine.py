"""Every check, in order. One that depends on a failed one is left out."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack

from msgspec.structs import replace

from chartgate.chart import query_gate
from chartgate.chart.call import Backends, Call, Ledger
from chartgate.chart.query import Query
from chartgate.doctor import server as checks
from chartgate.doctor.finding import Finding
from chartgate.doctor.machine import check_audit, check_proxies
from chartgate.doctor.qualify import TRIED, Trial, TypeTrials, qualification_of
from chartgate.doctor.sign_in import check_callers
from chartgate.errors import CallError, SetupError
from chartgate.fhir.references import is_id
from chartgate.gateway import Gateway, local_grant
from chartgate.policy.client import Policy, PolicyUnavailable
from chartgate.settings import Settings
from chartgate.store.memory import MemoryStore
from chartgate.upstream.client import FhirServer
from chartgate.upstream.qualification import Qualification, save_qualification, software_of

_SIDECAR_FIX = "Check opa_url and opa_token, that OPA runs, and that it has loaded Chartgate's bundle."


async def examine(
    load: Callable[[], Settings], *, patient: str = "", qualify: bool = False
) -> AsyncIterator[Finding]:
    """`patient` is the chart to test with, in place of the bound one."""
    async with AsyncExitStack() as stack:
        try:
            settings = load().checked()
            if patient := patient.strip().removeprefix("Patient/"):
                if not is_id(patient):
                    raise SetupError(
                        "Option --patient: give a Patient's id (letters, digits, dots and dashes)."
                    )
                if settings.patient:
                    settings = replace(settings, patient=patient)
            server = await stack.enter_async_context(FhirServer(settings))
            # Remote callers bring grants of their own, so the operator stands in for them.
            stand_in = settings.signs_callers_in and not settings.patient
            operator = replace(settings, access="clinician") if stand_in else settings
            grant = await local_grant(operator, server, "local:doctor")
        except SetupError as error:
            yield Finding("FAIL", "settings", "The gateway would not start.", str(error))
            return
        yield Finding("ok", "settings", "Valid.")
        yield check_audit(settings)
        yield check_proxies(settings)
        if settings.signs_callers_in:
            yield await check_callers(settings, server.transport.send)
        try:
            policy = await _open_policy(settings, stack)
            yield Finding(
                "ok", "policy", f"Revision {await policy.probe()} refuses the probes of another patient."
            )
        except (SetupError, PolicyUnavailable) as error:
            yield _policy_failure(error)
            yield Finding("skip", "server", "Nothing is sent without a working policy.")
            return
        backends = Backends(settings, server, policy, MemoryStore(settings.retention_bytes))
        call = Call(backends, grant, patient or grant.patient, "fhir_search", Ledger())
        async for finding in _examine_server(call, qualify):
            yield finding


async def _open_policy(settings: Settings, stack: AsyncExitStack) -> Policy:
    # In a scratch folder, so that the real audit gains no chain that belongs to whoever runs this.
    scratch = stack.enter_context(tempfile.TemporaryDirectory())
    # That folder has no saved login, and this gateway makes no call.
    idle = replace(settings, state_dir=scratch, patient="", access="clinician")
    return (await stack.enter_async_context(Gateway(idle))).policy


def _policy_failure(error: SetupError | PolicyUnavailable) -> Finding:
    if isinstance(error, PolicyUnavailable):
        return Finding("FAIL", "policy", f"Not ready, because {error.cause}.", _SIDECAR_FIX)
    return Finding(
        "FAIL", "policy", str(error), "Correct that, in policy_dir or bundle_dir if it names a rule."
    )


async def _examine_server(call: Call, qualify: bool) -> AsyncIterator[Finding]:
    steps = {"server": checks.check_server, "profile": checks.check_profile, "sign-in": checks.check_sign_in}
    if call.patient:
        steps |= {
            "patient": checks.check_patient,
            "searches": checks.check_searches,
            "paging": checks.check_paging,
        }
    for name, step in steps.items():
        yield (finding := await _within_deadline(name, step(call), call.settings.timeout_s))
        if finding.verdict == "FAIL":
            return
    if not call.patient:
        yield Finding(
            "FAIL" if qualify else "skip", "patient", "No chart to test with.", "Give --patient ID."
        )
    elif qualify:
        try:
            async for finding in _qualify(call):
                yield finding
        except CallError as error:
            yield checks.failed("qualify", error)
        except TimeoutError:
            yield _too_slow("qualify")
        except SetupError as error:
            yield Finding("FAIL", "qualify", "Nothing was saved.", str(error))


async def _within_deadline(name: str, check: Awaitable[Finding], seconds: float) -> Finding:
    try:
        return await asyncio.wait_for(check, seconds)
    except CallError as error:
        return checks.failed(name, error)
    except TimeoutError:
        return _too_slow(name)


def _too_slow(name: str) -> Finding:
    fix = "Check fhir_url, the firewall and the setting proxy, or raise timeout_s."
    return Finding("FAIL", name, "The server did not answer in time.", fix)


async def _qualify(call: Call) -> AsyncIterator[Finding]:
    settings = call.settings
    statement = await asyncio.wait_for(query_gate.fetch(call, Query("metadata")), settings.timeout_s)
    if not (software := software_of(statement)):
        detail = "The server states no software version, so an upgrade would go unnoticed."
        yield Finding(
            "FAIL", "qualify", detail, "Do without --qualify: the gateway filters and sorts by itself."
        )
        return
    # An earlier qualification must not steer what is sent.
    call.server.dialect.qualified = Qualification()
    trials: list[Trial] = []
    for resource_type, names in TRIED.items():
        found = await asyncio.wait_for(TypeTrials(call, resource_type).run(), settings.timeout_s * len(names))
        trials += found
        yield Finding("ok" if found else "skip", "qualify", f"{resource_type}: {_summary(found)}.")
    if all(trial.result == "inconclusive" for trial in trials):
        fix = "Give --patient with the id of a patient who has years of records."
        yield Finding("FAIL", "qualify", "This chart proves nothing, so nothing was saved.", fix)
        return
    qualification = replace(
        qualification_of(trials), fhir_url=settings.fhir_url, software=software, time=call.time
    )
    path = save_qualification(settings, qualification)
    yield Finding("ok", "qualify", f"Saved for {software} in {path}. A gateway reads it when it starts.")


def _summary(trials: list[Trial]) -> str:
    names: dict[str, list[str]] = {}
    for trial in trials:
        names.setdefault(trial.result, []).append(
            f"_sort={trial.name}" if trial.kind == "sort" else trial.name
        )
    return (
        "; ".join(f"{result} {', '.join(names[result])}" for result in sorted(names))
        or "nothing to compare with"
    )

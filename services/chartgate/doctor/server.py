"""Checks of the FHIR server. Its FHIR requests pass the query gate, like any call's."""

import re

from yarl import URL

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark, Feed
from chartgate.chart.plan import Plan
from chartgate.chart.query import Query
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import OutOfScope, QueryRefused
from chartgate.chart.together import together
from chartgate.doctor.finding import Finding
from chartgate.errors import CallError
from chartgate.fhir.elements import objects, texts
from chartgate.tools.overview.sections import SECTIONS
from chartgate.upstream.failures import ServerFailure, SignInFailure, invalid_reply
from chartgate.upstream.qualification import software_of
from chartgate.upstream.searchset import link_target, read_searchset

_BASE = "Set fhir_url to the FHIR base URL: the one below which /metadata lies."
_FIXES = {
    "server_unreachable": "Check fhir_url, that the server runs, and the setting proxy. "
    "For a private certificate authority, set ca_bundle.",
    "server_sign_in": "Set fhir_client_id and fhir_client_secret (with fhir_scope), or a current fhir_token, "
    "or run `chartgate login`.",
    "server_forbidden": "Give the gateway's client read access on the server, and check fhir_scope.",
    "server_redirect": "Set fhir_url to the address that the server redirects to.",
    "server_unsupported": _BASE,
    "server_reply_invalid": _BASE,
}
_PAGED_TYPES = ("Encounter", "Observation", "Condition")


def failed(check: str, error: CallError) -> Finding:
    if isinstance(error, SignInFailure):
        return Finding("FAIL", "sign-in", error.message, error.remedy)
    if isinstance(error, QueryRefused):
        return Finding("FAIL", check, error.message, "Allow this request in the policy.")
    fix = _FIXES.get(error.code, "See the server's own log, and try again.")
    return Finding("FAIL", "sign-in" if error.code == "server_sign_in" else check, error.message, fix)


async def check_server(call: Call) -> Finding:
    statement = await query_gate.fetch(call, Query("metadata"))
    if statement.get("resourceType") != "CapabilityStatement":
        raise invalid_reply("is not a CapabilityStatement")
    call.server.dialect.learn(statement)
    release = re.match(r"[\d.]{0,12}", "".join(texts(statement, "fhirVersion")))
    version = release[0] if release else ""
    if not version.startswith("4.0"):
        detail = f"It speaks FHIR {version or 'of no stated version'}, not R4 (4.0)."
        return Finding("FAIL", "server", detail, "Set fhir_url to the server's R4 base URL.")
    return Finding(
        "ok", "server", f"{software_of(statement) or 'Software of no stated version'}, FHIR {version}."
    )


async def check_profile(call: Call) -> Finding:
    dialect = call.server.dialect
    detail = (
        f"{dialect.profile.name}, {'as set' if call.settings.fhir_profile else 'by its CapabilityStatement'}"
    )
    if dialect.qualified.software:
        return Finding("ok", "profile", f"{detail}; qualified at {dialect.qualified.time}.")
    if dialect.saved:
        detail += f". The qualification of {dialect.saved.software} no longer applies."
        return Finding("warn", "profile", detail, "Run chartgate doctor --qualify.")
    return Finding("ok", "profile", f"{detail}; not qualified.")


async def check_sign_in(call: Call) -> Finding:
    if call.grant.credentials:
        await call.grant.credentials.token()
        return Finding("ok", "sign-in", "The saved login gives a token.")
    if call.server.credentials is None:
        return Finding("ok", "sign-in", "No credentials are set.")
    await call.server.credentials.token()
    return Finding(
        "ok", "sign-in", "A token was issued." if call.settings.fhir_client_id else "A fixed token is set."
    )


async def check_patient(call: Call) -> Finding:
    try:
        patient = await query_gate.fetch(call, Query("read", "Patient", call.patient))
    except ServerFailure as failure:
        if failure.status not in (404, 410):
            raise
        fix = "Give the Patient's id on this server, which is not the medical record number."
        return Finding("FAIL", "patient", "The server has no Patient with that id.", fix)
    if isinstance(reason := (await RecordGate(call).admit([patient]))[0], str):
        fix = "Change the policy, or choose another patient."
        return Finding("FAIL", "patient", f"Policy withholds the Patient record (rule {reason}).", fix)
    if any(
        "Patient/" in target
        for link in objects(patient, "link")
        for target in texts(link, "other", "reference")
    ):
        detail = "It is linked to another Patient, so every result will be partial."
        return Finding("warn", "patient", detail, "If it was merged, give the id that replaced it.")
    return Finding("ok", "patient", "It exists, and policy releases it.")


async def check_searches(call: Call) -> Finding:
    """The summary's searches. Servers grant access type by type."""
    plans = [Plan(call, *search) for section in SECTIONS for search in section.searches()]
    errors = await together(_refusal(call, plan) for plan in plans)
    refused = {plan.type: error for plan, error in zip(plans, errors, strict=True) if error}
    if closed := [
        kind for kind, e in refused.items() if isinstance(e, OutOfScope) or e.code == "server_forbidden"
    ]:
        level = "patient" if call.grant.credentials else "system"
        scopes = " ".join(f"{level}/{kind}.rs" for kind in closed)
        fix = f"Grant the gateway's client {scopes} (.read in SMART 1) on the server, and check fhir_scope."
        return Finding("FAIL", "searches", f"No access to {', '.join(closed)}.", fix)
    if refused:
        causes = ", ".join(f"{kind} ({error.code})" for kind, error in refused.items())
        fix = "If that is not meant, check the policy, and that the server has these types."
        return Finding("warn", "searches", f"The summary will lack {causes}.", fix)
    return Finding("ok", "searches", "Each type in the summary can be searched.")


async def _refusal(call: Call, plan: Plan) -> CallError | None:
    queries = plan.category_queries().values() if plan.missing else [plan.query(1)]
    if (query := next(iter(queries), None)) is None:
        return plan.criteria_required()
    try:
        read_searchset(await query_gate.fetch(call, query), plan.type)
    except (QueryRefused, ServerFailure) as error:
        if error.code == "server_sign_in":
            raise
        return error
    return None


async def check_paging(call: Call) -> Finding:
    """Follow one real next link. Behind a proxy, they often name a host that is not fhir_url's."""
    server, searched = call.server, False
    for plan in (Plan(call, resource_type, ()) for resource_type in _PAGED_TYPES):
        query = plan.query(1)
        if plan.missing:
            continue
        try:
            link = read_searchset(await query_gate.fetch(call, query), plan.type).next_link
        except (QueryRefused, ServerFailure) as error:
            refusal = error
            continue
        searched = True
        if link is None:
            continue
        if link_target(link, server.url_of(query.target()), server.base) is None:
            fix = f"If that is this server, add its base URL to fhir_aliases: {{base}} in {plan.profile.next_link}"
            return Finding("FAIL", "paging", f"Next links lead to {_origin(link)}, outside fhir_url.", fix)
        coverage = Coverage(call.time)
        feed = Feed(call, RecordGate(call), plan, Bookmark((), query), coverage)
        for _ in range(2):
            if not feed.finished:
                await feed.next_page()
        if "link_refused" in coverage.reasons:
            fix = "Add the links' parameters to paging_params, or their path to paging_paths, in the policy's data."
            return Finding("FAIL", "paging", "Policy refuses this server's next links.", fix)
        return Finding("ok", "paging", "A next link was followed.")
    if not searched:
        raise refusal
    return Finding("skip", "paging", "Searches work, but none had a second page.")


def _origin(link: str) -> str:
    """The rest of a link can name the patient."""
    try:
        return str(URL(link).origin())
    except ValueError:
        return "an unreadable address"

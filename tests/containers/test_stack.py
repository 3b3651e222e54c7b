"""The running stack with the sandbox profile. Each test leaves it as it found it."""

import re

import aiohttp
import pytest

from tests.harness import code_of, eventually, ids

NO_ENCOUNTERS = 'deny_query contains "no_encounters" if input.query.type == "Encounter"'
DECISION = "http://opa:8181/v1/data/chartgate/query/decision"


async def until_encounters(agent, *, allowed):
    async def settled():
        result = await agent.search("Encounter")
        return bool(result.get("rows")) if allowed else "no_encounters" in agent.text

    await eventually(settled, 30)


def edit_refused(stack):
    _, metrics = stack.request("gateway", "GET", "http://policy:8282/metrics")
    return float(re.search(r"^chartgate_policy_edit_refused (.*)", metrics, re.MULTILINE)[1])


def audit_records(stack):
    verdict = stack.inside("gateway", "chartgate", "audit", "verify")
    return int(re.match(r"Verified ([\d,]+) record", verdict)[1].replace(",", ""))


def test_the_sandbox_runs_instead_of_hapi(stack):
    services = {container.Service for container in stack.compose.get_containers(include_all=True)}
    assert services == {"gateway", "opa", "policy", "sandbox", "secrets"}


async def test_a_search_and_a_refusal(agent):
    assert ids(await agent.search("Observation", "code=4548-4"))
    assert ids(await agent.read("Patient", "patient-1")) == ["patient-1"]
    assert code_of(await agent.read("Patient", "patient-2")) == "not_found"
    assert code_of(await agent.search("Observation", "subject.name=x"))


async def test_the_published_port_needs_the_token(stack):
    async with aiohttp.ClientSession() as session, session.post(stack.url, json={}) as response:
        assert response.status == 401


async def test_a_policy_edit_takes_effect_and_a_broken_one_does_not(stack, agent):
    assert ids(await agent.search("Encounter"))
    stack.write_rules(NO_ENCOUNTERS)
    await until_encounters(agent, allowed=False)
    assert edit_refused(stack) == 0

    stack.write_rules("deny_query contains if {")
    await eventually(lambda: edit_refused(stack) == 1, 30)
    assert re.search(r"Policy edit refused.*site\.rego", stack.compose.get_logs("policy")[0], re.DOTALL)
    await until_encounters(agent, allowed=False)
    assert ids(await agent.search("Condition"))

    stack.write_rules("")
    await until_encounters(agent, allowed=True)
    assert edit_refused(stack) == 0


async def test_nothing_is_released_while_opa_is_stopped(stack, agent):
    stack.run("stop", "opa")
    try:
        assert code_of(await agent.search("Encounter")) == "policy_unavailable"
        await eventually(lambda: stack.request("gateway", "GET", "http://127.0.0.1:9090/readyz")[0] == 503)
    finally:
        stack.run("start", "opa")
    await until_encounters(agent, allowed=True)


async def test_an_edit_made_while_the_policy_service_was_away_arrives(stack, agent):
    stack.run("stop", "policy")
    assert stack.inspect("policy")["State"]["ExitCode"] == 0
    stack.write_rules(NO_ENCOUNTERS)
    assert ids(await agent.search("Encounter"))
    stack.run("start", "policy")
    await until_encounters(agent, allowed=False)
    stack.write_rules("")
    await until_encounters(agent, allowed=True)


def test_opa_answers_the_gateway_alone_and_takes_no_policy(stack):
    token = stack.secret("opa-token")
    bundle_token = stack.inside("policy", "cat", "/run/secrets/bundle-token")
    assert stack.request("gateway", "POST", DECISION, token)[0] == 200
    for other in ("", bundle_token, stack.secret("token")):
        assert stack.request("policy", "POST", DECISION, other)[0] == 401
    for method, path in ("PUT", "policies/mine"), ("PUT", "data/gateway"), ("GET", "data/gateway"):
        assert stack.request("gateway", method, f"http://opa:8181/v1/{path}", token)[0] == 401
    assert stack.request("gateway", "GET", "http://policy:8282/bundle.tar.gz")[0] == 401
    assert stack.request("gateway", "GET", "http://policy:8282/bundle.tar.gz", bundle_token)[0] == 200


@pytest.mark.parametrize("service", ["gateway", "policy", "sandbox"])
def test_not_root_read_only_and_without_capabilities(stack, service):
    status = stack.inside(service, "cat", "/proc/1/status")
    assert re.search(r"^Uid:\s+10001\s", status, re.MULTILINE)
    assert re.search(r"^CapBnd:\s+0+$", status, re.MULTILINE)
    assert re.search(r"^NoNewPrivs:\s+1$", status, re.MULTILINE)
    assert re.search(r"^\S+ / \S+ ro,", stack.inside(service, "cat", "/proc/mounts"), re.MULTILINE)


async def test_logs_and_the_audit_volume_hold_no_secret(stack, agent):
    assert ids(await agent.search("Condition"))
    logs = "".join(stack.compose.get_logs("gateway", "opa", "policy", "secrets"))
    volume = stack.inside("gateway", "grep", "-r", "", "/var/lib/chartgate")
    secrets = {stack.secret(name) for name in ("token", "audit-key", "opa-token")}
    assert len(secrets) == 3
    assert "fhir_search" in volume
    assert not [secret for secret in (*secrets, "patient-1") if secret in logs + volume]


async def test_sigterm_is_a_clean_stop_and_the_audit_outlasts_the_containers(stack):
    async with stack.agent() as agent:
        assert ids(await agent.search("Condition"))
    token, before = stack.secret("token"), audit_records(stack)

    stack.run("stop", "gateway")
    assert stack.inspect("gateway")["State"]["ExitCode"] == 0
    stack.run("down")
    stack.run("up", "--wait")

    assert stack.secret("token") == token
    assert audit_records(stack) >= before > 0
    async with stack.agent() as agent:
        assert ids(await agent.search("Condition"))
    assert audit_records(stack) > before


def test_hapi_is_not_started_beside_the_sandbox(stack):
    refused = stack.run("--profile=monitoring", "up", "--dry-run", "--detach", check=False)
    assert refused.returncode
    assert "-fhir" in refused.stderr

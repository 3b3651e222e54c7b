import asyncio
import os
import sys
from pathlib import Path

import pytest
from aiohttp import web

from chartgate.doctor.examine import examine
from chartgate.listening import listening
from tests.harness import bundle, labelled, record
from tests.upstream.charts import statement

CLIENT = {"fhir_client_id": "app", "fhir_client_secret": "MARKER"}


@pytest.fixture
def failures(settings):
    async def run(**changes):
        findings = [finding async for finding in examine(lambda: settings(**changes))]
        assert "MARKER" not in "".join(map(str, findings))
        return {finding.check: finding.fix for finding in findings if finding.verdict == "FAIL"}

    return run


async def test_healthy_deployment_passes_and_is_left_alone(failures, settings):
    assert await failures() == await failures(access="clinician") == {}
    assert not Path(settings().state_dir).exists()


@pytest.mark.parametrize(
    ("changes", "check", "fix"),
    [
        ({"fhir_url": ""}, "settings", "CHARTGATE_FHIR_URL"),
        ({"fhir_profile": "epik"}, "settings", "'epic'"),
        ({"opa_token": "MARKER"}, "policy", "opa_token"),
        ({"state_dir": f"{__file__}/state"}, "audit", "state_dir"),
        ({"patient": "MARKER"}, "patient", "medical record number"),
        (CLIENT, "sign-in", "Set fhir_token_url"),
    ],
)
async def test_wrong_setting_gets_its_fix(failures, changes, check, fix):
    found = await failures(**changes)
    assert list(found) == [check]
    assert fix in found[check]


@pytest.mark.parametrize(
    ("path", "reply", "check", "fix"),
    [
        ("metadata", web.Response(text="<html>MARKER"), "server", "base URL"),
        ("metadata", statement() | {"fhirVersion": "3.0.2"}, "server", "R4"),
        ("Patient/p", web.Response(status=401), "sign-in", "fhir_client_id"),
        ("Patient/p", web.Response(status=403), "patient", "fhir_scope"),
        ("Patient/p", {"resourceType": "Patient", "id": "p", "meta": labelled("R")}, "patient", "policy"),
        ("Observation", web.Response(status=403), "searches", "system/Observation.rs"),
        ("MedicationRequest", web.Response(status=403), "searches", "system/MedicationRequest.rs"),
        ("Encounter", bundle(next_link="http://a.invalid/Encounter?id=MARKER"), "paging", "fhir_aliases"),
        ("Encounter", bundle(next_link="Encounter?_odd=MARKER"), "paging", "paging_params"),
    ],
)
async def test_server_fault_gets_its_fix(failures, fhir, path, reply, check, fix):
    fhir.script(path, reply)
    found = await failures()
    assert list(found) == [check]
    assert fix in found[check]


async def test_a_type_that_the_server_lacks_is_no_failure(failures, fhir):
    fhir.script("MedicationStatement", web.Response(status=404))
    assert await failures() == {}


async def test_stopped_server_and_broken_policy(failures, site, fhir):
    async with listening(web.Application()) as origin:
        pass
    assert list(await failures(fhir_url=origin)) == ["server"]
    assert list(await failures(policy_dir=site("deny_query contains"))) == ["policy"]
    assert fhir.requests == []


@pytest.mark.parametrize(
    ("patient", "status", "line"),
    [("p", 0, "A next link was followed"), ("MARKER", 1, "Fix: ")],
    ids=["found", "missing"],
)
async def test_command(fhir, opa, tmp_path, patient, status, line):
    fhir.add(record("Encounter", "MARKER-1"), record("Encounter", "MARKER-2"))
    fhir.page_size = 1
    given = {
        "FHIR_URL": fhir.url,
        "ACCESS": "clinician",
        "STATE_DIR": tmp_path,
        "OPA_URL": opa.url,
        "OPA_TOKEN": opa.token,
    }
    environment = {f"CHARTGATE_{name}": str(value) for name, value in given.items()}
    environment["all_proxy"] = fhir.url.replace("//", "//user:MARKER@")
    command = [sys.executable, "-m", "chartgate", "doctor", "--patient", patient]
    process = await asyncio.create_subprocess_exec(
        *command,
        env=os.environ | environment,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    out = (await process.communicate())[0].decode()

    assert process.returncode == status, out
    assert line in out
    assert "all_proxy" in out
    assert not any(secret in out for secret in ("MARKER", opa.token))

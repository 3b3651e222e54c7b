"""Health, readiness and metrics, over real sockets."""

import asyncio
import shutil
from pathlib import Path

from aiohttp import web

from chartgate.listening import listening
from chartgate.server.metrics import MAX_NAMES
from tests.harness import TOKEN, code_of, eventually, ids, labelled, observation
from tests.operation.scraping import get, scrape


async def test_calls_are_counted(agent, admin, fhir):
    fhir.add(observation("a"), observation("b"), observation("c", "q"), observation("d", meta=labelled("R")))
    assert ids(await agent.search("Observation")) == ["a", "b"]
    sent = len(agent.text.encode())
    await agent.search("Observation", "_include=x")
    sent += len(agent.text.encode())
    assert code_of(await agent.read("Patient", "q")) == "not_found"
    sent += len(agent.text.encode())

    seen = await scrape(await admin(agent))

    assert seen.total("calls_total") == seen.total("call_seconds_count") == 3
    assert seen.total("calls_total", tool="fhir_search", outcome="ok") == 1
    assert seen.total("calls_total", outcome="denied") == 2
    assert {(*s.labels.values(), s.value) for s in seen.series("denials_total") if s.value} == {
        ("query", "param_not_listed", 1),
        ("query", "other_patient", 1),
        ("record", "other_patient", 1),
        ("record", "security_label", 1),
    }
    assert seen.total("records_released_total") == seen.total("records_withheld_total") == 2
    assert seen.total("result_bytes_total") == sent
    assert seen.total("fetched_bytes_total") > 0
    stages = {s.labels["stage"]: s.value for s in seen.series("stage_seconds_count")}
    assert stages == {"query_gate": 3, "server": 1, "record_gate": 1, "audit": 3}
    assert seen.total("policy_info", revision=agent.audit()[-1]["revision"]) == 1


async def test_each_gateway_counts_its_own(start, admin):
    busy, idle = await start(), await start()
    await busy.search("Observation")
    assert [(await scrape(await admin(each))).total("calls_total") for each in (busy, idle)] == [1, 0]


async def test_requests_turned_away_are_counted(agent, admin):
    signed = {"Authorization": f"Bearer {TOKEN}"}
    await get(agent.url)
    await get(agent.url, **signed, Origin="https://elsewhere.example")
    await get(agent.url, **signed, Host="elsewhere.example")
    await agent.search("Observation")

    counted = (await scrape(await admin(agent))).series("http_refusals_total")

    assert {s.labels["status"]: s.value for s in counted} == {"401": 1, "403": 1, "421": 1}


async def test_invented_names_do_not_grow_the_labels(start, admin, site, fhir):
    rule = 'deny_record contains {"index": i, "reason": sprintf("rule_%d", [i])} if input.records[i].type == "Observation"'
    agent = await start(policy_dir=site(rule))
    fhir.add(*(observation(f"o{n}", meta=labelled(f"label{n}")) for n in range(100)))
    await agent.search("Observation")
    await agent.call("invented_tool")

    seen = await scrape(await admin(agent))

    assert len(seen.series("denials_total", gate="record")) == MAX_NAMES + 1
    assert seen.total("denials_total", gate="record") == 100
    assert seen.total("calls_total", tool="unknown", outcome="unknown_tool") == 1
    assert "invented" not in seen.text


async def test_a_refused_edit_shows_until_it_is_mended(start, admin, site):
    origin = await admin(await start(policy_dir=site()))
    before = await scrape(origin)

    async def shows(refused):
        seen = await scrape(origin)
        return seen.total("policy_edit_refused") == refused and seen

    site("not Rego")
    seen = await eventually(lambda: shows(1))
    assert seen.series("policy_info") == before.series("policy_info")
    assert seen.total("ready") == 1
    site()
    await eventually(lambda: shows(0))


async def test_not_ready_while_the_audit_log_fails(agent, admin, fhir):
    origin, folder = await admin(agent), Path(agent.gateway.settings.state_dir, "audit")
    fhir.add(observation("a"))
    assert await get(f"{origin}/readyz") == (200, "Ready.\n")
    shutil.rmtree(folder)
    folder.touch()

    assert code_of(await agent.search("Observation")) == "audit_unavailable"

    assert await get(f"{origin}/readyz") == (503, "Not ready, because the audit log cannot be written.\n")
    seen = await scrape(origin)
    assert seen.total("calls_total", outcome="audit_unavailable") == 1
    assert seen.total("ready") == seen.total("records_released_total") == 0


async def test_alive_but_not_ready_without_a_decision(start, admin, opa):
    origin = await admin(await start(opa_url=opa.url, opa_token="wrong"))
    assert await get(f"{origin}/readyz") == (503, "Not ready, because OPA refused the gateway's token.\n")
    assert (await get(f"{origin}/healthz"))[0] == 200


async def test_a_hanging_opa_does_not_hang_the_scrape(start, admin, monkeypatch):
    monkeypatch.setattr("chartgate.server.admin.PROBE_S", 0.05)
    hanging = False

    async def decide(_):
        return await asyncio.Future() if hanging else web.Response(status=500)

    app = web.Application()
    app.router.add_post("/{path:.*}", decide)
    async with listening(app, grace_s=0.01) as url:
        origin = await admin(await start(opa_url=url))
        hanging = True
        assert await get(f"{origin}/readyz") == (
            503,
            "Not ready, because OPA did not answer within 0.05 s.\n",
        )
        assert [sample.value for sample in (await scrape(origin)).series("ready")] == [0]

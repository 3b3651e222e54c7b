import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from chartgate import Gateway
from chartgate.errors import SetupError
from chartgate.listening import listening
from chartgate.policy.bundle import SHIPPED
from tests.harness import code_of, eventually, ids, loinc, observation, reasons, record

NO_HIV = 'deny_record contains {"index": i, "reason": "hiv_test"} if "http://loinc.org|7917-8" in input.records[i].codes'
ALLOW = {"allow": True, "reason": "yes"}


@pytest.mark.parametrize(
    "body", [{}, [], {"result": True}, {"result": {"allow": "true", "reason": "x"}}, {"result": ALLOW}]
)
async def test_only_a_well_formed_policy_releases(start, fhir, body):
    async def answer(_):
        return web.json_response(body)

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    async with listening(app) as origin:
        agent = await start(opa_url=origin)
        assert code_of(await agent.search("Observation")) == "policy_unavailable"
    assert code_of(await agent.search("Observation")) == "policy_unavailable"
    assert fhir.requests == []
    assert len(agent.audit()) == 2


async def test_sidecar_needs_its_token(start, opa):
    assert code_of(await (await start(opa_url=opa.url)).search("Observation")) == "policy_unavailable"
    assert code_of(await (await start(opa_url=opa.url, opa_token=opa.token)).search("Observation")) is None


async def test_replaced_bundle_must_pass_the_probes(start, settings, fhir, tmp_path, caplog):
    folder = shutil.copytree(SHIPPED / "chartgate", tmp_path / "bundle")
    agent = await start(bundle_dir=str(folder))
    fhir.add(observation("own"), observation("theirs", "q"))
    assert ids(await agent.search("Observation")) == ["own"]

    rules = folder / "record" / "ownership.rego"
    rules.write_text(rules.read_text().replace("record.subject == _patient", "true"))

    await eventually(lambda: "does not refuse another patient" in caplog.text)
    assert ids(await agent.search("Observation")) == ["own"]
    with pytest.raises(SetupError, match="does not refuse another patient"):
        await Gateway(settings(bundle_dir=str(folder))).__aenter__()


@pytest.mark.parametrize(
    "rule",
    [
        'deny_record contains "no_index" if input.records[_].type == "Goal"',
        'deny_query contains "x" if { input.query.type == "Goal"; to_number(input.tool) }',
    ],
)
async def test_failing_site_rule_releases_nothing(start, fhir, site, rule):
    agent = await start(policy_dir=site(rule))
    fhir.add(record("Goal", "g"), observation("o"))
    assert code_of(await agent.search("Goal")) == "policy_unavailable"
    assert ids(await agent.search("Observation")) == ["o"]


async def test_site_rules_narrow(start, fhir, site):
    agent = await start(
        policy_dir=site(f'{NO_HIV}\ndeny_query contains "no_encounters" if input.query.type == "Encounter"')
    )
    fhir.add(observation("a1c"), observation("hiv", component=[{"code": loinc("7917-8")}]))

    assert code_of(await agent.search("Encounter")) == "no_encounters"
    assert fhir.requests == []
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["a1c"], [])
    assert agent.audit()[-1]["withheld"] == {"Observation": {"hiv_test": 1}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("package chartgate.query\n_permitted := true", "package chartgate.site"),
        ("package chartgate.site\ndeny_query contains", "site.rego"),
        ("package chartgate.site\ndeny_query := true", "conflicting"),
        ('package chartgate.site\n_x := http.send({"url": input.patient})', "http.send"),
    ],
)
async def test_unsound_site_policy_stops_start_up(settings, tmp_path, text, cause):
    (tmp_path / "site.rego").write_text(text)
    with pytest.raises(SetupError, match=cause):
        await Gateway(settings(policy_dir=str(tmp_path))).__aenter__()


async def test_edit_reaches_old_cursors_and_handles(start, fhir, site):
    agent = await start(policy_dir=site())
    fhir.add(
        *(
            observation(id_, code=loinc("7917-8" if "hiv" in id_ else "1"))
            for id_ in ("a", "hiv1", "hiv2", "b")
        )
    )
    first = await agent.search("Observation", page_size=2)

    site(NO_HIV)

    async def applied():
        return ids(await agent.call("fhir_result", handle=first["handle"])) == ["a"]

    await eventually(applied)
    rest = await agent.call("fhir_page", cursor=first["cursor"])
    assert (ids(rest), reasons(rest)) == (["b"], ["policy_changed"])
    assert agent.audit()[0]["revision"] != agent.audit()[-1]["revision"]


@pytest.mark.parametrize("edit", ["deny_record contains", 'deny_query contains "x" if to_number(input.tool)'])
async def test_broken_edit_keeps_the_last_good_policy(start, fhir, site, caplog, edit):
    agent = await start(policy_dir=site(NO_HIV))
    fhir.add(observation("a"), observation("hiv", code=loinc("7917-8")))

    site(edit)

    await eventually(lambda: "Policy edit refused" in caplog.text)
    assert ids(await agent.search("Observation")) == ["a"]


async def test_killed_opa_comes_back(start, fhir):
    agent = await start(opa_url="")
    fhir.add(observation("a"))

    os.kill(agent.gateway.local_opa.pid, signal.SIGKILL)

    assert code_of(await agent.search("Observation")) == "policy_unavailable"

    async def recovered():
        return code_of(await agent.search("Observation")) is None

    await eventually(recovered)


async def test_own_opa_says_nothing_of_its_decisions(agent, opa):
    await agent.search("Observation")
    process = psutil.Process(opa.pid)
    config = json.loads(Path(process.cwd(), "config.json").read_text())
    assert config.keys() == {"services", "bundles"}  # No decision_logs, and no status reports.
    assert {"--log-level=error", "--skip-version-check"} <= set(process.cmdline())
    assert "Observation" not in opa.last_words

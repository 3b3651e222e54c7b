"""Needs `prometheus` and `promtool` on PATH, so it is named to run only by `make test-monitoring`."""

import asyncio
import json
import math
import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import pytest

from tests.harness import eventually, observation
from tests.operation.scraping import get

HERE = Path(__file__).parent
MONITORING = HERE.parents[2] / "services/deploy/monitoring"
CONFIG, ALERTS = MONITORING / "prometheus/prometheus.yml", MONITORING / "prometheus/alerts.yml"


def test_promtool_accepts_the_configuration_and_rules():
    subprocess.run(["promtool", "check", "config", CONFIG], check=True)


def test_each_alert_fires_and_its_twin_does_not():
    cases = HERE / "alerts_test.yml"
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    assert re.findall(r"alertname: (\w+)", cases.read_text()) == re.findall(
        r"alert: (\w+)", ALERTS.read_text()
    )


@pytest.fixture
async def prometheus(agent, admin, tmp_path):
    """`await prometheus(query)` asks a Prometheus that scrapes the agent's gateway with the shipped files."""
    target = (await admin(agent)).removeprefix("http://")
    config = CONFIG.read_text().replace("gateway:9090", target).replace("15s", "500ms")
    (tmp_path / "prometheus.yml").write_text(config.replace("alerts.yml", str(ALERTS)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    process = await asyncio.create_subprocess_exec(
        "prometheus", f"--web.listen-address={address}", cwd=tmp_path
    )

    async def values(query):
        try:
            status, text = await get(f"http://{address}/api/v1/query?{urlencode({'query': query})}")
        except aiohttp.ClientConnectionError:
            return []
        assert status in (200, 503), text
        found = json.loads(text)["data"]["result"] if status == 200 else []
        return [value for each in found if math.isfinite(value := float(each["value"][1]))]

    yield values
    process.terminate()
    await process.wait()


async def test_every_dashboard_query_and_alert_finds_data(agent, fhir, prometheus):
    fhir.add(observation("own"), observation("foreign", "q"))

    async def traffic_shows():
        await agent.search("Observation")
        await agent.search("Observation", "patient=q")
        await agent.search("Condition")
        await get(agent.url)
        return await prometheus('ALERTS{alertname="ChartgateOtherPatientsRecords", alertstate="firing"}')

    fhir.script("Condition", {"resourceType": "Patient"})
    await eventually(traffic_shows, 60)

    dashboard = json.loads((MONITORING / "grafana/dashboards/chartgate.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert queries
    for query in queries:
        found = await prometheus(query.replace("$__rate_interval", "1m"))
        assert found == [0] if "edit_refused" in query else any(found), query
    for selector in re.findall(r"\b(?:chartgate_\w+|up\b)(?:\{.*?\})?", ALERTS.read_text()):
        assert await prometheus(selector), selector

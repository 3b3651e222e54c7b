"""What `chartgate demo` shows and asserts."""

import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import click
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import TextContent

from chartgate import Gateway, Settings
from chartgate.audit.verify import verify
from chartgate.cli.demo_narrator import Narrator
from chartgate.cli.options import until_stopped
from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json
from chartgate.secret import deployment_secret
from chartgate_sandbox.generator import generate
from chartgate_sandbox.server import running_sandbox

PATIENT, STRANGER = "patient-1", "patient-2"
HBA1C = "4548-4"


@asynccontextmanager
async def http_client(url: str, token: str, **options: Any) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def run_demo(*, quiet: bool, keep_serving: bool) -> None:
    records = list(generate(5))
    token = secrets.token_urlsafe(24)
    with tempfile.TemporaryDirectory(prefix="chartgate-demo-") as state_dir:
        async with running_sandbox(records) as fhir_url:
            settings = Settings(
                fhir_url=fhir_url, patient=PATIENT, token=token, state_dir=state_dir, source_name="sandbox"
            )
            async with Gateway(settings) as gateway, gateway.serve_http() as url:
                async with http_client(url, token) as client:
                    tour = Tour(client, records, quiet)
                    await tour.run(settings)
                tour.conclude()
                if keep_serving:
                    click.echo(
                        _HOW_TO_CONNECT.format(url=url, token=token, fhir_url=fhir_url, patient=PATIENT)
                    )
                    await until_stopped()


_HOW_TO_CONNECT = """
Serving {patient}'s chart until Ctrl-C.
  MCP      {url}
  Header   Authorization: Bearer {token}
For a host's configuration (claude-code, claude-desktop, cursor or vscode), run:
  CHARTGATE_FHIR_URL={fhir_url} CHARTGATE_PATIENT={patient} chartgate connect claude-code"""


class Tour(Narrator):
    def __init__(self, client: Client, records: list[Json], quiet: bool) -> None:
        super().__init__(quiet)
        self._client = client
        self._records = records
        self._calls = 0

    async def run(self, settings: Settings) -> None:
        own, strangers = self._observations(PATIENT), self._observations(STRANGER)

        self._heading(f"Discovery (MCP {self._client.protocol_version})")
        tools = (await self._client.list_tools()).tools
        self._show(", ".join(tool.name for tool in tools))
        context = await self._call("fhir_capabilities", topic="context")
        read_only = all(tool.annotations and tool.annotations.read_only_hint for tool in tools)
        self._expect(
            read_only and ["patient", PATIENT] in context["rows"], "read-only tools, one bound patient"
        )

        self._heading("Search")
        params = [f"code={HBA1C}", "_sort=-date"]
        page = first = await self._call(
            "fhir_search", resource_type="Observation", params=params, page_size=5
        )
        self._expect(
            first["coverage"]["reasons"] == ["more_pages"], "five results, and coverage admits to more"
        )

        self._heading("Paging")
        ids = [row[0] for row in page["rows"]]
        while "cursor" in page:
            page = await self._call("fhir_page", show=len(ids) == 5, cursor=page["cursor"])
            ids += [row[0] for row in page["rows"]]
        expected = [id_ for id_, record in own.items() if record["code"]["coding"][0]["code"] == HBA1C]
        whole = sorted(ids) == sorted(expected) and page["coverage"]["state"] == "complete"
        self._expect(whole, f"all {len(expected)} HbA1c results, each once")

        self._heading("Exact read")
        exact = next(id_ for id_ in ids if str(own[id_]["valueQuantity"]["value"]).endswith(".0"))
        read = await self._call("fhir_read", resource_type="Observation", id=exact)
        value = own[exact]["valueQuantity"]["value"]
        self._expect(read["records"] == [own[exact]], f"the record as stored, and {value} stays {value}")

        self._heading("Another patient's record")
        refused = await self._call("fhir_read", resource_type="Observation", id=next(iter(strangers)))
        missing = await self._call("fhir_read", show=False, resource_type="Observation", id="no-such-record")
        self._expect("error" in refused and refused == missing, "refused, exactly like a missing record")

        self._heading("A retained result")
        fields = ["effective", "value.value"]
        again = await self._call(
            "fhir_result", handle=first["handle"], action="project", fields=fields, format="compact"
        )
        self._expect([row[0] for row in again["rows"]] == ids[:5], "the first page again, without the server")

        self._heading("Audit")
        summary = verify(settings.state_path / "audit", deployment_secret(settings, create=False))
        self._expect(summary.records == self._calls, f"an intact chain with all {self._calls} calls")

    def _observations(self, patient: str) -> dict[str, Json]:
        return {
            record["id"]: record
            for record in self._records
            if record["resourceType"] == "Observation"
            and record["subject"]["reference"] == f"Patient/{patient}"
        }

    async def _call(self, tool: str, show: bool = True, **arguments: Any) -> Json:
        (block,) = (await self._client.call_tool(tool, arguments)).content
        assert isinstance(block, TextContent)
        self._calls += 1
        result: Json = exact_json.loads(block.text)
        if show:
            self._show_call(tool, arguments, result)
        return result

"""What `chartgate demo --smart` shows and asserts."""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack
from typing import Any

import click
from yarl import URL

from chartgate import Gateway, Settings
from chartgate.cli.demo_narrator import Narrator
from chartgate.cli.options import until_stopped
from chartgate.fhir.exact_json import Json
from chartgate.identity.launch import log_in
from chartgate.identity.saved import log_out
from chartgate.identity.saved_store import LoginStore
from chartgate.upstream.transport import Transport
from chartgate_sandbox.generator import generate
from chartgate_sandbox.server import running_sandbox
from chartgate_sandbox.smart import CLIENT_ID, SmartOptions, approve

PATIENT = "patient-2"
TICKED = "openid fhirUser offline_access launch/patient patient/Patient.rs patient/Observation.rs"
_HOW_TO_SIGN_IN = """
The sandbox stays up until Ctrl-C. To sign in yourself, in another terminal:
  export CHARTGATE_FHIR_URL={fhir_url} CHARTGATE_SMART_CLIENT_ID={client_id}
  chartgate login
  chartgate call get_patient_summary
  chartgate logout"""


async def run_smart_demo(*, quiet: bool, keep_serving: bool) -> None:
    server = SmartOptions()
    async with AsyncExitStack() as stack:
        state_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="chartgate-demo-"))
        fhir_url = await stack.enter_async_context(running_sandbox(generate(5), smart=server))
        settings = Settings(
            fhir_url=fhir_url, smart_client_id=CLIENT_ID, state_dir=state_dir, source_name="sandbox"
        )
        transport = Transport(settings)
        stack.push_async_callback(transport.close)
        tour = SmartTour(settings, server, transport, quiet)
        await tour.sign_in()
        async with Gateway(settings) as gateway:
            await tour.read(gateway)
            await tour.refresh(gateway)
            await tour.log_out(gateway)
        tour.conclude()
        if keep_serving:
            click.echo(_HOW_TO_SIGN_IN.format(fhir_url=fhir_url, client_id=CLIENT_ID))
            await until_stopped()


class SmartTour(Narrator):
    def __init__(self, settings: Settings, server: SmartOptions, transport: Transport, quiet: bool) -> None:
        super().__init__(quiet)
        self._settings = settings
        self._server = server
        self._send = transport.send

    async def sign_in(self) -> None:
        async def user(url: str) -> None:
            self._show(f"Chartgate asks for: {URL(url).query['scope']}")
            self._show(
                f"On the server's page, the user picks {PATIENT} and ticks only Patient and Observation."
            )
            await self._send(await approve(url, PATIENT, TICKED.split()), {})

        self._heading("Sign-in")
        sign_in = (await log_in(self._settings, self._send, user, use_keyring=False)).sign_in
        self._show(f"Granted: {' '.join(sign_in.scopes)}")
        as_chosen = (sign_in.patient, set(sign_in.scopes)) == (PATIENT, set(TICKED.split()))
        self._expect(as_chosen, "the patient and the scopes are the user's choice")

    async def read(self, gateway: Gateway) -> None:
        self._heading("A granted read")
        result = await self._search(gateway, "Observation", params=["_sort=-date"], page_size=3)
        self._expect(len(result.get("rows", ())) == 3, "the three latest observations")

        self._heading("Out of scope")
        result = await self._search(gateway, "Condition")
        self._expect(_error(result) == "insufficient_scope", "refused, not answered as empty")

    async def refresh(self, gateway: Gateway) -> None:
        self._heading("Refresh")
        self._show("The server's clock moves on two hours, and the token expires.")
        self._server.clock = lambda: time.time() + 7200
        calls = (gateway.call("fhir_read", resource_type="Patient", id=PATIENT) for _ in range(10))
        answered = all("records" in result for result in await asyncio.gather(*calls))
        self._expect(answered and self._server.counts["refresh_token"] == 1, "ten calls at once, one refresh")

    async def log_out(self, gateway: Gateway) -> None:
        self._heading("Logout")
        login = await LoginStore(self._settings).read()
        assert login
        await log_out(self._settings, self._send)
        result = await self._search(gateway, "Observation")
        self._expect(_error(result) == "server_sign_in", "the running gateway stops reading")
        bearer = {"Authorization": f"Bearer {login.sign_in.access_token}"}
        reply = await self._send(f"{self._settings.fhir_url}/Patient/{PATIENT}", bearer)
        self._expect(reply.status == 401, "the server refuses the revoked token")

    async def _search(self, gateway: Gateway, resource_type: str, **more: Any) -> Json:
        arguments = {"resource_type": resource_type, **more}
        result = await gateway.call("fhir_search", **arguments)
        self._show_call("fhir_search", arguments, result)
        return result


def _error(result: Json) -> str:
    return str(result.get("error", {}).get("code", ""))

"""A sandbox that requires sign-in, and a user of it."""

import time
from contextlib import asynccontextmanager

from msgspec.structs import replace

from chartgate import Settings
from chartgate.identity.launch import log_in
from chartgate.identity.smart import SmartClient
from chartgate.upstream.transport import Transport
from chartgate_sandbox.server import running_sandbox
from chartgate_sandbox.smart import CLIENT_ID, SmartOptions, approve

REDIRECT = "http://127.0.0.1:9/callback"


def observation(id_, patient, category):
    return {
        "resourceType": "Observation",
        "id": id_,
        "status": "final",
        "subject": {"reference": f"Patient/{patient}"},
        "category": [{"coding": [{"code": category}]}],
    }


RECORDS = [
    {"resourceType": "Patient", "id": "p", "name": [{"given": ["Ada"], "family": "O'Neil <b>&amp;</b>"}]},
    {"resourceType": "Patient", "id": "q"},
    observation("p-lab", "p", "laboratory"),
    observation("p-vital", "p", "vital-signs"),
    observation("q-lab", "q", "laboratory"),
]


class SmartSite:
    def __init__(self, settings, options, send):
        self.settings, self.options, self.send = settings, options, send
        self.url = settings.fhir_url
        self.origin = self.url.removesuffix("/fhir")

    def client(self, **changes):
        return SmartClient(replace(self.settings, **changes), self.send)

    async def sign_in(self, patient="p", scopes=None, **changes):
        client = self.client(**changes)
        attempt = await client.begin(REDIRECT)
        return await client.finish(attempt, (await approve(attempt.url, patient, scopes)).query)

    async def log_in(self, patient="p", scopes=None, allow=True, use_keyring=False):
        async def user(url):
            await self.send(await approve(url, patient, scopes, allow=allow), {})

        return await log_in(self.settings, self.send, user, use_keyring=use_keyring)

    async def get(self, path, token):
        return await self.send(f"{self.url}/{path}", {"Authorization": f"Bearer {token}"})

    async def post(self, endpoint, **form):
        return await self.send(f"{self.origin}/auth/{endpoint}", {}, form)

    def wait(self, seconds):
        self.options.clock = lambda: time.time() + seconds


@asynccontextmanager
async def smart_site(tmp_path, records=RECORDS):
    options = SmartOptions()
    async with running_sandbox(records, smart=options) as url:
        settings = Settings(fhir_url=url, smart_client_id=CLIENT_ID, state_dir=str(tmp_path / "state"))
        transport = Transport(settings)
        try:
            yield SmartSite(settings, options, transport.send)
        finally:
            await transport.close()

"""A hosted sign-in that began on one replica."""

from chartgate.cli.demo_tour import http_client
from tests.harness import Agent, ids
from tests.sign_in.hosted import hosted
from tests.sign_in.hosts import public_gateway, status


async def test_it_holds_on_another_and_an_outage_does_not_pass_for_a_bad_token(settings, valkey):
    shared = {"valkey_url": valkey.url, "secret": "s" * 16, "smart_client_id": "gate"}
    async with (
        hosted(settings, **shared) as gate,
        public_gateway(
            settings, fhir_url=gate.fhir_url, public_url=gate.origin, smart_client_secret="secret", **shared
        ) as other,
    ):
        code = await gate.code()
        gate.origin = other.removesuffix("/mcp")
        token = (await gate.exchange(code))["access_token"]
        for url in (gate.url, other):
            async with http_client(url, token) as client:
                assert ids(await Agent(client).search("Observation")) == ["of-p"]
        await valkey.kill()
        assert await status(other, token) == 503
        assert (await gate.get(gate.authorize_url())).status == 503
        await valkey.start()
        assert await status(other, token) == 401  # It came back empty.

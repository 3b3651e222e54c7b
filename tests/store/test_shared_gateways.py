"""Gateways in one process that share a Valkey. tests/replicas has them as processes behind nginx."""

import pytest

from chartgate import Settings
from chartgate.errors import SetupError
from tests.harness import code_of, ids, loinc, observation
from tests.operation.scraping import get

SECRET = "a-secret-of-both-replicas"


@pytest.fixture
def replica(start, valkey):
    return lambda **changes: start(**{"valkey_url": valkey.url, "secret": SECRET} | changes)


async def test_cursors_and_the_allowance_are_shared_and_valkey_learns_nothing(replica, fhir, valkey):
    fhir.add({"resourceType": "Patient", "id": "marker-p"})
    fhir.add(*(observation(f"marker{n}", "marker-p", code=loinc("1-8", "marker")) for n in range(3)))
    one, two = [await replica(patient="marker-p", calls_per_minute=3) for _ in range(2)]
    first = await one.search("Observation", page_size=1)
    second = await two.call("fhir_page", cursor=first["cursor"])
    assert ids(first, second, await one.call("fhir_page", cursor=second["cursor"])) == [
        f"marker{n}" for n in range(3)
    ]
    assert code_of(await two.search("Observation")) == "rate_limited"

    await valkey.ask("CONFIG", "SET", "rdbcompression", "no")
    await valkey.ask("SAVE")
    everything = (valkey.log.parent / "dump.rdb").read_bytes()
    assert b":value:" in everything
    for word in ("marker", "Observation", first["cursor"], one.audit()[0]["caller"], SECRET):
        assert word.encode() not in everything


@pytest.mark.parametrize("calls_per_minute", [0, 600])
async def test_without_valkey_calls_fail_clearly_until_it_is_back(replica, fhir, valkey, calls_per_minute):
    fhir.add(observation("a"))
    agent = await replica(calls_per_minute=calls_per_minute)
    async with agent.gateway.serve_admin() as admin:
        await valkey.kill()
        for tool, arguments in [
            ("fhir_search", {"resource_type": "Observation"}),
            ("get_patient_summary", {}),
        ]:
            assert code_of(await agent.call(tool, **arguments)) == "store_unavailable"
            assert agent.audit()[-1]["outcome"] == "store_unavailable"
        assert bool(fhir.asked("Observation")) == (calls_per_minute == 0)
        assert await get(f"{admin}/readyz") == (503, "Not ready, because Valkey did not answer.\n")
        await valkey.start()
        assert ids(await agent.search("Observation")) == ["a"]
        assert await get(f"{admin}/readyz") == (200, "Ready.\n")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"valkey_url": "valkeys://:marker@cache.example:6380/2"}, None),
        ({"valkey_url": " REDIS://u:marker@Cache/ ", "private_hosts": ("cache",)}, None),
        ({"valkey_url": "valkey://:marker@cache"}, "private_hosts"),
        ({"valkey_url": "valkeys://:marker@cache?ssl_cert_reqs=none"}, "give valkeys://"),
        ({"valkey_url": "valkeys://:marker@cache/one"}, "give valkeys://"),
        ({"valkey_url": "valkeys://:marker/x@cache"}, "percent-encode"),
        ({"valkey_url": "cache:6379"}, "give valkeys://"),
        ({"valkey_url": "valkey://localhost", "secret": ""}, "secret is missing"),
    ],
)
def test_the_url_is_checked_and_never_quoted(changes, complaint):
    settings = Settings(**{"fhir_url": "https://fhir.example", "patient": "p", "secret": SECRET} | changes)
    if complaint is None:
        assert settings.checked().valkey_url == changes["valkey_url"].strip()
    else:
        with pytest.raises(SetupError, match=complaint) as refusal:
            settings.checked()
        assert "marker" not in str(refusal.value)

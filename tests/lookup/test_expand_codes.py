import pytest
from aiohttp import web

from chartgate.chart.call import Call, Ledger
from chartgate.chart.chart import Chart

OFFERING = {
    "resourceType": "CapabilityStatement",
    "rest": [{"resource": [{"type": "ValueSet", "operation": [{"name": "expand"}]}]}],
}
A1C = {"system": "http://loinc.org", "code": "4548-4", "display": "Hemoglobin A1c"}


@pytest.fixture
def expand(start):
    async def run(text, **settings):
        gateway = (await start(**settings)).gateway
        call = Call(gateway._pipeline._backends, gateway._grant, "p", "search_codes", Ledger())
        return await Chart(call).expand_codes(text)

    return run


def expansion(*entries):
    return {"resourceType": "ValueSet", "expansion": {"contains": list(entries)}}


async def test_codes_come_from_the_code_systems_that_the_server_has(expand, fhir):
    fhir.script("metadata", OFFERING)
    long = [A1C | {"code": str(number), "display": "x" * 5000} for number in range(500)]
    fhir.script("ValueSet/$expand", expansion(A1C, {"code": 7}, *long), web.Response(status=404))
    codings = await expand("a1c&patient=q")
    assert codings[0] == A1C
    assert [len(coding["display"]) for coding in codings[1:]] == [200] * 9
    assert [request.partition("&")[2] for request in fhir.asked("ValueSet")] == [
        "filter=a1c%26patient%3Dq&count=10"
    ] * 3


async def test_nothing_is_asked_unless_it_is_offered_and_allowed(expand, fhir, site):
    assert await expand("a1c") == []
    fhir.script("metadata", OFFERING)
    rule = 'deny_query contains "no_terminology" if input.query.interaction == "expand"'
    assert await expand("a1c", policy_dir=site(rule)) == []
    assert fhir.asked("ValueSet") == []

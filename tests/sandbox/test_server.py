import aiohttp
import pytest

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Number
from chartgate_sandbox import search
from chartgate_sandbox.server import running_sandbox


def result(name, subject, day="2024-01-01", code="a"):
    return {
        "resourceType": "Observation",
        "id": name,
        "subject": {"reference": subject},
        "code": {"coding": [{"code": code}]},
        "effectiveDateTime": day,
        "valueQuantity": {"value": Number("7.0")},
    }


RECORDS = [
    {"resourceType": "Patient", "id": "p", "name": [{"family": "Muñoz"}], "birthDate": "1961-09-11"},
    {"resourceType": "Patient", "id": "q", "identifier": [{"system": "mrn", "value": "7"}]},
    result("o1", "Patient/p", "2022-01-01"),
    result("o2", "Patient/q"),
    result("o3", "Patient/p/_history/2", "2023-01-01", code="b"),
    result("o4", "Group/p"),
    {"resourceType": "Coverage", "id": "c", "beneficiary": {"reference": "Patient/p"}},
    {
        "resourceType": "Account",
        "id": "a",
        "subject": [{"reference": "Patient/p"}, {"reference": "Patient/q"}],
    },
    {"resourceType": "Binary", "id": "b"},
    *(result(f"m{number}", "Patient/many") for number in range(1100)),
]


@pytest.fixture(scope="module")
async def client():
    async with running_sandbox(RECORDS) as url, aiohttp.ClientSession(url + "/") as session:
        yield session


async def get(client, url):
    return await (await client.get(url)).json()


def ids(bundle):
    return [entry["resource"]["id"] for entry in bundle.get("entry", [])]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Observation?patient=p", ["o1", "o3"]),
        ("Observation?patient=Patient/p,q", ["o1", "o2", "o3"]),
        ("Observation?patient=p&patient=q", []),
        ("Observation?patient=Group/p", []),
        ("Observation?subject=p", ["o1", "o3", "o4"]),
        ("Observation?subject:Group=p", ["o4"]),
        ("Observation?patient=p&_id=o1,o2", ["o1"]),
        ("Observation?patient=p&code=b", ["o3"]),
        ("Observation?patient=p&date=lt2023", ["o1"]),
        ("Observation?patient=p,q&_sort=-date", ["o2", "o3", "o1"]),
        ("Coverage?beneficiary=Patient/p", ["c"]),
        ("Account?patient=q", ["a"]),
        ("Account?patient=p,q", ["a"]),
        ("Binary?_id=b", ["b"]),
        ("Patient?name=munoz&birthdate=1961", ["p"]),
        ("Patient?identifier=mrn|7", ["q"]),
    ],
)
async def test_search(client, query, expected):
    bundle = await get(client, query)
    assert (ids(bundle), bundle["total"]) == (expected, len(expected))


async def test_search_by_post(client):
    response = await client.post("Observation/_search?code=b", data={"patient": "p"})
    assert ids(await response.json()) == ["o3"]


@pytest.mark.parametrize("path", ["Observation/o1", "Observation?_id=o1"])
async def test_numbers_stay_as_written(client, path):
    assert '"value":7.0}' in await (await client.get(path)).text()


@pytest.mark.parametrize(("query", "size"), [("", 20), ("&_count=5000", 1000), ("&_count=0", 0)])
async def test_page_size(client, query, size):
    bundle = await get(client, f"Observation?patient=many{query}")
    assert (len(ids(bundle)), bundle["total"]) == (size, 1100)


async def test_paging_delivers_each_record_once_and_parses_it_once(client, monkeypatch):
    parsed, loads = [], search.loads
    monkeypatch.setattr(search, "loads", lambda data: parsed.append(data) or loads(data))
    url, found = "Observation?patient=many&code=|a&_sort=-date&_count=100", []
    while url:
        bundle = await get(client, url)
        found += ids(bundle)
        url = {link["relation"]: link["url"] for link in bundle["link"]}.get("next")
    assert found == [f"m{number}" for number in range(1100)]
    assert len(parsed) == 1100


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("GET", "Observation?cod=a", 400, "Did you mean 'code'"),
        ("GET", "Observation?date=soon", 400, "'date' is not a date"),
        ("GET", "Observation?_sort=colour", 400, "'colour'"),
        ("GET", "Observation?_count=-1", 400, "'_count'"),
        ("GET", "Observation?patient=", 400, "empty"),
        ("GET", "Observation/nope", 404, "no Observation"),
        ("GET", "Nope", 404, "metadata"),
        ("DELETE", "Observation/o1", 405, "read-only"),
    ],
)
async def test_errors_are_outcomes(client, method, path, status, words):
    response = await client.request(method, path)
    assert response.status == status
    assert words in (await response.json())["issue"][0]["diagnostics"]


async def test_metadata(client):
    statement = await get(client, "metadata")
    assert (statement["software"]["name"], statement["fhirVersion"]) == ("Chartgate sandbox", "4.0.1")


async def test_different_records_with_one_id_are_refused():
    async with running_sandbox([RECORDS[0], RECORDS[0]]) as url:
        assert url.endswith("/fhir")
    with pytest.raises(SetupError, match="both Patient/p"):
        async with running_sandbox([RECORDS[0], RECORDS[0] | {"gender": "male"}]):
            pass

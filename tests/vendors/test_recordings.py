"""Every Epic, Cerner and MEDITECH recording, replayed on loopback. The expectations use no gateway code."""

import gzip
import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from aiohttp import web

from chartgate.upstream.profile import profile_for, shipped_profiles
from tests.gate.test_real_patients import as_promised
from tests.harness import bundle, code_of, parse, reasons
from tests.real_data import FHIR_DATA, needs_real_data

pytestmark = needs_real_data

# The links in the recordings name these. As aliases they are rewritten to the stub, and never called.
ALIASES = (
    "https://fhir.epic.com/interconnect-fhir-oauth/api/FHIR/R4",
    "https://fhir-open.cerner.com/r4/ec2458f2-1e24-41c8-b71b-0e701af7583d",
    "https://greenfield-prod-apis.meditech.com/v2/uscore/STU6",
    "http://localhost:9011/FHIR",
)
FILES = {
    f"{file.parent.name}/{file.name.removesuffix('.gz').removesuffix('.json')}": file
    for pattern in ("vendor-sandboxes/*/*.json*", "server-fixtures/cerner/*.json*")
    for file in sorted(FHIR_DATA.glob(pattern))
}
# Status, and the error of a search and of a read that get this reply.
ERRORS = {
    "error-404-on-nonexistent-patient-id": (404, "server_unsupported", "not_found"),
    "error-request-unsupported-resource-type": (404, "server_unsupported", "not_found"),
    "error-search-with-unsupported-param": (400, "server_refused", "server_refused"),
    "error-unauthorized": (401, "server_sign_in", "server_sign_in"),
    "InsufficientScopeResponse": (403, "server_forbidden", "not_found"),
}
FAILED = [name for name in FILES if name.partition("/")[2] in ERRORS]
ANSWERED = [name for name in FILES if name not in FAILED and "CapabilityStatement" not in name]
BUDGET = {"max_bytes": 262_144}


class Recording:
    def __init__(self, name, *, unfiltered=False):
        data = FILES[name].read_bytes()
        text = (gzip.decompress(data) if FILES[name].suffix == ".gz" else data).decode()
        if unfiltered and "server-fixtures" in FILES[name].parts:
            # Their publisher has put records of every category under links that ask for one.
            text = text.replace("&category=laboratory", "")
        whole = parse(text)
        self.request, self.body = whole.get("_request", {}), whole.get("body", whole)
        if self.request:  # The body's own text is replayed, so that numbers keep their spelling.
            start = text.index("{", text.index('"body"'))
            text = text[start : json.JSONDecoder().raw_decode(text, start)[1]]
        self.text = self.body.get("_non_json_body", text)
        entries = (
            self.body.get("entry", [])
            if self.body.get("resourceType") == "Bundle"
            else [{"resource": self.body}]
        )
        resources = [entry["resource"] for entry in entries]
        self.records = [r for r in resources if r.get("resourceType") != "OperationOutcome"]
        self.issues = [issue for r in resources for issue in r.get("issue", [])]
        self.next_link = next(
            (x["url"] for x in self.body.get("link", []) if x.get("relation") == "next"), None
        )

    def reply(self, status=200):
        return web.Response(text=self.text, status=status, content_type="application/fhir+json")


def owner(resource):
    if resource["resourceType"] == "Patient":
        return resource["id"]
    return (resource.get("subject") or resource["patient"])["reference"].removeprefix("Patient/")


@pytest.fixture
def replay(start, fhir):
    def open_chart(name, patient):
        fhir.script("metadata", Recording(f"{name.partition('/')[0]}/CapabilityStatement").reply())
        fhir.add({"resourceType": "Patient", "id": patient})
        return start(patient=patient, fhir_aliases=ALIASES, fhir_profile="")

    return open_chart


async def search(agent, kind, *params):
    first = await agent.search(kind, *params, format="fhir", page_size=200, **BUDGET)
    pages = await agent.pages(first, **BUDGET)
    return [record for page in pages for record in page["records"]], pages[-1]


@pytest.mark.parametrize("name", ANSWERED)
async def test_every_record_comes_through(replay, fhir, name):
    recording = Recording(name, unfiltered=True)
    url = urlsplit(recording.request.get("url", "/Condition?patient=12742571"))
    query, first = dict(parse_qsl(url.query)), next(iter(recording.records), None)
    kind = first["resourceType"] if first else url.path.rpartition("/")[2]
    agent = await replay(name, owner(first) if first else query["patient"])

    if recording.body["resourceType"] == "Bundle":
        fhir.script(kind, recording.reply(), bundle())
        records, last = await search(agent, kind, *(f"category={query[k]}" for k in query if k == "category"))
        assert last["source"]["name"] == name.partition("/")[0]
    else:
        fhir.script(f"{kind}/{first['id']}", recording.reply())
        last = await agent.read(kind, first["id"], **BUDGET)
        records = last["records"]

    assert [record["id"] for record in records] == [record["id"] for record in recording.records]
    for record, recorded in zip(records, recording.records, strict=True):
        assert record == as_promised(recorded)
    assert reasons(last) == ["server_warning"] * any(
        issue["code"] == "suppressed" for issue in recording.issues
    )
    if recording.next_link:
        assert fhir.asked(kind)[1] == f"{kind}?{urlsplit(recording.next_link).query}"


@pytest.mark.parametrize("params", [(), ("category=laboratory",)])
async def test_cerners_three_pages_are_one_search(replay, fhir, params):
    pages = [
        Recording(f"cerner/Observation{part}", unfiltered=not params) for part in ("Start", "Next", "End")
    ]
    fhir.script("Observation", *(page.reply() for page in pages))

    records, last = await search(await replay("cerner", "12742571"), "Observation", *params)

    expected = [
        r for page in pages for r in page.records if not params or "'laboratory'" in str(r.get("category"))
    ]
    assert [r["id"] for r in records] == list(dict.fromkeys(r["id"] for r in expected))
    assert last["coverage"]["state"] == "complete"


async def test_another_patient_gets_none_of_a_recording(replay, fhir):
    fhir.script("Condition", Recording("meditech/condition-bundle").reply())
    assert (await search(await replay("meditech", "other"), "Condition"))[0] == []


@pytest.mark.parametrize("name", FAILED)
async def test_recorded_error(replay, fhir, name):
    recording, (status, of_search, of_read) = Recording(name), ERRORS[name.partition("/")[2]]
    assert recording.request.get("status", status) == status
    fhir.script("Encounter", recording.reply(status))
    fhir.script("Encounter/e", recording.reply(status))
    agent = await replay(name, "p")

    assert code_of(await agent.read("Encounter", "e")) == of_read
    assert code_of(await agent.search("Encounter")) == of_search
    assert not any(words in agent.text for words in ("BOGUS", "pageContext", "Bearer", "DOCTYPE", "v1/"))


@pytest.mark.parametrize("vendor", ["epic", "cerner", "meditech"])
def test_profile_sends_only_what_the_vendor_declares(vendor):
    (rest,) = Recording(f"{vendor}/CapabilityStatement").body["rest"]
    declared = {r["type"]: {param["name"] for param in r.get("searchParam", [])} for r in rest["resource"]}
    for kind, names in shipped_profiles()[vendor].only_sent.items():
        assert set(names) <= declared.get(kind, set())


@pytest.mark.parametrize("file", ["hapi/fhir-metadata-sample.json", "google/capability.json"])
def test_other_recorded_statements_are_recognised(file):
    statement = parse((FHIR_DATA / "server-fixtures" / file).read_text())
    assert profile_for(statement).name == file.partition("/")[0]

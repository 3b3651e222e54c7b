import json
import unicodedata
from pathlib import Path

import pytest
from aiohttp import web

from chartgate.policy.client import Policy
from chartgate_sandbox.files import read_resources
from chartgate_sandbox.server import running_sandbox
from tests.harness import bundle, code_of, fhir_response, ids, labelled, reasons
from tests.real_data import FHIR_DATA, needs_real_data

PANEL = 'deny_query contains "not_on_panel" if not input.patient in {"s1", "s2"}'


def person(id_, given, family, *other_names, **elements):
    names = [{"use": "official", "given": given.split(), "family": family}, *other_names]
    return {"resourceType": "Patient", "id": id_, "name": names, **elements}


def smiths(count, **elements):
    return [person(f"s{number}", "Ann", "Smith", **elements) for number in range(count)]


MRN = {"type": {"coding": [{"code": "MR"}]}, "system": "urn:mrn", "value": "A-1001"}
PEOPLE = [
    person("arisso", "Marta", "Arissó", {"use": "maiden", "family": "Quintero"}, birthDate="1970-03-15"),
    person("obrien", "Sean", "O'Brien", identifier=[MRN, {"system": "urn:ssn", "value": "999-11-2222"}]),
    person("okeefe", "Mary Jane", "O’Keefe", birthDate="1970-04-03", deceasedBoolean=True),
    person("sayed", "Omar", "Al-Sayed"),
    person("munoz", "José", "Muñoz"),
    person("berg", "Søren", "van der Berg"),
    person("lopez", "Lucia", "Lopez-Garcia"),
    person("li", "Wu", "Li"),
    person("wang", "伟", "王"),
]


@pytest.fixture
async def clinician(start, fhir):
    """On a server that compares only the start of each name part, accents and all."""

    async def search(request):
        def matches(patient):
            parts = [p.lower() for n in patient["name"] for p in (*n.get("given", ()), n["family"])]
            wanted = [tuple(value.lower().split(",")) for value in request.query.getall("name", ())]
            return all(any(part.startswith(starts) for part in parts) for starts in wanted)

        return fhir_response(bundle(*filter(matches, PEOPLE)))

    fhir.script("Patient", search)
    return await start(access="clinician")


async def test_names_are_found_as_people_type_them(clinician, fhir):
    spelling, part = "looser: other spelling", "looser: part of a name"
    for name, id_, label in [
        ("ARISSÓ, Marta", "arisso", "exact"),
        (unicodedata.normalize("NFD", "Mrs. Arissó"), "arisso", "exact"),
        ("quintero", "arisso", "exact"),
        ("marta quintero", "arisso", "looser: words from different names"),
        ("arisso", "arisso", spelling),
        ("obrien", "obrien", spelling),
        ("O Brien", "obrien", spelling),
        ("brien", "obrien", part),
        ("okeefe", "okeefe", spelling),
        ("O'Keefe Mary-Jane", "okeefe", spelling),
        ("Sayed", "sayed", part),
        ("AlSayed", "sayed", spelling),
        ("al sayed", "sayed", spelling),
        ("munoz", "munoz", spelling),
        ("soren", "berg", spelling),
        ("vanderberg", "berg", spelling),
        ("garcia lucia", "lopez", part),
        ("li wu", "li", "exact"),
        ("王伟", "wang", spelling),
    ]:
        fhir.requests.clear()
        found = await clinician.call("find_patient", name=name)
        assert [(row[0], row[-1]) for row in found["rows"]] == [(id_, label)], name
        assert reasons(found) == []
        assert len(fhir.requests) <= 5


async def test_every_criterion_must_hold(clinician):
    for criteria, expected in [
        ({"name": "marta obrien"}, []),
        ({"birth_date": "15 March 1970"}, ["arisso"]),
        ({"birth_date": "3/15/1970", "name": "sean"}, []),
        ({"birth_date": "1970", "name": "ma"}, ["arisso", "okeefe"]),
        ({"identifier": "a-1001"}, ["obrien"]),
        ({"identifier": "urn:mrn|A-1001"}, ["obrien"]),
        ({"identifier": "urn:other|A-1001"}, []),
        ({"identifier": "A-100"}, []),
    ]:
        assert ids(await clinician.call("find_patient", **criteria)) == expected, criteria


async def test_a_row_tells_people_apart(clinician):
    assert (await clinician.call("find_patient", name="quintero"))["rows"] == [
        ["arisso", "Marta Arissó", "Quintero (maiden)", "1970-03-15", None, None, None, "exact"]
    ]
    assert (await clinician.call("find_patient", name="sean"))["rows"][0][5] == "A-1001"
    assert "999-11" not in clinician.text
    assert (await clinician.call("find_patient", name="okeefe"))["rows"][0][6] == "deceased"


async def test_weak_or_unclear_criteria_never_reach_the_server(clinician, fhir):
    weak = [
        {},
        {"name": "a"},
        {"name": "a,b,c"},
        {"name": "ma ma"},
        {"name": "m'.-a"},
        {"birth_date": "1970"},
    ]
    for criteria in weak:
        assert code_of(await clinician.call("find_patient", **criteria)) == "criteria_too_weak"
    unclear = [{"name": "Mrs"}, {"name": "***"}, {"identifier": "urn:mrn|"}, {"birth_date": "3/4/1970"}]
    for criteria in [*unclear, {"birth_date": "ge1900"}]:
        assert code_of(await clinician.call("find_patient", **criteria)) == "invalid_argument"
    assert fhir.requests == []


async def test_a_bound_patient_cannot_find_others(agent):
    assert code_of(await agent.call("find_patient", name="smith")) == "unknown_tool"


async def test_more_is_said_only_of_patients_who_may_be_seen(start, fhir):
    clinician, fhir.page_size = await start(access="clinician"), 40
    fhir.add(*smiths(90, meta=labelled("R")), *smiths(50))
    found = await clinician.call("find_patient", name="smith")
    assert (len(found["rows"]), reasons(found)) == (50, [])

    fhir.add(*smiths(51))
    found = await clinician.call("find_patient", name="smith")
    assert (len(found["rows"]), reasons(found), "cursor" in found) == (50, ["more_matches"], False)

    found = await clinician.call("find_patient", name="smith", max_bytes=4096)
    assert 0 < len(found["rows"]) == len(clinician.audit()[-1]["released"]["Patient"]) < 50


async def test_one_site_rule_closes_a_chart_and_hides_its_patient(start, fhir, site):
    rule = 'deny_record contains {"index": i, "reason": "vip"} if input.records[i].subject == "Patient/s2"'
    clinician = await start(access="clinician", policy_dir=site(f"{PANEL}\n{rule}"))
    fhir.add(*smiths(60))
    found = await clinician.call("find_patient", name="smith")
    assert (ids(found), reasons(found)) == (["s1"], [])
    assert clinician.audit()[-1]["withheld"] == {"Patient": {"not_on_panel": 58, "vip": 1}}
    assert code_of(await clinician.search("Condition", patient="s3")) == "not_on_panel"


async def test_the_documented_panel_rule_hides_everyone_from_a_caller_without_a_panel(start, fhir, site):
    manual = (Path(__file__).parents[2] / "docs/find-patient.md").read_text()
    rules = manual.partition("package chartgate.site")[2].partition("```")[0]
    fhir.add(*smiths(3))
    clinician = await start(access="clinician", policy_dir=site(rules))
    assert ids(await clinician.call("find_patient", name="smith")) == []
    Path(site(rules), "panels.json").write_text(json.dumps({clinician.audit()[-1]["caller"]: ["s1"]}))
    clinician = await start(access="clinician", policy_dir=site(rules))
    assert ids(await clinician.call("find_patient", name="smith")) == ["s1"]


async def test_search_text_reaches_neither_opa_nor_audit_nor_log(start, fhir, monkeypatch, caplog):
    asked, ask = [], Policy._ask
    monkeypatch.setattr(Policy, "_ask", lambda self, *given: asked.append(given[1]) or ask(self, *given))
    patient = person("x", "Ann", "Zwicky", birthDate="1970-03-15")
    fhir.script("Patient", bundle(next_link=f"{fhir.url}/Patient?name=zwicky&_offset=1"), bundle(patient))
    clinician = await start(access="clinician")
    assert ids(await clinician.call("find_patient", name="zwicky", birth_date="1970-03-15")) == ["x"]
    seen = json.dumps([asked, clinician.audit(), caplog.text]).lower()
    assert "word_lengths" in seen
    assert "zwi" not in seen and "1970-03" not in seen


async def test_a_search_that_was_cut_short_says_so(start, fhir):
    clinician = await start(access="clinician")
    fhir.script("Patient", bundle(*smiths(1)), web.Response(status=400))
    found = await clinician.call("find_patient", name="smith")
    assert (ids(found), reasons(found)) == (["s0"], ["spellings_not_searched"])

    fhir.script("Patient", bundle(next_link=f"{fhir.url}/Observation?_offset=1"))
    assert reasons(await clinician.call("find_patient", name="smith")) == ["link_refused"]

    fhir.script("Patient", bundle(*smiths(500), next_link=f"{fhir.url}/Patient?_offset=1"))
    assert reasons(await clinician.call("find_patient", identifier="12345")) == ["search_too_wide"]


@needs_real_data
async def test_real_patients_are_found_by_each_name_typed_in_plain_letters(start):
    patients = [r for r in read_resources(FHIR_DATA / "synthea-2019") if r["resourceType"] == "Patient"]
    assert len(patients) == 7
    async with running_sandbox(patients) as url:
        clinician = await start(access="clinician", fhir_url=url)
        for patient in patients:
            for name in patient["name"]:
                plain = unicodedata.normalize("NFKD", name["family"]).encode("ascii", "ignore").decode()
                typed = plain.lower().replace("'", "")
                assert patient["id"] in ids(await clinician.call("find_patient", name=typed)), typed

"""Every back end gives the answers that the source files and the sandbox give."""

from datetime import datetime

import pytest

from chartgate.doctor.examine import examine
from tests.contract.charts import EDGE, STRANGER, TIMES, commonest_code, synthea_chart, synthea_patient
from tests.harness import code_of, ids

BUDGET = {"max_bytes": 262_144}


async def rows_of(agent, server, kind, *params, **arguments):
    """Every page's rows, with the ids of the source."""
    pages = await agent.pages(await agent.search(kind, *params, **arguments | BUDGET), **BUDGET)
    assert pages[-1]["coverage"]["state"] == "complete", pages[-1]
    rows = [row for page in pages for row in page["rows"]]
    return [[id_, *row[1:]] for id_, row in zip(server.source_ids(kind, ids(*pages)), rows, strict=True)]


async def ids_of(*arguments, **options):
    return [row[0] for row in await rows_of(*arguments, **options)]


async def test_server_is_recognised(open_chart, backend):
    agent = await open_chart(EDGE)
    assert (await agent.search("Observation"))["source"]["name"] == backend.name


async def test_whole_chart_comes_through_as_on_the_sandbox(open_chart, backend, sandbox):
    agent, reference = await open_chart(synthea_patient()), await open_chart(synthea_patient(), sandbox)
    for kind, resources in synthea_chart().items():
        rows = sorted(await rows_of(agent, backend, kind, page_size=200))
        assert [row[0] for row in rows] == sorted(resource["id"] for resource in resources)
        assert rows == sorted(await rows_of(reference, sandbox, kind, page_size=200))


@pytest.mark.parametrize("params", [(), ("_sort=-date",), ("category=vital-signs",)])
async def test_paging_over_the_servers_own_links(open_chart, backend, sandbox, tmp_path, params):
    (tmp_path / "small.toml").write_text(f'extends = "{backend.name}"\npage_size = 23\n')
    agent = await open_chart(synthea_patient(), fhir_profile=str(tmp_path / "small.toml"))
    expected = await ids_of(await open_chart(synthea_patient(), sandbox), sandbox, "Observation", *params)

    assert len(expected) > 23
    assert sorted(await ids_of(agent, backend, "Observation", *params, page_size=17)) == sorted(expected)


async def test_filters_match_the_sandbox(open_chart, backend, sandbox):
    agent, reference = await open_chart(synthea_patient()), await open_chart(synthea_patient(), sandbox)
    days = sorted(r["effectiveDateTime"][:10] for r in synthea_chart()["Observation"])
    day, code = days[len(days) // 2], commonest_code()
    for kind, *params in [
        ("Observation", f"code={code}"),
        ("Observation", f"code=http://loinc.org|{code},8302-2", f"date=ge{day}"),
        ("Observation", f"date={day}"),
        ("Observation", f"date=lt{day}", "status=final"),
        ("Observation", "category=laboratory", "value-quantity=gt5"),
        ("Observation", "code:text=body"),
        ("Encounter", f"date=ge{day}", "class=AMB"),
        ("Condition", "clinical-status=active"),
        ("Immunization", f"date=le{days[-1][:4]}"),
    ]:
        expected = sorted(await ids_of(reference, sandbox, kind, *params))
        assert expected, params
        assert sorted(await ids_of(agent, backend, kind, *params)) == expected, params


async def test_reference_and_id_filters(open_chart, backend):
    agent, observations = await open_chart(synthea_patient()), synthea_chart()["Observation"]
    one = next(r for r in observations if "encounter" in r)
    visit = one["encounter"]["reference"]
    expected = sorted(r["id"] for r in observations if r.get("encounter", {}).get("reference") == visit)

    for value in (backend.id_of(visit), f"Encounter/{backend.id_of(visit)}"):
        assert sorted(await ids_of(agent, backend, "Observation", f"encounter={value}")) == expected
    own_id = backend.id_of(f"Observation/{one['id']}")
    assert await ids_of(agent, backend, "Observation", f"_id={own_id}") == [one["id"]]


@pytest.mark.parametrize(
    ("param", "expected"),
    [
        ("date=2024-01-01", "tokyo"),
        ("date=2023-12-31", "boston"),
        ("date=ge2024-01-01T00:00:00Z", "boston open"),
        ("date=2022-06-15", "day"),
        ("date=2021", "month"),
        ("date=ge2021-03-20", "boston day month open tokyo"),
        ("date=ge2020-06-01", "boston day month open period tokyo"),
        ("date=le2018-02-01", "instant open year"),
        ("date=le2019-06", "instant open period year"),
        ("date=2017-02-01", "instant"),
        ("date:missing=true", "undated"),
    ],
)
async def test_date_edges(open_chart, backend, param, expected):
    assert sorted(await ids_of(await open_chart(EDGE), backend, "Observation", param)) == expected.split()


async def test_sort_is_by_instant_with_undated_last(open_chart, backend):
    agent = await open_chart(EDGE)
    newest_first = ["boston", "tokyo", "day", "month", "period", "year", "instant", "open"]

    assert await ids_of(agent, backend, "Observation", "_sort=-date", page_size=4) == [
        *newest_first,
        "undated",
    ]
    assert await ids_of(agent, backend, "Observation", "_sort=date") == [*newest_first[::-1], "undated"]


async def test_refusals(open_chart, backend):
    agent = await open_chart(EDGE)

    def read(id_):
        return agent.read("Observation", backend.id_of(f"Observation/{id_}"))

    assert sorted(await ids_of(agent, backend, "Observation")) == sorted(TIMES)
    assert (await read("day"))["records"][0]["valueQuantity"]["value"] == "7.25"
    assert code_of(await read("missing")) == "not_found"
    assert await read("theirs") == await read("restricted") == await read("missing")
    stranger = backend.id_of(f"Patient/{STRANGER}")
    assert code_of(await agent.search("Observation", f"subject=Patient/{stranger}")) == "other_patient"
    assert code_of(await agent.search("Observation", "_include=Observation:performer")) == "param_not_listed"


async def test_medication_references(open_chart, backend):
    agent = await open_chart(EDGE)
    names = {row[0]: row[2] for row in await rows_of(agent, backend, "MedicationRequest")}

    assert names == {"first": "Warfarin", "second": "Insulin", "third": "Aspirin"}
    assert sorted(await ids_of(agent, backend, "MedicationRequest", "code=5856,1191")) == ["second", "third"]


async def test_sign_in(open_chart, backend):
    if "fhir_client_id" not in backend.settings:
        pytest.skip("this server has no sign-in")
    assert ids(await (await open_chart(EDGE)).search("Observation"))
    for changes in ({"fhir_client_secret": "wrong"}, {"fhir_client_id": "", "fhir_client_secret": ""}):
        assert code_of(await (await open_chart(EDGE, **changes)).search("Observation")) == "server_sign_in"


async def test_qualified_server_gives_the_same_latest(open_chart, backend, settings):
    patient = backend.id_of(f"Patient/{synthea_patient()}")
    findings = [f async for f in examine(lambda: settings(**backend.settings, patient=patient), qualify=True)]
    print(*findings, sep="\n")
    assert "FAIL" not in [finding.verdict for finding in findings]

    agent = await open_chart(synthea_patient())
    times = {r["id"]: datetime.fromisoformat(r["effectiveDateTime"]) for r in synthea_chart()["Observation"]}
    coded = [
        r["id"] for r in synthea_chart()["Observation"] if r["code"]["coding"][0]["code"] == commonest_code()
    ]
    for params, among in (((), times), ((f"code={commonest_code()}",), coded)):
        latest = await agent.search("Observation", *params, "_sort=-date", page_size=1)
        assert times[backend.source_ids("Observation", ids(latest))[0]] == max(times[id_] for id_ in among)
        assert latest["coverage"]["constraints"]["_sort"] == "profile"
    ordered = await ids_of(agent, backend, "Observation", "_sort=-date", page_size=30)
    assert sorted(ordered) == sorted(times)
    assert [times[id_] for id_ in ordered] == sorted(times.values(), reverse=True)
    edge = await (await open_chart(EDGE)).search("Observation", "_sort=-date", page_size=1)
    assert backend.source_ids("Observation", ids(edge)) == ["boston"]

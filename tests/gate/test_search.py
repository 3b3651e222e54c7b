"""The server ignores filters, sorts wrongly and repeats rows. The answer is right anyway."""

import pytest

from tests.harness import bundle, code_of, ids, loinc, observation, quantity, reasons, ref

CHART = [
    observation(
        "a",
        effectiveDateTime="2019-05-01T10:00:00Z",
        valueQuantity=quantity("7.0"),
        encounter=ref("Encounter/e"),
    ),
    observation("b", effectiveDateTime="2024-01-01T00:30:00+09:00", valueQuantity=quantity("53", "mmol/mol")),
    observation(
        "c", effectiveDateTime="2023-12-31T22:00:00-05:00", valueQuantity=quantity("4", comparator="<")
    ),
    observation("d", code=loinc("a,b|c", "Déjà vu"), status="amended", valueString="Élevé"),
    observation("e", code=loinc("2"), effectivePeriod={"start": "2020-06"}),
]


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        (["code=4548-4"], "abc"),
        (["code=http://loinc.org|2,4548-4"], "abce"),
        (["code=http://other|2"], ""),
        (["code=|2"], ""),
        ([r"code=a\,b\|c"], "d"),
        (["code:not=4548-4"], "de"),
        (["code:text=deja"], "d"),
        (["status=amended"], "d"),
        (["date=ge2024-01-01"], "be"),
        (["date=2023-12-31"], "c"),
        (["date=2023/12/31"], "c"),
        (["date=ge2024-01-01T00:00:00Z"], "ce"),
        (["date=ge2019", "date=lt2020"], "a"),
        (["date=2019,2024"], "ab"),
        (["date=ne2019"], "bce"),
        (["date=sa2023"], "b"),
        (["date=eb2024"], "ac"),
        (["date:missing=true"], "d"),
        (["value-quantity=7"], "a"),
        (["value-quantity=gt5"], "ab"),
        (["value-quantity=gt5||%"], "a"),
        (["value-quantity=lt4"], "c"),
        (["value-quantity=ge4"], "ab"),
        (["value-string=ele"], "d"),
        (["value-string:exact=eleve"], ""),
        (["value-string:contains=VE"], "d"),
        (["encounter=e"], "a"),
        (["encounter=Encounter/e"], "a"),
        (["encounter=Encounter/x"], ""),
        (["_id=b,c"], "bc"),
        (["_sort=-date"], "cbead"),
        (["_sort=date"], "aebcd"),
        (["_sort=status,-_id"], "decba"),
    ],
)
async def test_filters_and_order_are_checked_here(agent, fhir, params, expected):
    fhir.add(*CHART)
    fhir.page_size = 2

    result = await agent.search("Observation", *params)

    assert "".join(ids(result)) == expected
    assert result["coverage"]["state"] == "complete"
    assert set(result["coverage"]["constraints"].values()) == {"gateway"}


async def test_server_is_asked_for_a_day_more(agent, fhir):
    await agent.search("Observation", "date=2024-03")
    assert "&date=ge2024-02-29&date=le2024-04-01&" in fhir.requests[0]


@pytest.mark.parametrize("param", ["date=01/02/2024", "date=2024-02-30", "value-quantity=high", "code=a|b|c"])
async def test_malformed_value_is_named(agent, param):
    error = (await agent.search("Observation", param))["error"]
    assert error["code"] == "invalid_param"
    assert param.partition("=")[0] in error["message"]


async def test_undated_rows_are_reported(agent, fhir):
    fhir.add(*CHART)
    assert (
        "1 of 5 records lack" in (await agent.search("Observation", "_sort=-date", page_size=1))["notes"][0]
    )


async def test_empty_result_does_not_say_none(agent):
    assert (await agent.search("Observation"))["notes"] == ["None on file that you may see."]


async def test_mistyped_patient_is_not_an_empty_chart(start):
    assert reasons(await (await start(patient="nobody")).search("Observation")) == ["patient_unconfirmed"]


@pytest.mark.parametrize(("other", "expected"), [("Patient/q", ["patient_merged"]), ("RelatedPerson/r", [])])
async def test_merged_patient_is_partial(agent, fhir, other, expected):
    fhir.add(
        observation("o"),
        {"resourceType": "Patient", "id": "p", "link": [{"other": ref(other), "type": "seealso"}]},
    )
    for params in ((), ("_sort=date",)):
        assert reasons(await agent.search("Observation", *params)) == expected


async def test_repeated_rows_come_once(agent, fhir):
    a, b, c = CHART[:3]
    for size in (1, 50):
        fhir.script("Observation", bundle(a, b, next_link="Observation?page=2"), bundle(b, c))
        assert ids(*await agent.pages(await agent.search("Observation", page_size=size))) == ["a", "b", "c"]


async def test_empty_page_is_not_the_end(agent, fhir):
    fhir.script("Observation", bundle(next_link="Observation?page=2"), bundle(CHART[0]))
    assert ids(await agent.search("Observation")) == ["a"]


@pytest.mark.parametrize(("total", "expected"), [(5, ["server_incomplete"]), (3, [])])
async def test_total_is_checked_and_never_passed_on(agent, fhir, total, expected):
    fhir.script("Observation", bundle(*CHART[:3], total=total))
    assert reasons(await agent.search("Observation")) == expected
    assert "total" not in agent.text


@pytest.mark.parametrize(
    ("issue", "expected"),
    [
        ({"severity": "warning", "code": "suppressed", "diagnostics": "MARKER"}, ["server_warning"]),
        ({"severity": "information", "code": "informational"}, []),
        ({"severity": "warning", "code": "processing", "details": {"coding": [{"code": "4101"}]}}, []),
    ],
)
async def test_outcome_among_the_entries(agent, fhir, issue, expected):
    fhir.script("Observation", bundle(CHART[0], {"resourceType": "OperationOutcome", "issue": [issue]}))
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["a"], expected)
    assert "MARKER" not in agent.text


async def test_unreadable_entry_is_said(agent, fhir):
    fhir.script("Observation", bundle(CHART[0], observation(None), "text"))
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["a"], ["unreadable_record"])


async def test_request_limit_pauses_a_search_and_marks_a_sort(start, fhir):
    agent = await start(max_requests=2)
    fhir.add(*CHART)
    fhir.page_size = 1

    pages = await agent.pages(await agent.search("Observation"))
    ordered = await agent.search("Observation", "_sort=date")

    assert "request_limit" in reasons(pages[0])
    assert "".join(ids(*pages)) == "abcde"
    assert "request_limit" in reasons(ordered)
    assert ordered["coverage"]["constraints"]["_sort"] == "unknown"


async def test_sort_past_retention_keeps_the_first_records(start, fhir):
    agent = await start(retention_bytes=2**20)
    fhir.add(*(observation(f"o{i * 37 % 200:03}", note=[{"text": "x" * 5000}]) for i in range(200)))
    fhir.page_size = 20

    pages = await agent.pages(await agent.search("Observation", "_sort=_id"))

    assert 40 < len(ids(*pages)) < 200
    assert ids(*pages) == [f"o{i:03}" for i in range(len(ids(*pages)))]
    assert reasons(pages[-1]) == ["retention_limit"]


async def test_failure_on_a_later_page_is_not_passed_as_success(agent, fhir):
    fhir.script("Observation", bundle(CHART[0], next_link=f"{fhir.url}?_getpages=x"))
    fhir.script("", {"resourceType": "Patient"})
    assert code_of(await agent.search("Observation")) == "server_reply_invalid"

"""Paging under any budget yields each of the patient's records once."""

from itertools import cycle

from hypothesis import given
from hypothesis import strategies as st

from tests.harness import bundle, code_of, fhir_response, ids, labelled, observation
from tests.properties.seeded import seeded

OWNERS = {"own": {}, "stranger": {"patient": "q"}, "withheld": {"meta": labelled("R")}}
RECORDS = st.tuples(
    st.sampled_from(["own", "own", *OWNERS]), st.sampled_from([1, 40, 300, 2500]), st.integers(2020, 2023)
)


@seeded(25)
@given(
    drawn=st.integers(0, 40).flatmap(lambda size: st.lists(RECORDS, min_size=size, max_size=size)),
    step=st.integers(2, 25),
    overlap=st.integers(0, 3),
    budgets=st.lists(st.integers(4096, 8000) | st.integers(4096, 262_144), min_size=1, max_size=4),
    page_size=st.integers(1, 12) | st.just(200),
    call=st.sampled_from(
        [
            ("fhir_search", {"resource_type": "Observation"}),
            ("fhir_search", {"resource_type": "Observation", "format": "fhir"}),
            ("fhir_search", {"resource_type": "Observation", "format": "fhir", "params": ["_sort=-date"]}),
            ("fhir_search", {"resource_type": "Observation", "fields": ["value"], "params": ["_sort=date"]}),
            ("get_observations", {"code": "4548-4"}),
        ]
    ),
)
async def test_each_record_comes_once(agent, fhir, drawn, step, overlap, budgets, page_size, call):
    records = [
        observation(f"{owner}{i}", valueString='é"' * size, effectiveDateTime=str(year), **OWNERS[owner])
        for i, (owner, size, year) in enumerate(drawn)
    ]

    async def overlapping_pages(request):
        start = int(request.query.get("_offset", 0))
        link = f"{fhir.url}/Observation?_offset={start + step}" if start + step < len(records) else None
        return fhir_response(bundle(*records[start : start + step + overlap], next_link=link))

    fhir.script("Observation", overlapping_pages)
    (tool, arguments), budget, delivered = call, cycle(budgets), []
    page = await agent.call(tool, **arguments, page_size=page_size, max_bytes=next(budget))
    while True:
        assert code_of(page) is None
        here = [page["outline"]["id"]] if "outline" in page else ids(page)
        assert len(here) <= page_size and (here or not (delivered or "cursor" in page))
        delivered += here
        if "cursor" not in page:
            break
        assert page["coverage"]["state"] == "partial" and len(delivered) <= len(records)
        page = await agent.call("fhir_page", cursor=page["cursor"], max_bytes=next(budget))

    assert sorted(delivered) == sorted(r["id"] for r in records if r["id"].startswith("own"))
    assert set(page["coverage"].get("reasons", ())) <= {"record_too_large"}

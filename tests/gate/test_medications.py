import pytest
from aiohttp import web

from tests.harness import bundle, code_of, ids, labelled, reasons, record, ref

RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"


def drug(id_, name, code="1"):
    return {
        "resourceType": "Medication",
        "id": id_,
        "code": {"coding": [{"system": RXNORM, "code": code}], "text": name},
    }


def order(id_, target, patient="p", **elements):
    return record("MedicationRequest", id_, patient, medicationReference=ref(target), **elements)


async def names(agent):
    return [row[2] for row in (await agent.search("MedicationRequest"))["rows"]]


async def test_drug_is_named_however_it_is_held(agent, fhir):
    mix = {
        "resourceType": "Medication",
        "id": "mix",
        "ingredient": [{"itemReference": ref("Medication/fetched")}],
    }
    fhir.add(drug("fetched", "Warfarin"), mix)
    orders = [order("a", "#m", contained=[drug("m", "Aspirin")]), order("b", "Medication/included")]
    orders += [order("c", "Medication/fetched"), order("d", "Medication/mix"), order("e", "Medication/gone")]
    fhir.script("MedicationRequest", bundle(*orders, drug("included", "Insulin")))

    assert await names(agent) == ["Aspirin", "Insulin", "Warfarin", "Warfarin", "unresolved"]


async def test_drugs_are_fetched_in_batches_and_only_for_own_records(agent, fhir):
    fhir.add(*(drug(f"m{i}", f"Drug {i}") for i in range(30)), order("theirs", "Medication/secret", "q"))
    fhir.add(*(order(f"r{i}", f"Medication/m{i}") for i in range(30)))

    assert await names(agent) == [f"Drug {i}" for i in range(30)]
    (lookup,) = fhir.asked("Medication?") + fhir.asked("Medication/")
    assert "secret" not in lookup


async def test_drugs_are_read_singly_where_search_is_refused(agent, fhir):
    fhir.add(drug("a", "A"), drug("b", "B"), order("1", "Medication/a"), order("2", "Medication/b"))
    fhir.script("Medication", web.Response(status=400))
    assert await names(agent) == ["A", "B"]


@pytest.mark.parametrize("status", [403, 404, 500])
async def test_unresolved_drug_is_never_a_silent_miss(agent, fhir, status):
    fhir.add(record("MedicationRequest", "1", medicationReference=ref("Medication/a", display="Warfarin")))
    fhir.add(order("secret", "Medication/a", meta=labelled("V")))
    fhir.script("Medication/a", web.Response(status=status))

    by_code = await agent.search("MedicationRequest", "code=11289")

    assert (ids(by_code), reasons(by_code)) == ([], ["medication_unresolved"])
    assert ids(await agent.search("MedicationRequest", "code:text=warfarin")) == ["1"]
    assert code_of(await agent.read("MedicationRequest", "secret")) == "not_found"


async def test_withheld_drug_is_not_named_by_its_order(agent, fhir):
    fhir.add(drug("a", "Methadone") | {"meta": labelled("R")})
    fhir.add(record("MedicationRequest", "1", medicationReference=ref("Medication/a", display="Methadone")))
    assert await names(agent) == ["unresolved"]


async def test_code_filter_sees_referenced_drugs(agent, fhir):
    fhir.add(
        drug("a", "A", "11"), drug("b", "B", "22"), order("1", "Medication/a"), order("2", "Medication/b")
    )
    assert ids(await agent.search("MedicationRequest", "code=22")) == ["2"]
    assert "code" not in fhir.requests[0]


async def test_policy_sees_the_codes_of_referenced_drugs(start, fhir, site):
    rule = f'deny_record contains {{"index": i, "reason": "hiv"}} if "{RXNORM}|22" in input.records[i].codes'
    agent = await start(policy_dir=site(rule))
    fhir.add(
        drug("a", "A", "11"), drug("b", "B", "22"), order("1", "Medication/a"), order("2", "Medication/b")
    )
    fhir.add(order("3", "#m", contained=[drug("m", "B", "22")]))

    result = await agent.search("MedicationRequest")
    assert (ids(result), reasons(result)) == (["1"], [])

    fhir.add(order("4", "Medication/gone"), order("5", "https://elsewhere.example/Medication/b"))
    result = await agent.search("MedicationRequest")
    assert (ids(result), reasons(result)) == (["1"], ["medication_unresolved"])

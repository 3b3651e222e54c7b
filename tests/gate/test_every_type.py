from chartgate.fhir.definitions import PATIENT_LINKS
from tests.harness import ids, ref


async def test_every_type_with_a_patient_subject(agent, fhir):
    kinds = PATIENT_LINKS.keys() - {"Patient"}
    for kind in kinds:
        element = PATIENT_LINKS[kind].element
        fhir.add(*({"resourceType": kind, "id": who, element: ref(f"Patient/{who}")} for who in "pq"))

    assert len(kinds) == 59
    for kind in PATIENT_LINKS:
        assert ids(await agent.search(kind), await agent.read(kind, "p")) == ["p", "p"], kind

import pytest

from chartgate.fhir.exact_json import Number
from tests.harness import code_of, ids, labelled, loinc, observation, record, ref

MRN = "http://hospital.example/mrn"


@pytest.mark.parametrize(
    "mention",
    [
        ref("Patient/q", display="MARKER"),
        ref("https://elsewhere.example/fhir/Patient/MARKER"),
        ref("Patient?identifier=MARKER"),
        ref(" patient/MARKER?_format=json"),
        ref("urn:uuid:MARKER", type="Patient"),
        {"type": "Patient", "display": "MARKER"},
        {"identifier": {"system": MRN, "value": "MARKER"}},
    ],
)
async def test_mention_of_another_patient_is_removed_and_said(start, fhir, mention):
    agent = await start(patient_identifier_systems=(MRN,))
    kept = [ref("Patient/p", display="Pat"), ref("Practitioner/d", display="Dr Day")]
    fhir.add(observation("o", performer=[mention, *kept], madeUp={"deep": [[mention]]}))

    result = await agent.read("Observation", "o")

    assert result["records"] == [observation("o", performer=kept)]
    assert result["removed"] == {"o": {"other_patient": ["performer[0]", "madeUp.deep[0][0]"]}}
    assert (await agent.search("Observation"))["removed"] == result["removed"]


async def test_filter_cannot_find_a_removed_mention(agent, fhir):
    fhir.add(observation("o", performer=[ref("Patient/q"), ref("Practitioner/d")]))
    assert ids(await agent.search("Observation", "performer=q")) == []
    assert ids(await agent.search("Observation", "performer=d")) == ["o"]


async def test_attachments_keep_their_metadata(agent, fhir):
    metadata = {"contentType": "text/plain", "title": "Note", "size": 6}
    attachment = {**metadata, "data": "TUFSS0VS", "url": "https://files.example/signed?MARKER"}
    narrative = {"status": "generated", "div": "<div>MARKER</div>"}
    fhir.add(record("DocumentReference", "d", text=narrative, content=[{"attachment": attachment}]))

    result = await agent.read("DocumentReference", "d")

    assert result["records"] == [record("DocumentReference", "d", content=[{"attachment": metadata}])]
    assert result["removed"]["d"] == {
        "narrative": ["text"],
        "attachment": ["content[0].attachment.data"],
        "link": ["content[0].attachment.url"],
    }


async def test_lookalikes_stay(agent, fhir):
    extension = [{"url": "http://example.org/x", "valueUri": "http://example.org/y"}]
    stored = observation("o", valueSampledData={"dimensions": 1, "data": "1 2 3"}, extension=extension)
    fhir.add(stored)
    result = await agent.read("Observation", "o")
    assert result["records"] == [stored]
    assert "removed" not in result


async def test_reference_does_not_name_a_withheld_record(agent, fhir):
    fhir.add(record("Procedure", "x", reasonReference=[ref("Condition/c", display="HIV")]))
    assert (await agent.read("Procedure", "x"))["records"][0]["reasonReference"] == [ref("Condition/c")]


async def test_contained_records_are_ruled_on(agent, fhir):
    own = [{"resourceType": "Specimen", "id": "s"}, observation("part")]
    others = [
        observation("theirs", "q", valueString="MARKER"),
        {"resourceType": "Patient", "id": "baby", "name": [{"family": "MARKER"}]},
        observation("babys", subject=ref("#baby"), valueString="MARKER"),
        observation("secret", meta=labelled("R"), valueString="MARKER"),
        {"resourceType": "Binary", "id": "b", "contentType": "MARKER"},
    ]
    staff = {"resourceType": "Practitioner", "id": "d", "name": [{"family": "Day"}]}
    results = [ref("#part"), ref("#theirs", display="MARKER")]
    contained = [*own, *others, {**staff, "birthDate": "MARKER"}]
    fhir.add(record("DiagnosticReport", "r", contained=contained, result=results, stray=others[0]))

    result = await agent.read("DiagnosticReport", "r")

    assert result["records"] == [record("DiagnosticReport", "r", contained=[*own, staff], result=results[:1])]
    assert "MARKER" not in agent.text
    # The labelled one leaves no trace, not even a gap before the Binary.
    assert result["removed"]["r"]["contained"][:3] == ["contained[2]", "contained[4]", "contained[5]"]


async def test_supporting_record_needs_an_own_record(agent, fhir):
    staff = {"resourceType": "Practitioner", "id": "d", "name": [{"family": "Day"}]}
    personal = {
        "birthDate": "1970",
        "telecom": [{"value": "555"}],
        "address": [{"city": "X"}],
        "gender": "male",
    }
    role = {"resourceType": "PractitionerRole", "id": "r", "practitioner": ref("Practitioner/d")}
    fhir.add(
        staff | personal,
        role,
        observation("bare"),
        observation("theirs", "q", performer=[ref("Practitioner/d")]),
    )
    fhir.add(observation("own", performer=[ref("Practitioner/d"), ref("PractitionerRole/r")]))

    assert code_of(await agent.read("Practitioner", "d")) == "via_required"
    assert code_of(await agent.search("Practitioner")) == "via_required"
    assert code_of(await agent.read("Practitioner", "d", via="PractitionerRole/r")) == "via_required"
    assert code_of(await agent.read("Practitioner", "d", via="Observation/theirs")) == "not_found"
    assert code_of(await agent.read("Practitioner", "d", via="Observation/bare")) == "via_mismatch"
    assert fhir.asked("Practitioner") == []
    for via in ("Observation/own", "Observation/own,PractitionerRole/r"):
        result = await agent.read("Practitioner", "d", via=via)
        assert result["records"] == [staff]
        assert (await agent.call("fhir_result", handle=result["handle"], format="fhir"))["records"] == [staff]


async def test_supporting_record_names_no_patient(start, fhir):
    agent = await start(patient_identifier_systems=(MRN,))
    lot = {"system": "http://pharmacy.example/lot", "value": "7"}
    drug = {"resourceType": "Medication", "id": "m", "code": {"text": "Mix"}, "identifier": [lot]}
    made_for = [{"url": "http://example.org/for", "valueReference": ref("Patient/MARKER")}]
    fhir.add(drug | {"identifier": [{"system": MRN, "value": "MARKER"}, lot], "extension": made_for})
    fhir.add(record("MedicationRequest", "r", medicationReference=ref("Medication/m")))

    assert (await agent.read("Medication", "m", via="MedicationRequest/r"))["records"] == [drug]


@pytest.mark.parametrize(
    "spelling", ["7.0", "1.50", "0.700", "1.2E+2", "1E-22", "9007199254740993", "1" + "0" * 30]
)
async def test_numbers_stay_as_written(agent, fhir, spelling):
    fhir.add(observation("o", valueQuantity={"value": Number(spelling)}))

    result = await agent.read("Observation", "o")

    assert f'"value":{spelling}}}' in agent.text
    assert result["records"][0]["valueQuantity"]["value"] == spelling
    assert (await agent.call("fhir_result", handle=result["handle"]))["rows"][0][4] == spelling


async def test_rows_keep_a_nested_modifier(agent, fhir):
    component = {"code": loinc("1"), "modifierExtension": [{"url": "http://example.org/negated"}]}
    fhir.add(observation("o", component=[component]))
    assert "negated" in (await agent.search("Observation"))["rows"][0][-1]

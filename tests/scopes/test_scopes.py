"""What a grant's SMART scopes let through, by way of the pipeline and real OPA."""

import pytest

from chartgate import Gateway
from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Request
from tests.harness import bundle, code_of, held, ids, loinc, observation, reasons, record, ref

CATEGORIES = "http://terminology.hl7.org/CodeSystem/observation-category"
LAB, VITAL = f"category={CATEGORIES}|laboratory", f"category={CATEGORIES}|vital-signs"
LABS = f"patient/Observation.rs?{LAB}"


def category(code):
    return [{"coding": [{"system": CATEGORIES, "code": code}]}]


class Caller:
    def __init__(self, pipeline, scopes, name="c", patient="p"):
        access = "patient" if patient else "clinician"
        self.grant = Grant(caller=name, access=access, patient=patient, scopes=tuple(scopes.split()))
        self.pipeline = pipeline

    async def call(self, tool, **arguments):
        return (await self.pipeline.call(Request(self.grant, tool, arguments, "test"))).body

    async def search(self, kind, *params, **arguments):
        return await self.call("fhir_search", resource_type=kind, params=list(params), **arguments)

    async def read(self, kind, id_, **arguments):
        return await self.call("fhir_read", resource_type=kind, id=id_, **arguments)


@pytest.fixture
async def granted(settings, fhir):
    fhir.add(
        observation("lab", category=category("laboratory"), valueString="7"),
        observation("vital", category=category("vital-signs"), code=loinc("8867-4"), valueString="60"),
        observation("plain", status="amended"),
    )
    async with held(Gateway(settings())) as gateway:
        yield lambda scopes, **who: Caller(gateway._pipeline, scopes, **who)


async def test_what_each_spelling_grants(granted):
    for scopes, expected in {
        "patient/*.rs": "rs",
        "patient/*.read": "rs",
        "patient/Observation.*": "rs",
        "user/Observation.cruds": "rs",
        "system/*.rs": "rs",
        "patient/Observation.r": "r",
        "patient/*.s": "s",
        "openid patient/Observation.r user/*.s": "rs",
        "patient/Observation.write patient/*.cud launch/patient": "",
        "patient/Condition.rs patient/observation.rs patient/Observation.sr patient/Observation.": "",
        "": "",
    }.items():
        caller = granted(scopes)
        results = {"r": await caller.read("Observation", "lab"), "s": await caller.search("Observation")}
        for letter, result in results.items():
            assert code_of(result) == (None if letter in expected else "insufficient_scope"), (scopes, letter)


async def test_refusal_names_the_scope_and_fetches_nothing(granted, fhir):
    caller = granted("patient/Condition.rs")

    refusal = await caller.read("Observation", "lab")
    assert refusal == await caller.read("Observation", "absent")
    assert "patient/Observation.r" in refusal["error"]["message"]
    for tool in ("get_observations", "get_allergies", "get_medications"):
        assert code_of(await caller.call(tool)) == "insufficient_scope"
    assert code_of(await caller.call("read_document", id="d")) == "insufficient_scope"
    assert fhir.requests == []


async def test_patient_scopes_do_not_serve_a_clinician(granted):
    refusal = await granted("patient/*.rs", patient=None).search("Observation", patient="p")
    assert "user/Observation.s" in refusal["error"]["message"]
    assert ids(await granted("system/Observation.s", patient=None).search("Observation", patient="p"))


async def test_a_wider_search_is_told_the_filter_that_passes(granted, fhir):
    caller = granted(LABS)
    for params in (
        [],
        ["category=laboratory"],
        [f"{LAB},vital-signs"],
        [LAB.replace("=", ":not=")],
        ["_sort=date"],
    ):
        refusal = await caller.search("Observation", *params)
        assert code_of(refusal) == "insufficient_scope" and LAB in refusal["error"]["fix"], params
    assert LAB not in (await caller.search("Observation", VITAL))["error"]["fix"]
    assert fhir.requests == []

    result = await caller.search("Observation", LAB)
    assert ids(result) == ["lab"] and reasons(result) == []


async def test_granular_scopes_add_up_and_their_filters_do_not(granted):
    both = granted(f"{LABS} patient/Observation.rs?{VITAL}")
    assert ids(await both.search("Observation", f"{LAB},{CATEGORIES}|vital-signs")) == ["lab", "vital"]
    assert sorted(ids(await both.call("get_observations"))) == ["lab", "vital"]

    narrow = granted(f"{LABS}&status=amended")
    assert code_of(await narrow.search("Observation", LAB)) == "insufficient_scope"
    assert ids(await narrow.search("Observation", LAB, "status=amended")) == []
    assert code_of(await narrow.read("Observation", "lab")) == "not_found"


async def test_which_records_a_granular_scope_reads(granted):
    for query, expected in {
        LAB: ["lab"],
        LAB.replace("|", "%7C"): ["lab"],
        "category=laboratory,vital-signs": ["lab", "vital"],
        f"category={CATEGORIES}|": ["lab", "vital"],
        "category=other|laboratory": [],
        "code=http://loinc.org|8867-4": ["vital"],
        "status=http://hl7.org/fhir/observation-status|amended": ["plain"],
    }.items():
        caller = granted(f"patient/Observation.r?{query} patient/Observation.s")
        missing = await caller.read("Observation", "absent")
        assert [
            i for i in ("lab", "vital", "plain") if await caller.read("Observation", i) != missing
        ] == expected


async def test_a_filter_that_cannot_be_evaluated_grants_nothing(granted):
    for query in ("date=ge2000", "category:not=x", "code:in=x", "patient.name=x", "nope=1", "category=", "category=%zz",
                  "category=|", f"{LAB}&_filter=x", f"{LAB}&"):  # fmt: skip
        caller = granted(f"patient/Observation.rs?{query} patient/Condition.rs")
        assert code_of(await caller.read("Observation", "lab")) == "insufficient_scope", query
        assert code_of(await caller.search("Condition")) is None


async def test_clinical_tools_add_the_filter_and_say_so(granted):
    caller = granted(LABS)
    listed = await caller.call("get_observations")
    counted = await caller.call("fhir_aggregate", resource_type="Observation", op="count")

    assert (
        ids(listed)
        == ids(await caller.call("fhir_result", handle=counted["handle"], action="page"))
        == ["lab"]
    )
    for result in (listed, counted):
        assert "limited_by_scope" in reasons(result) and LAB in " ".join(result["notes"])


async def test_the_summary_says_which_parts_are_out_of_scope(granted):
    summary = await granted(LABS).call("get_patient_summary")

    assert [row[1] for row in summary["rows"]] == ["lab"]
    assert summary["patient"] == {"unavailable": "insufficient_scope"}
    for name in ("vitals", "allergies", "medications"):
        assert summary["sections"][name] == {"state": "unavailable", "reasons": ["insufficient_scope"]}


async def test_medications_say_what_is_missing(granted, fhir):
    drug = {"resourceType": "Medication", "id": "m", "code": loinc("1", "Warfarin")}
    order = record("MedicationRequest", "a", status="active", medicationReference=ref("Medication/m"))
    fhir.add(drug, order)
    caller = granted("patient/MedicationRequest.rs")

    result = await caller.call("get_medications")
    assert ids(result) == ["a"] and fhir.asked("Medication/") == []
    assert {"part_refused", "medication_unresolved"} <= set(reasons(result))
    assert "patient/Medication.r" in str(result["notes"]) and "MedicationStatement" in str(result["notes"])
    assert "Warfarin" in str(
        await granted("patient/MedicationRequest.s patient/Medication.r").call("get_medications")
    )

    volunteered = bundle(order)
    volunteered["entry"].append({"resource": drug, "search": {"mode": "include"}})
    fhir.script("MedicationRequest", volunteered)
    result = await caller.search("MedicationRequest")
    assert "Warfarin" not in str(result) and reasons(result) == ["medication_unresolved"]


async def test_a_documents_scope_covers_its_binary(granted, fhir):
    fhir.add(
        record("DocumentReference", "d", content=[{"attachment": {"url": "Binary/b"}}]),
        {"resourceType": "Binary", "id": "b", "contentType": "text/plain", "data": "aGVsbG8="},
    )
    assert "hello" in str(await granted("patient/DocumentReference.r").call("read_document", id="d"))
    refusal = await granted("patient/DocumentReference.s patient/Binary.r").call("read_document", id="d")
    assert code_of(refusal) == "insufficient_scope"


async def test_finding_patients_is_a_search_of_all_patients(granted, fhir):
    fhir.add({"resourceType": "Patient", "id": "p", "name": [{"family": "Quill"}]})

    assert ids(await granted("user/Patient.s", patient=None).call("find_patient", name="Quill")) == ["p"]
    for scopes in ("user/Patient.r", "user/Patient.rs?gender=female"):
        refusal = await granted(scopes, patient=None).call("find_patient", name="Quill")
        assert code_of(refusal) == "insufficient_scope"


async def test_listing_and_capabilities_follow_the_grant(granted):
    async def listed(caller):
        return set(await caller.pipeline.tools(caller.grant))

    assert await listed(granted("patient/Condition.r")) == {
        "fhir_read",
        "fhir_page",
        "fhir_result",
        "fhir_capabilities",
    }
    labs = await listed(granted(LABS))
    assert {"get_observations", "fhir_search"} <= labs and "get_conditions" not in labs
    mixed = granted(f"{LABS} patient/Condition.s patient/Patient.r patient/Medication.rs")
    assert dict((await mixed.call("fhir_capabilities", topic="resource"))["rows"]) == {
        "Observation": "search, read",
        "Condition": "search",
        "Patient": "read",
        "Medication": "read with via",
    }


async def test_cursors_and_handles_stay_with_caller_scopes_and_patient(granted):
    owner = granted("user/*.rs", patient=None)
    first = await owner.search("Observation", page_size=1, patient="p")

    for tool, key in (("fhir_page", "cursor"), ("fhir_result", "handle")):
        for caller, patient, code in [
            (granted("user/*.rs", patient=None, name="other"), "p", "expired"),
            (granted("user/Condition.rs", patient=None), "p", "expired"),
            (owner, "q", "expired"),
            (owner, "p", None),
        ]:
            assert code_of(await caller.call(tool, patient=patient, **{key: first[key]})) == code


@pytest.mark.parametrize(("privacy", "shown"), [("full", "p"), ("deidentified", "hidden")])
async def test_a_scope_does_not_undo_a_pseudonym(settings, privacy, shown):
    async with Gateway(settings(privacy=privacy)) as gateway:
        context = await Caller(gateway._pipeline, "patient/Patient.r?_id=p").call("fhir_capabilities")
    assert dict(context["rows"])["scopes"] == f"patient/Patient.r?_id={shown}"

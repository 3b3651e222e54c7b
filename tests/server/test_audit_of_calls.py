import json

from chartgate import Gateway
from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Request
from tests.harness import code_of, ids, observation, quantity


async def test_record_says_who_and_what_but_holds_no_clinical_data(start, fhir):
    fhir.add(observation("obs-id", "patient-id", valueQuantity=quantity("77.125")))
    agent = await start(patient="patient-id")

    await agent.search("Observation", "code:text=HbA1c")

    (entry,) = agent.audit()
    digest = agent.gateway.audit.digest
    assert (entry["caller"], entry["tool"], entry["scopes"]) == ("token", "fhir_search", ["patient/*.rs"])
    assert (entry["patient"], entry["result"]) == (digest("Patient/patient-id"), digest(agent.text.encode()))
    assert entry["revision"] == agent.gateway.policy.revision
    assert not any(text in json.dumps(entry) for text in ("obs-id", "patient-id", "77.125", "HbA1c"))


async def test_only_what_was_shown_counts_as_released(agent, fhir):
    fhir.add(*(observation(f"o{i}") for i in range(5)))
    await agent.search("Observation", page_size=2)
    assert len(agent.audit()[0]["released"]["Observation"]) == 2


async def test_no_audit_no_data(agent, fhir, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    fhir.add(observation("o"))
    with monkeypatch.context() as patch:
        patch.setattr("chartgate.audit.chain.sync_data", disk_full)
        assert code_of(await agent.search("Observation")) == "audit_unavailable"
    assert ids(await agent.search("Observation")) == ["o"]


async def test_library_calls_are_audited_too(settings, fhir, tmp_path):
    fhir.add(observation("o"))
    async with Gateway(settings()) as gateway:
        assert ids(await gateway.call("fhir_search", resource_type="Observation")) == ["o"]
    (chain,) = (tmp_path / "state" / "audit").glob("*.jsonl")
    assert json.loads(chain.read_text())["client"] == "library"


async def test_a_patients_own_sign_in_does_not_put_their_id_in_the_audit(agent):
    grant = Grant(caller="smart:Patient/own-id", access="patient", patient="own-id", scopes=("patient/*.rs",))
    await agent.gateway._pipeline.call(Request(grant, "fhir_capabilities", {}, "test"))
    (entry,) = agent.audit()
    assert entry["caller"] == f"smart:Patient/{entry['patient']}"
    assert "own-id" not in json.dumps(entry)

"""Each example in policies/examples, through the gateway."""

import json
from datetime import UTC, datetime, timedelta

from chartgate.identity.grant import Grant
from chartgate.workbench.scaffold import EXAMPLES, write_policy
from tests.harness import code_of, ids, loinc, observation, reasons, record, ref


def coded(system, code):
    return {"coding": [{"system": system, "code": code}]}


def category(code):
    return [coded("http://terminology.hl7.org/CodeSystem/observation-category", code)]


def signed_in_as(monkeypatch, caller):
    """The static token's grant, with claims that a test can change."""
    claims = {}
    grant = Grant(caller=caller, access="clinician", patient=None, scopes=("user/*.rs",), claims=claims)
    monkeypatch.setattr(Grant, "from_settings", lambda *_: grant)
    return claims


async def test_labs_only(start, fhir):
    agent = await start(policy_dir=str(EXAMPLES / "labs-only"))
    fhir.add(
        observation("lab", category=category("laboratory")),
        observation("pulse", category=category("vital-signs")),
        observation("bare"),
    )
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["lab"], [])
    assert ids(await agent.call("get_observations")) == ["lab"]
    assert code_of(await agent.search("Condition")) == "labs_only"
    assert code_of(await agent.call("get_conditions")) == "unknown_tool"
    assert fhir.asked("Condition") == []


async def test_sensitive_categories(start, fhir):
    agent = await start(policy_dir=str(EXAMPLES / "sensitive-categories"))
    icd, rxnorm = "http://hl7.org/fhir/sid/icd-10-cm", "http://www.nlm.nih.gov/research/umls/rxnorm"
    label = {"security": [{"system": "http://terminology.hl7.org/CodeSystem/v3-ActCode", "code": "PSY"}]}
    fhir.add(
        observation("a1c"),
        observation("hiv", code=loinc("7917-8")),
        observation("labelled", meta=label),
        *(record("Condition", code, code=coded(icd, code)) for code in ("E11.9", "F11.20", "O80")),
        *({"resourceType": "Medication", "id": c, "code": coded(rxnorm, c)} for c in ("860975", "351267")),
        *(
            record("MedicationRequest", c, medicationReference=ref(f"Medication/{c}"))
            for c in ("860975", "351267")
        ),
    )
    assert ids(await agent.search("Observation")) == ["a1c"]
    assert agent.audit()[-1]["withheld"] == {"Observation": {"hiv": 1, "mental_health": 1}}
    assert ids(await agent.search("Condition")) == ["E11.9"]
    assert ids(await agent.search("MedicationRequest")) == ["860975"]


async def test_clinician_panel(start, fhir, tmp_path, monkeypatch):
    write_policy(folder := tmp_path / "policy", "clinician-panel")
    (folder / "panels.json").write_text(json.dumps({"ada": ["p"]}))
    fhir.add(observation("own"), observation("theirs", "q"))
    signed_in_as(monkeypatch, "ada")
    ada = await start(access="clinician", policy_dir=str(folder))
    assert ids(await ada.search("Observation", patient="p")) == ["own"]
    assert code_of(await ada.search("Observation", patient="q")) == "not_on_panel"

    signed_in_as(monkeypatch, "no-panel")
    sidecar = ada.gateway.local_opa
    other = await start(access="clinician", opa_url=sidecar.url, opa_token=sidecar.token)
    assert code_of(await other.search("Observation", patient="p")) == "not_on_panel"


async def test_emergency_access(start, fhir, monkeypatch):
    claims = signed_in_as(monkeypatch, "ada")
    agent = await start(access="clinician", policy_dir=str(EXAMPLES / "emergency-access"))
    fhir.add(observation("theirs", "q"))
    assert code_of(await agent.search("Observation", patient="q")) == "not_on_panel"
    claims["purpose_of_use"] = "TREAT"
    assert code_of(await agent.search("Observation", patient="q")) == "not_on_panel"
    claims["purpose_of_use"] = "ETREAT"
    assert ids(await agent.search("Observation", patient="q")) == ["theirs"]
    assert [entry.get("flags", []) for entry in agent.audit()] == [[], [], ["emergency_access"]]


async def test_results_embargo(start, fhir):
    def ago(hours):
        return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()

    agent = await start(policy_dir=str(EXAMPLES / "results-embargo"))
    fhir.add(
        observation("old", issued=ago(73)),
        observation("period", effectivePeriod={"end": "2020-01-01"}),
        observation("pulse", issued=ago(1), category=category("vital-signs")),
        observation("new", issued=ago(71), effectiveDateTime=ago(100)),
        observation("undated"),
        observation("garbled", issued="last week"),
    )
    assert sorted(ids(await agent.search("Observation"))) == ["old", "period", "pulse"]

    sidecar = agent.gateway.local_opa
    clinician = await start(access="clinician", opa_url=sidecar.url, opa_token=sidecar.token)
    assert len(ids(await clinician.search("Observation", patient="p"))) == 6

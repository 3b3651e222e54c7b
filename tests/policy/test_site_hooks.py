"""Each hook of `chartgate.site`, through the gateway. One OPA serves all: claims choose the rule."""

import asyncio
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from chartgate import Gateway
from chartgate.clinical.deidentify.pseudonyms import pseudonyms_for
from chartgate.errors import SetupError
from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Request
from tests.harness import (
    code_of,
    eventually,
    ids,
    loinc,
    observation,
    quantity,
    record,
    ref,
    running_opa,
)

RULES = """package chartgate.site

remove_element contains removal if some removal in input.caller.claims.remove

hide_tool contains name if some name in input.caller.claims.hide

hide_tool contains name if {
	input.caller.claims == {}
	some name in ["get_patient_summary", "fhir_read", "search_codes"]
}

flag contains input.caller.claims.flag

flag contains "watched" if {
	input.caller.claims.researcher
	input.patient == "p"
}

deidentify if input.caller.claims.researcher

allow_documents if input.caller.claims.documents

wanted_elements contains {"type": "Observation", "element": element} if some element in ["issued", "effective"]

deny_record contains {"index": i, "reason": "embargo"} if {
	some i, record in input.records
	some element in ["issued", "effective"]
	some moment in record.elements[element]
	time.parse_rfc3339_ns(moment) > time.parse_rfc3339_ns(input.time)
}

deny_query contains "not_on_panel" if not input.patient == "p"

deny_query contains "no_goals" if input.query.type == "Goal"
"""


@pytest.fixture(scope="module")
async def opa(tmp_path_factory):
    async with running_opa(tmp_path_factory.mktemp("site"), RULES) as process:
        yield process


@pytest.fixture
async def ask(agent):
    """`await ask(claims, tool, **arguments)`"""

    async def call(claims, tool, /, access="patient", **arguments):
        bound = "p" if access == "patient" else None
        claims = {"role": "tester", **claims}
        grant = Grant(caller="c", access=access, patient=bound, scopes=("user/*.rs",), claims=claims)
        return (await agent.gateway._pipeline.call(Request(grant, tool, arguments, "test"))).body

    return call


def removing(kind, element, **limits):
    return {"remove": [{"type": kind, "element": element, **limits}]}


async def test_a_choice_goes_in_all_its_types_with_its_twins(ask, fhir):
    parts = [
        {"code": loinc("1"), "valueString": "SECRET", "_valueString": {"id": "SECRET"}},
        {"code": loinc("2"), "valueAttachment": {"title": "SECRET"}},
    ]
    inner = observation("in", component=parts[:1])
    fhir.add(observation("o", valueString="stays", component=parts, contained=[inner]))

    result = await ask(
        removing("Observation", "component.value"), "fhir_read", resource_type="Observation", id="o"
    )

    assert "SECRET" not in str(result)
    assert result["records"][0]["valueString"] == "stays"
    assert "component[0].valueString" in str(result["removed"]) and "policy" in str(result["removed"])
    assert "SECRET" in str(await ask({}, "fhir_read", resource_type="Observation", id="o"))


async def test_a_removal_can_be_limited_by_code_or_category(ask, fhir):
    fhir.add(
        observation("a", code=loinc("1"), valueString="ALPHA"),
        observation("b", code=loinc("2"), valueString="BETA", category=[loinc("c")]),
    )
    for limit, gone, left in [
        ({"code": "http://loinc.org|1"}, "ALPHA", "BETA"),
        ({"category": "http://loinc.org|c"}, "BETA", "ALPHA"),
    ]:
        shown = str(await ask(removing("*", "value", **limit), "get_observations"))
        assert gone not in shown and left in shown


async def test_a_drug_without_its_code_is_named_nowhere(ask, fhir):
    drug = {"resourceType": "Medication", "id": "m", "code": {"text": "SECRET"}}
    fhir.add(
        drug,
        record("MedicationRequest", "a", medicationReference=ref("Medication/m", display="SECRET")),
        record("MedicationRequest", "b", medicationReference=ref("#m", display="SECRET"), contained=[drug]),
    )
    claims, search = removing("Medication", "code"), {"resource_type": "MedicationRequest"}
    for shape in ("compact", "fhir"):
        result = await ask(claims, "fhir_search", format=shape, **search)
        assert ids(result) == ["a", "b"] and "SECRET" not in str(result)
    assert code_of(await ask(claims, "fhir_search", params=["code=1"], **search)) == "element_removed"


@pytest.mark.parametrize(
    ("element", "param", "refused"),
    [
        ("value", "value-quantity=gt5", True),
        ("value", "_sort=date,-value-quantity", True),
        ("valueQuantity.value", "value-quantity=gt5", True),
        ("component", "component-code=1", True),
        ("effective", "date=ge2020", True),
        ("method", "method:missing=true", True),
        ("code.coding", "code=1", True),
        ("component.value", "value-quantity=gt5", False),
        ("subject", "code=1", False),
    ],
)
async def test_filter_or_sort_on_a_removed_element(ask, fhir, element, param, refused):
    result = await ask(
        removing("Observation", element), "fhir_search", resource_type="Observation", params=[param]
    )

    assert code_of(result) == ("element_removed" if refused else None)
    assert bool(fhir.requests) != refused


async def test_a_removal_reaches_old_cursors(ask, fhir):
    fhir.add(*(observation(id_, valueQuantity=quantity("7.125")) for id_ in "ab"))
    search = {"resource_type": "Observation", "page_size": 1}
    filtered = await ask({}, "fhir_search", params=["value-quantity=gt5"], **search)
    plain = await ask({}, "fhir_search", **search)

    later = removing("Observation", "value")
    assert code_of(await ask(later, "fhir_page", cursor=filtered["cursor"])) == "element_removed"
    page = await ask(later, "fhir_page", cursor=plain["cursor"])
    assert ids(page) == ["b"] and "7.125" not in str(page)


async def test_allowed_documents_lose_removed_content(ask, fhir):
    attachment = {"contentType": "text/plain", "data": "aGVsbG8="}
    fhir.add(record("DocumentReference", "d", content=[{"attachment": attachment}]))

    assert code_of(await ask({}, "read_document", id="d")) == "documents_not_allowed"
    assert "hello" in str(await ask({"documents": True}, "read_document", id="d"))
    result = await ask({"documents": True} | removing("*", "content"), "read_document", id="d")
    assert code_of(result) == "documents_not_allowed"


@pytest.mark.parametrize(
    "claims",
    [
        removing("Observation", "id"),
        removing("*", "resourceType"),
        removing("*", "status"),
        removing("Observation", "value.comparator"),
        removing("Observation", "notes"),
        removing("Observaton", "note"),
        removing("Observation", "note", code="1234-5"),
        removing("Observation", "note", codes="a|b"),
        {"remove": ["note"]},
        {"hide": ["fhir_serch"]},
        {"flag": "two words"},
        {"flag": 1},
    ],
)
async def test_a_rule_that_makes_no_sense_releases_nothing(ask, fhir, claims):
    assert code_of(await ask(claims, "fhir_search", resource_type="Condition")) == "policy_unavailable"
    assert fhir.requests == []


async def test_a_hidden_tool_is_unknown_with_all_that_rests_on_it(agent, ask, fhir):
    fhir.add(observation("o"))
    listed = {tool.name for tool in (await agent.client.list_tools()).tools}
    assert "fhir_search" in listed and "fhir_read" not in listed

    result = await agent.read("Observation", "o")
    assert code_of(result) == "unknown_tool" and "search_codes" not in result["error"]["fix"]
    assert [r.name for r in (await agent.client.list_resources()).resources] == ["trend_chart"]
    assert (await agent.client.list_resource_templates()).resource_templates == []
    with pytest.raises(MCPError, match="No such resource"):
        await agent.client.read_resource("chartgate://chart/Observation/o")
    assert code_of(await ask({"hide": ["fhir_read"]}, "fhir_read", access="clinician")) == "unknown_tool"
    assert ids(await ask({}, "fhir_read", resource_type="Observation", id="o")) == ["o"]


async def test_flags_go_to_the_audit(agent, ask):
    await ask({"flag": "emergency_access"}, "get_conditions")
    await ask({}, "get_conditions")

    assert [list(entry["flags"]) for entry in agent.audit() if "flags" in entry] == [["emergency_access"], []]


async def test_terms_and_audit_know_the_patient_behind_a_pseudonym(agent, ask, fhir):
    fhir.add(observation("o", valueString="SECRET"))
    pseudonym = pseudonyms_for(agent.gateway._secret).of("Patient", "p")

    plain = await ask({}, "get_observations", access="clinician", patient="p")
    hidden = await ask({"researcher": True}, "get_observations", access="clinician", patient=pseudonym)

    assert "SECRET" in str(plain) and "SECRET" not in str(hidden) and len(ids(hidden)) == 1
    first, second = (entry for entry in agent.audit() if "flags" in entry)
    assert second["flags"] == ["watched"] and second["patient"] == first["patient"]


async def test_wanted_elements_are_facts(agent, fhir):
    fhir.add(
        observation("old", issued="2020-01-01T00:00:00Z", valueQuantity=quantity("1.50")),
        observation("issued", issued="2200-01-01T00:00:00Z"),
        observation("effective", effectiveInstant="2200-01-01T00:00:00Z"),
        observation("undated"),
    )
    assert ids(await agent.search("Observation")) == ["old", "undated"]


async def test_capabilities_need_no_patient_under_a_panel_rule(ask):
    types = dict((await ask({}, "fhir_capabilities", access="clinician", topic="resource"))["rows"])
    assert "Observation" in types and "Goal" not in types

    stranger = await ask({}, "fhir_capabilities", access="clinician", topic="resource", patient="q")
    assert "Observation" not in dict(stranger["rows"])


async def test_the_tools_setting(start, settings):
    agent = await start(tools=("fhir_search", "fhir_page"))
    assert [tool.name for tool in (await agent.client.list_tools()).tools] == ["fhir_search", "fhir_page"]
    assert code_of(await agent.call("get_conditions")) == "unknown_tool"

    with pytest.raises(SetupError, match="Did you mean 'fhir_search'"):
        async with Gateway(settings(tools=("fhir_serch",))):
            pass


async def test_terms_are_asked_only_of_a_policy_that_has_them_and_from_its_first_call(start, site, fhir):
    fhir.add({"resourceType": "Patient", "id": "p", "name": [{"family": "Quill"}]})
    folder = site()
    agent = await start(policy_dir=folder)
    await agent.client.list_tools()
    policy, gates = agent.gateway.policy, []
    ask_opa = policy._ask
    policy._ask = lambda gate, *more, **named: gates.append(gate) or ask_opa(gate, *more, **named)

    async def edit(rules):
        """Wait for OPA, without the gateway's client learning of the change."""
        before = policy.revision
        await asyncio.to_thread(Path(folder, "site.rego").write_text, f"package chartgate.site\n\n{rules}\n")

        async def changed():
            return (await ask_opa("facts", {}, dict))[1] != before

        await eventually(changed)

    assert "Quill" in str(await agent.read("Patient", "p"))
    assert gates == ["query", "record"]

    await edit('deidentify if input.tool == "fhir_search"')
    seen, query = [], policy.query
    policy.query = lambda call, asked: seen.append(call["privacy"]) or query(call, asked)
    result = await agent.search("Patient", format="fhir")
    assert len(ids(result)) == 1 and "Quill" not in str(result)
    assert seen[-1] == "deidentified"

    await edit("")
    await agent.search("Patient")
    await edit('hide_tool contains "fhir_read"')
    assert code_of(await agent.read("Patient", "p")) == "unknown_tool"


@pytest.mark.parametrize(
    ("element", "criterion"),
    [("effective", {"since": "2020"}), ("code", {"text": "a1c"}), ("value", {"value": ">6"})],
)
async def test_clinical_filter_on_a_removed_element_is_refused(start, fhir, site, element, criterion):
    fhir.add(observation("o", effectiveDateTime="2024", valueQuantity=quantity("7.0"), note=[{"text": "x"}]))
    ask = {"resource_type": "Observation", "op": "count", **criterion}
    for removed, code in ((element, "element_removed"), ("note", None)):
        agent = await start(
            policy_dir=site(f'remove_element contains {{"type": "Observation", "element": "{removed}"}}')
        )
        assert code_of(await agent.call("fhir_aggregate", **ask)) == code

"""A marker in every string of a record must reach no result, error, log or metric."""

import json
import logging
import re

import pytest
from aiohttp import ClientSession

from chartgate.fhir import exact_json
from chartgate.fhir.definitions import PATIENT_LINKS, elements
from tests.harness import ids, ref
from tests.real_data import FHIR_DATA, needs_real_data

MARKER = "zqmarker"
DAY = re.compile(r"(19|20)\d\d-\d\d")
PATIENT = f"{MARKER}-patient"
LISTS = ("conditions", "medications", "allergies", "encounters", "observations", "reports")
SUPPORTING = ("Medication", "Practitioner", "PractitionerRole", "Organization", "Location")
# With these marked too, few records are dated or coded, and so few reach a trend or a sum.
MEANINGFUL = {"code", "system", "status", "unit", "comparator"}
LARGE = {"max_bytes": 256 * 1024}


def planted(node, everywhere, key=""):
    if type(node) is list:
        return [planted(item, everywhere, key) for item in node]
    if type(node) is dict:
        marked = {name: planted(value, everywhere, name) for name, value in node.items()}
        if not everywhere and "code" in node and "system" in node and "display" in node:
            # The one text that survives: the name of a well-formed code of a public terminology.
            is_public = not re.search("acme|example|terminology.hl7|[.]test", node["system"])
            marked["display"] = node["display"] if is_public else marked["display"]
        return marked | {f"{MARKER}Element": MARKER}
    if (
        type(node) is not str
        or key == "resourceType"
        or (not everywhere and (key in MEANINGFUL or DAY.match(node)))
    ):
        return node
    return node + MARKER


def load(fhir, resources, everywhere):
    fhir.records.clear()
    for resource in resources:
        kind, marked = resource["resourceType"], planted(resource, everywhere)
        marked.get("meta", {}).pop("security", None)
        if kind == "Patient":
            marked["id"] = PATIENT
        elif link := PATIENT_LINKS.get(kind):
            subject = ref(f"Patient/{PATIENT}", display=MARKER)
            marked[link.element] = [subject] if elements(kind)[link.element].repeats else subject
        fhir.add(marked)


async def everything_shown(agent, kinds):
    """Each result's text, and the types that were read by way of another record."""
    shown, followed = [], set()

    async def call(tool, **arguments):
        body = await agent.call(tool, **arguments, **LARGE)
        assert body.get("error", {}).get("code") != "internal_error"
        shown.append(agent.text)
        return body

    for kind in kinds:
        found = await call("fhir_search", resource_type=kind, format="fhir", page_size=200)
        records, rest = found["records"], found
        while "cursor" in rest:
            records += (rest := await call("fhir_page", cursor=rest["cursor"]))["records"]
        await call("fhir_result", handle=found["handle"], page_size=200)
        for record in records:
            for target, id_ in re.findall(r'"reference": "(\w+)/([^"]+)"', json.dumps(record)):
                if target in SUPPORTING and id_ not in followed:
                    read = await call("fhir_read", resource_type=target, id=id_, via=f"{kind}/{record['id']}")
                    followed.add(id_)
                    followed |= {target} if "records" in read else set()
    listed = await call("fhir_search", resource_type="Observation", fields=["code", "value", "note"])
    await call("fhir_result", handle=listed["handle"], action="inspect")
    await call("read_document", id=ids(await call("fhir_search", resource_type="DocumentReference"))[0])
    await call("get_patient_summary")
    for name in LISTS:
        await call(f"get_{name}", status="all", page_size=200)
        await call(f"get_{name}", status="all", text="nothing like it", category="imaging")
    await call("get_observation_trend", text="blood|weight|glucose|a1c")
    await call("search_codes", text="blood|a1c")
    for kind in ("Observation", "MedicationRequest"):
        for op in ("count", "last", "max", "change"):
            await call("fhir_aggregate", resource_type=kind, op=op, group_by="code")
        await call("fhir_aggregate", resource_type=kind, op="count", encounter="last")
    await call("fhir_aggregate", resource_type="MedicationRequest", op="count", route="none")
    await call("fhir_capabilities")
    for path in ("summary", f"Observation/{ids(listed)[0]}"):
        shown.append((await agent.client.read_resource(f"chartgate://chart/{path}")).contents[0].text)
    template = {"type": "ref/resource", "uri": "chartgate://chart/Observation/{id}"}
    shown += (await agent.client.complete(template, {"name": "id", "value": ""})).completion.values
    return shown, followed.intersection(SUPPORTING)


async def check(start, fhir, caplog, resources, everywhere):
    caplog.set_level(logging.DEBUG, "chartgate")
    load(fhir, resources, everywhere)
    agent = await start(privacy="deidentified", patient=PATIENT)
    kinds = sorted({resource["resourceType"] for resource in resources} & PATIENT_LINKS.keys())
    shown, followed = await everything_shown(agent, kinds)
    assert followed >= {"Practitioner", "Organization", "Medication"}
    for text in shown:
        assert MARKER not in text.lower()
        assert not DAY.search(re.sub(r'"fetched":"[^"]+"', "", text))
    logs = [str(vars(entry)) for entry in caplog.records if entry.name.startswith("chartgate")]
    async with agent.gateway.serve_admin() as admin, ClientSession() as http:
        metrics = await (await http.get(f"{admin}/metrics")).text()
    assert logs
    assert "fhir_search" in metrics
    assert MARKER not in f"{logs} {metrics} {agent.audit()}"
    assert MARKER in json.dumps(await (await start(patient=PATIENT)).search("Observation"))


def filled(structure, depth=0):
    """A value for every element that R4 defines."""
    node = {}
    for name, element in elements(structure).items():
        if element.type == "Reference":
            target = (
                "Medication" if name == "medicationReference" else SUPPORTING[len(name) % len(SUPPORTING)]
            )
            value = ref(f"{target}/x", display="", identifier={"value": ""})
        elif element.type in ("Extension", "Resource"):
            value = (
                {"resourceType": "Practitioner", "id": "c", "url": "", "name": [{"text": ""}]}
                if not depth
                else None
            )
        elif elements(element.type):
            value = filled(element.type, depth + 1) if depth < 2 else {"text": ""}
        else:
            value = "2024-03-15" if element.type.startswith(("date", "instant")) else "x"
        if value:
            node[name] = [value] if element.repeats else value
    return node


async def test_every_element_of_every_type(start, fhir, caplog):
    resources = [filled(kind) | {"resourceType": kind} for kind in (*PATIENT_LINKS, *SUPPORTING)]
    await check(start, fhir, caplog, resources, everywhere=True)


@needs_real_data
@pytest.mark.parametrize("everywhere", [True, False])
async def test_the_hl7_and_us_core_examples(start, fhir, caplog, everywhere):
    folders = ("hl7-r4-examples", "us-core-examples")
    examples = [
        exact_json.loads(path.read_bytes())
        for f in folders
        for path in sorted((FHIR_DATA / f).glob("*.json"))
    ]
    await check(start, fhir, caplog, [each for each in examples if "id" in each], everywhere)

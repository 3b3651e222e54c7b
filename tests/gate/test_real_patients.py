"""Every Synthea and MIMIC patient: what comes out equals the files. The expectation uses no gateway code."""

import gc
import gzip
import re
from collections import defaultdict

import pytest

from chartgate_sandbox.files import read_resources
from chartgate_sandbox.server import running_sandbox
from tests.harness import parse
from tests.real_data import FHIR_DATA, needs_real_data

COHORTS = [
    "synthea-2019",
    "synthea-2021",
    "synthea-2024/children",
    "synthea-2024/diabetes",
    "bulk-export",
    "mimic-iv-demo",
]
BUDGET = 262_144


def charts_in(folder):
    """Patient id -> type -> record id -> record, with references resolved."""
    resources, targets = [], {}
    for file in sorted(folder.glob("*.gz")):
        text = gzip.decompress(file.read_bytes()).decode()
        entries = (
            [{"resource": parse(line)} for line in text.splitlines()]
            if ".ndjson" in file.name
            else parse(text)["entry"]
        )
        for entry in entries:
            resources.append(resource := entry["resource"])
            kind, name = resource["resourceType"], f"{resource['resourceType']}/{resource['id']}"
            targets[entry.get("fullUrl")] = name
            for identifier in (
                resource.get("identifier", []) if kind in ("Practitioner", "Organization", "Location") else []
            ):
                targets[f"{kind}?identifier={identifier.get('system')}|{identifier['value']}"] = name
    charts = defaultdict(lambda: defaultdict(dict))
    for resource in resources:
        resolve(resource, targets)
        owner = next(
            (resource[key] for key in ("subject", "patient", "beneficiary") if key in resource), None
        )
        if owner or resource["resourceType"] == "Patient":
            patient = owner["reference"].removeprefix("Patient/") if owner else resource["id"]
            charts[patient][resource["resourceType"]][resource["id"]] = resource
    return charts


def resolve(node, targets):
    if type(node) is dict and type(node.get("reference")) is str:
        node["reference"] = targets.get(node["reference"], node["reference"])
    for child in node.values() if type(node) is dict else node:
        if type(child) in (dict, list):
            resolve(child, targets)


def as_promised(node):
    """Without narrative, attachment content, and the display text of references to other patient records."""
    if type(node) is list:
        return [as_promised(item) for item in node]
    if type(node) is not dict:
        return node
    gone = {"data", "url"} if "contentType" in node else set()
    if type(node.get("text")) is dict:
        gone.add("text")
    if re.match(
        r"(?!Patient|Practitioner|Organization|Location|Medication/)[A-Z]\w+/", str(node.get("reference", ""))
    ):
        gone.add("display")
    return {key: as_promised(value) for key, value in node.items() if key not in gone}


async def all_records(client, patient, kind):
    common = {"patient": patient, "max_bytes": BUDGET}
    tool, arguments = "fhir_search", {"resource_type": kind, "format": "fhir", "page_size": 200}
    records = []
    while True:
        page = (await client.call_tool(tool, arguments | common)).structured_content
        records += page["records"]
        if "cursor" not in page:
            assert page["coverage"]["state"] == "complete"
            return records
        tool, arguments = "fhir_page", {"cursor": page["cursor"]}


@needs_real_data
@pytest.mark.parametrize("cohort", COHORTS)
async def test_every_patient_gets_exactly_their_records(start, cohort):
    charts = charts_in(FHIR_DATA / cohort)
    kinds = {kind for chart in charts.values() for kind in chart}
    assert len(charts) >= 3
    gc.freeze()  # Or every collection walks all of the charts.
    async with running_sandbox(read_resources(FHIR_DATA / cohort)) as url:
        agent = await start(fhir_url=url, access="clinician")
        for patient, chart in charts.items():
            for kind in kinds:
                records = await all_records(agent.client, patient, kind)
                assert sorted(record["id"] for record in records) == sorted(chart[kind])
                for record in records:
                    assert record == as_promised(chart[kind][record["id"]])

"""Expected values come from the raw files, with the standard library alone."""

import gzip
import json
from collections import defaultdict
from decimal import Decimal

from chartgate_sandbox.files import read_resources
from chartgate_sandbox.server import running_sandbox
from tests.real_data import FHIR_DATA, needs_real_data


@needs_real_data
async def test_daily_output_of_an_intensive_care_patient(start):
    files = [
        FHIR_DATA / "mimic-iv-demo" / f"Mimic{name}.ndjson.gz"
        for name in ("ObservationOutputevents", "Patient")
    ]
    totals = defaultdict(lambda: defaultdict(Decimal))
    with gzip.open(files[0]) as lines:
        for raw in (json.loads(line, parse_float=Decimal) for line in lines):
            if raw["code"]["coding"][0]["display"] == "Foley":
                totals[raw["subject"]["reference"]][raw["effectiveDateTime"][:10]] += raw["valueQuantity"][
                    "value"
                ]
    patient = max(totals, key=lambda each: len(totals[each]))
    async with running_sandbox(read_resources(*files)) as url:
        agent = await start(fhir_url=url, patient=patient)
        answer = await agent.call(
            "fhir_aggregate", resource_type="Observation", op="sum", text="foley", group_by="day"
        )
    assert {row[0]: Decimal(row[answer["columns"].index("sum")]) for row in answer["rows"]} == totals[patient]

"""Write the two tables that de-identification derives from others.

    python scripts/generate_deidentification.py [FOLDER]

It always writes the search parameters that policy lets a de-identified caller use. FOLDER holds R4's
valuesets.json, v3-codesystems.json, v2-tables.json, profiles-resources.json and profiles-types.json;
with it, HL7's codes are written too.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
HL7 = "http://terminology.hl7.org/CodeSystem/"
# Of the many v2 and v3 systems, those that charts use. Some others name places or tribes.
V2 = ("0074", "0078", "0092", "0116", "0131", "0136", "0162", "0163", "0443", "0487")
V3 = (
    *(
        "ActCode",
        "ActPriority",
        "ActReason",
        "ActSite",
        "Confidentiality",
        "GTSAbbreviation",
        "MaritalStatus",
    ),
    *("NullFlavor", "ObservationInterpretation", "ParticipationType", "RoleCode", "RouteOfAdministration"),
    "orderableDrugForm",
)


def resources(folder: Path, *names: str) -> list[Any]:
    bundles = (json.loads((folder / f"{name}.json").read_bytes()) for name in names)
    return [entry["resource"] for bundle in bundles for entry in bundle["entry"]]


def concepts(node: Any) -> Iterator[tuple[str, str]]:
    for concept in node.get("concept", ()):
        yield concept["code"], concept.get("display", concept["code"])
        yield from concepts(concept)


def hl7_codes(folder: Path) -> dict[str, Any]:
    from chartgate.fhir.definitions import elements

    terms = resources(folder, "valuesets", "v3-codesystems", "v2-tables")
    systems = {each["url"]: dict(concepts(each)) for each in terms if each["resourceType"] == "CodeSystem"}
    value_sets = {each["url"]: each for each in terms if each["resourceType"] == "ValueSet"}
    fixed: set[str] = set()
    for structure in resources(folder, "profiles-resources", "profiles-types"):
        for element in structure.get("snapshot", {}).get("element", ()):
            owner, _, name = element["path"].rpartition(".")
            url = element.get("binding", {}).get("valueSet", "").partition("|")[0]
            if name in elements(owner) and elements(owner)[name].type == "code" and url in value_sets:
                for part in value_sets[url].get("compose", {}).get("include", ()):
                    if part.get("system", "").startswith((HL7, "http://hl7.org/", "http://unitsofmeasure")):
                        fixed |= dict(concepts(part)).keys() or systems.get(part["system"], {}).keys()
    chosen = {f"{HL7}v2-{name}" for name in V2} | {f"{HL7}v3-{name}" for name in V3}
    return {"": sorted(fixed)} | {
        url: codes
        for url, codes in sorted(systems.items())
        if codes and url.startswith(HL7) and (url in chosen or not url.startswith((f"{HL7}v2", f"{HL7}v3")))
    }


def write(path: Path, table: dict[str, Any]) -> None:
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in table.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write(ROOT / "services/chartgate/clinical/deidentify/hl7_codes.json", hl7_codes(Path(sys.argv[1])))
    from chartgate.clinical.deidentify.parameters import shown_parameters
    from chartgate.fhir.definitions import PATIENT_LINKS

    shown = {kind: shown_parameters(kind) for kind in PATIENT_LINKS}
    write(ROOT / "policies/chartgate/privacy/shown/data.json", shown)

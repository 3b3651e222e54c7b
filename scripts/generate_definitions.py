"""Write the tables that the gateway and the policy take from HL7's FHIR R4 (4.0.1) definitions.

    python scripts/generate_definitions.py FOLDER

FOLDER holds profiles-types.xml, profiles-resources.xml, valuesets.xml and search-parameters.json.
The Maven artifact ca.uhn.hapi.fhir:hapi-fhir-validation-resources-r4 carries them all.
"""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parent.parent
NS = {"": "http://hl7.org/fhir"}
SUBJECT_ELEMENTS = ("subject", "patient", "beneficiary", "for")
SUPPORTING_TYPES = ("Location", "Medication", "Organization", "Practitioner", "PractitionerRole")
CHECKABLE = ("token", "date", "reference", "quantity", "string", "number", "uri")
COMMON = ("_id", "_lastUpdated", "_tag", "_profile")
# These match by sound, or on links that the gateway removes, so it cannot check them.
UNCHECKABLE = re.compile(r".*\.phonetic|DocumentReference\.location|(Device|Contract)\.url")
# It searches the times of doses, which few orders have, and everyone takes it for the order's date.
MISLEADING = "MedicationRequest.date"


def values(node, path):
    return [found.get("value") for found in node.findall(path, NS)]


def read_structures(folder):
    """Elements by type or backbone path, as name -> 'Type|Type' with * for a list and ! for a modifier."""
    structures, resources, subjects = {}, [], {}
    for file in ("profiles-types.xml", "profiles-resources.xml"):
        for definition in ElementTree.parse(folder / file).iterfind(".//StructureDefinition", NS):
            (name,), (kind,) = values(definition, "id"), values(definition, "kind")
            if kind not in ("resource", "complex-type") or values(definition, "type") != [name]:
                continue
            if kind == "resource" and values(definition, "abstract") == ["false"]:
                resources.append(name)
            for element in definition.findall("snapshot/element", NS)[1:]:
                (path,) = values(element, "path")
                parent, _, child = path.rpartition(".")
                structures.setdefault(parent, {})[child] = describe(path, element)
                targets = {url.rpartition("/")[2] for url in values(element, "type/targetProfile")}
                if parent == name and child in SUBJECT_ELEMENTS and targets & {"Patient", "Resource"}:
                    subjects[name] = child
    return structures, resources, subjects


def read_required_codes(folder):
    """For each element that must hold one of a short list of FHIR's own codes, that list."""
    terminology = ElementTree.parse(folder / "valuesets.xml")
    whole_systems = {
        url: values(system, ".//concept/code")
        for system in terminology.iterfind(".//CodeSystem", NS)
        for url in values(system, "valueSet")
    }
    required = {}
    for element in ElementTree.parse(folder / "profiles-resources.xml").iterfind(".//snapshot/element", NS):
        if values(element, "binding/strength") == ["required"]:
            codes = whole_systems.get(values(element, "binding/valueSet")[0].partition("|")[0], [])
            if 0 < len(codes) <= 20:
                required[values(element, "path")[0]] = codes
    return required


def describe(path, element):
    types = [link[1:] for link in values(element, "contentReference")] or values(element, "type/code")
    types = [path if code in ("BackboneElement", "Element") else code for code in types]
    types = ["string" if code.startswith("http") else code for code in types]
    many = "*" if values(element, "max") == ["*"] else ""
    return "|".join(types) + many + ("!" if values(element, "isModifier") == ["true"] else "")


def json_paths(expression, resource_type, structures):
    """A simple FHIRPath as JSON paths, one for each choice of type. Empty when it is not simple."""
    expression = re.sub(r"\((\S+) as (\w+)\)", r"\1.as(\2)", expression)
    reached = [([], resource_type)]
    for step in expression.split(".")[1:]:
        if cast := re.fullmatch(r"as\((\w+)\)", step):
            reached = [(path, kind) for path, kind in reached if kind.lower() == cast[1].lower()]
            continue
        following = []
        for path, kind in reached:
            elements = structures.get(kind, {})
            if step in elements:
                following.append(([*path, step], elements[step].rstrip("*!")))
            for choice in filter(None, elements.get(f"{step}[x]", "").rstrip("*!").split("|")):
                following.append(([*path, step + choice[0].upper() + choice[1:]], choice))
        reached = following
    return [(".".join(path), kind) for path, kind in reached]


def read_parameters(folder, resource_type, structures):
    parameters = {}
    for entry in json.loads((folder / "search-parameters.json").read_text())["entry"]:
        definition = entry["resource"]
        name, kind = definition["code"], definition["type"]
        base = "Resource" if name in COMMON else resource_type
        if base not in definition["base"] or kind not in CHECKABLE:
            continue
        if UNCHECKABLE.fullmatch(f"{resource_type}.{name}") or f"{resource_type}.{name}" == MISLEADING:
            continue
        parameter = {"type": kind, "paths": []}
        for part in map(str.strip, definition.get("expression", "").split("|")):
            if not part.lstrip("(").startswith(f"{base}."):
                continue
            if only := re.search(r"\.where\(resolve\(\) is (\w+)\)", part):
                part, parameter["target"] = part[: only.start()], only[1]
            for path, datatype in json_paths(part, resource_type, structures):
                # Choices such as occurrenceString, or an Attachment, hold nothing of the parameter's type.
                if (kind, datatype) not in (("date", "string"), ("reference", "Attachment")):
                    parameter["paths"].append(path)
        if parameter["paths"]:
            parameters[name] = parameter
    return dict(sorted(parameters.items()))


def patient_parameter(element, parameters):
    """The parameter that searches the subject element and nothing wider."""
    return next(
        name for name in ("patient", *SUBJECT_ELEMENTS) if parameters.get(name, {}).get("paths") == [element]
    )


def reachable(structures, roots):
    found, waiting = set(), list(roots)
    while waiting:
        if (name := waiting.pop()) in structures and name not in found:
            found.add(name)
            waiting += [kind for types in structures[name].values() for kind in types.rstrip("*!").split("|")]
    return {name: structures[name] for name in sorted(found)}


def write(path, tables):
    """One line for each entry, so that a diff is readable."""
    blocks = []
    for name, table in tables.items():
        lines = ",\n".join(
            f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in table.items()
        )
        blocks.append(f'"{name}":{{\n{lines}\n}}')
    (ROOT / path).write_text("{" + ",\n".join(blocks) + "}\n")


def main(folder):
    structures, resources, subjects = read_structures(folder)
    types = sorted([*subjects, "Patient", *SUPPORTING_TYPES])
    parameters = {name: read_parameters(folder, name, structures) for name in types}
    required = read_required_codes(folder)
    for name in types:
        for parameter in parameters[name].values():
            if len(parameter["paths"]) == 1 and (codes := required.get(f"{name}.{parameter['paths'][0]}")):
                parameter["codes"] = codes
    links = {
        name: [element, patient_parameter(element, parameters[name])] for name, element in subjects.items()
    }
    links = dict(sorted({**links, "Patient": ["id", "_id"]}.items()))
    write(
        "services/chartgate/fhir/r4.json",
        {
            "resources": {name: links.get(name) for name in resources},
            "parameters": parameters,
            "structures": reachable(structures, types),
        },
    )
    write(
        "policies/chartgate/r4/data.json",
        {
            "patient_param": {name: parameter for name, (_, parameter) in links.items()},
            "params": {
                name: {key: found["type"] for key, found in parameters[name].items()} for name in links
            },
        },
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

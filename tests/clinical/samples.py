"""The sample records, each with the Medications that it refers to."""

import gzip

from chartgate.fhir import exact_json
from chartgate.fhir.elements import texts
from tests.real_data import FHIR_DATA


def _resources(node):
    if type(node) is list:
        for item in node:
            yield from _resources(item)
    elif type(node) is dict:
        if node.get("resourceType") not in (None, "Bundle"):
            yield node
        else:
            yield from _resources(list(node.values()))


def records(folder):
    found = []
    for path in sorted((FHIR_DATA / folder).rglob("*json*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        documents = data.splitlines() if ".ndjson" in path.name else [data.decode("utf-8-sig")]
        found += _resources([exact_json.loads(document) for document in documents if document])
    shared = {each.get("id"): each for each in found if each["resourceType"] == "Medication"}
    for resource in found:
        known = {each.get("id"): each for each in resource.get("contained", [])}

        def follow(node, *path, known=known):
            ids = [
                link.replace(":", "/").replace("#", "/").rpartition("/")[2]
                for link in texts(node, *path, "reference")
            ]
            return [each for id_ in ids if (each := known.get(id_) or shared.get(id_))]

        first = follow(resource, "medicationReference")
        yield resource, first + follow(first[0] if first else resource, "ingredient", "itemReference")
